package attribution

import (
	"testing"

	"tattle/internal/event"
)

func TestAConnectGetsItsHandshakesError(t *testing.T) {
	for _, host := range []string{"", "looked-up.test"} {
		r := newTestRun("curl")
		e := event.Event{Kind: event.Net, Op: event.Connect, Proc: 1, Proto: "tcp", Conn: 1, Target: "192.0.2.1:80", Host: host}
		connect := r.add(e).last()
		e.Op, e.Error = event.Close, "ECONNREFUSED"
		if a := r.add(e).check(t); connect.Error != e.Error || len(a.conns) > 0 {
			t.Errorf("host %q: got the error %q and %d open connections, want %s and none", host, connect.Error, len(a.conns), e.Error)
		}
	}
}

func TestADatagramDoesNotGetTheHostOfAnother(t *testing.T) {
	r := newTestRun("dig")
	r.add(event.Event{Kind: event.Net, Op: event.Send, Proc: 1, Proto: "udp", Conn: 1, Target: "192.0.2.1:7", Host: "x.test"})
	r.add(event.Event{Kind: event.Net, Op: event.Send, Proc: 1, Proto: "udp", Conn: 1, Target: "192.0.2.2:7"})
	if r.check(t); r.last().Host != "" {
		t.Errorf("got the host %q for another address, want none", r.last().Host)
	}
}
