package hosts

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"tattle/internal/event"
)

type events = []event.Event

func tcp(op event.Op, conn int64, host, target string) event.Event {
	return event.Event{Kind: event.Net, Op: op, Proto: "tcp", Conn: conn, Host: host, Target: target}
}

func udp(op event.Op, conn int64, target string, sent, received int64) event.Event {
	return event.Event{Kind: event.Net, Op: op, Proto: "udp", Conn: conn, Target: target, Sent: sent, Received: received}
}

func with(e event.Event, change func(*event.Event)) event.Event {
	change(&e)
	return e
}

func failing(e event.Event, errno string) event.Event {
	e.Error = errno
	return e
}

// exchange is a connection that sends 10 bytes and receives 1.
func exchange(conn int64, host, target string) events {
	return events{tcp(event.Connect, conn, host, target), with(tcp(event.Close, conn, host, target), func(e *event.Event) { e.Sent, e.Received = 10, 1 })}
}

var (
	start = events{{Kind: event.Run, Op: event.Start, CountsDatagrams: true}}
	end   = events{{Kind: event.Run, Op: event.End}}
)

// tableOf numbers the events from 1. An event's Name is its call.
func tableOf(limit int, list events) *Table {
	table := New(limit)
	table.KeepEvents = true
	for i, e := range list {
		e.Seq = int64(i + 1)
		table.Add(&event.Attributed{Event: &e, Attribution: event.Attribution{Cause: event.ByCall, Call: cmp.Or(e.Name, "a")}})
	}
	return table
}

// describe returns "NAME ATTEMPTS SENT/RECEIVED EVENTS", and then what is unusual. A + marks a lower bound.
func describe(h Host) string {
	plus := map[bool]string{true: "+"}
	text := fmt.Sprintf("%s %d %d%s/%d%s %v", h.Name, h.attempts(), h.Sent, plus[h.SentPartial], h.Received, plus[h.ReceivedPartial], h.Events)
	for i, n := range []int64{h.Failed, h.Blocked, h.Open, h.Unread} {
		if n != 0 {
			text += fmt.Sprintf(" %d %s", n, []string{"failed", "blocked", "open", "unread"}[i])
		}
	}
	if h.Routine {
		text += " routine"
	}
	return strings.TrimSpace(text + " " + h.Error)
}

func TestRows(t *testing.T) {
	const a, b, v6 = "192.0.2.1:80", "192.0.2.2:80", "[2001:db8::1]:80"
	soFar := func(n int64) event.Event {
		return with(tcp(event.Traffic, 1, "", a), func(e *event.Event) { e.SentSoFar, e.ReceivedSoFar = n, 1 })
	}
	for _, c := range []struct {
		name   string
		events []events
		want   []string
	}{
		{"by address and then by name", []events{exchange(1, "", a), exchange(2, "x.test", a)}, []string{"x.test:80 2 20/2 [1 2 3 4]"}},
		{"letter case and a trailing dot", []events{exchange(1, "X.Test.", a), exchange(2, "x.test", v6)}, []string{"x.test:80 2 20/2 [1 2 3 4]"}},
		{"an address as the host", []events{exchange(1, "2001:db8::1", v6), exchange(2, "", v6)}, []string{v6 + " 2 20/2 [1 2 3 4]"}},
		{"a later lookup", []events{exchange(1, "", v6), {{Kind: event.Net, Op: event.Lookup, Target: "x.test", Addrs: []string{"192.0.2.1", "2001:db8::1"}}}, exchange(2, "x.test", a)},
			[]string{"x.test:80 2 20/2 [1 2 4 5]"}},
		{"both loopbacks", []events{{failing(tcp(event.Connect, 1, "", "[::1]:80"), "ECONNREFUSED")}, exchange(2, "", "127.0.0.1:80")},
			[]string{"localhost:80 2 10/1 [1 2 3] 1 failed ECONNREFUSED"}},
		{"other ports", []events{exchange(1, "x.test", "192.0.2.1:443"), exchange(2, "x.test", a), exchange(3, "", "192.0.2.1:8080")},
			[]string{"x.test 1 10/1 [1 2]", "x.test:80 1 10/1 [3 4]", "192.0.2.1:8080 1 10/1 [5 6]"}},
		{"an address with two names", []events{exchange(1, "x.test", a), exchange(2, "y.test", a), exchange(3, "", a)},
			[]string{"x.test:80 1 10/1 [1 2]", "y.test:80 1 10/1 [3 4]", a + " 1 10/1 [5 6]"}},
		{"what a connection carried", []events{exchange(1, "", a), {{Kind: event.HTTP, Conn: 1}, {Kind: event.Gap, Op: event.Unread, Conn: 1}, {Kind: event.HTTP, Conn: 2}}},
			[]string{a + " 1 10/1 [1 2 3 4] 1 unread"}},
		{"an accepted connection", []events{{tcp(event.Accept, 1, "", a), tcp(event.Close, 1, "", a), udp(event.Receive, 2, b, 0, 5)}}, nil},

		{"a late refusal", []events{{tcp(event.Connect, 1, "", a), failing(tcp(event.Close, 1, "", a), "ETIMEDOUT")}}, []string{a + " 1 0/0 [1 2] 1 failed ETIMEDOUT"}},
		{"a refusal on both events", []events{{failing(tcp(event.Connect, 1, "", a), "ECONNREFUSED"), failing(tcp(event.Close, 1, "", a), "ECONNREFUSED")}},
			[]string{a + " 1 0/0 [1 2] 1 failed ECONNREFUSED"}},
		{"a blocked datagram", []events{start, {with(udp(event.Send, 1, a, 9, 0), func(e *event.Event) { e.Blocked = true })}}, []string{a + " 1 0/0 [2] 1 failed 1 blocked"}},

		{"open", []events{{tcp(event.Connect, 1, "", a), soFar(4), soFar(7)}}, []string{a + " 1 7+/1+ [1 2 3] 1 open"}},
		{"open and then closed", []events{exchange(1, "", a)[:1], {soFar(4)}, exchange(1, "", a)[1:]}, []string{a + " 1 10/1 [1 2 3]"}},
		{"open at the end", []events{{tcp(event.Connect, 1, "", a), with(exchange(1, "", a)[1], func(e *event.Event) { e.Detail = event.DetailStillOpen })}, end},
			[]string{a + " 1 10/1 [1 2] 1 open"}},
		{"no close in a finished run", []events{{tcp(event.Connect, 1, "", a)}, end}, []string{a + " 1 0+/0+ [1]"}},
		{"lost events", []events{exchange(1, "", a), {{Kind: event.Gap, Op: event.Lost, Target: "events"}}}, []string{a + " 1 10+/1+ [1 2]"}},

		{"datagrams", []events{start, {udp(event.Send, 1, a, 5, 0), udp(event.Send, 1, b, 6, 0), udp(event.Receive, 1, a, 0, 7)}}, []string{a + " 1 5/7 [2 4]", b + " 1 6/0 [3]"}},
		{"a reply without a sender", []events{start, {udp(event.Send, 1, a, 5, 0), udp(event.Receive, 1, "", 0, 7)}}, []string{a + " 1 5/7 [2 3]"}},
		{"a reply from either of two", []events{start, {udp(event.Send, 1, a, 5, 0), udp(event.Send, 1, b, 6, 0), udp(event.Receive, 1, "", 0, 7)}},
			[]string{a + " 1 5/0+ [2]", b + " 1 6/0+ [3]"}},
		{"datagrams in an older run", []events{{udp(event.Send, 1, a, 0, 0), udp(event.Send, 2, b, 6, 0)}}, []string{a + " 1 0+/0+ [1]", b + " 1 6/0+ [2]"}},
		{"a C library ranks addresses", []events{{udp(event.Connect, 1, a, 0, 0), udp(event.Close, 1, a, 0, 0), failing(udp(event.Connect, 2, v6, 0, 0), "ENETUNREACH")}, exchange(3, "", a)},
			[]string{a + " 1 10/1 [4 5]"}},
		{"a name server", []events{{udp(event.Connect, 1, "192.0.2.1:53", 0, 0), udp(event.Close, 1, "192.0.2.1:53", 30, 60)}}, []string{"192.0.2.1:53 1 30/60 [1 2] routine"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			list, _ := tableOf(100, slices.Concat(c.events...)).All()
			var got []string
			for _, h := range list {
				got = append(got, describe(h))
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestSharesAreOrderedByBytesAndNamedAlike(t *testing.T) {
	var list events
	for i, sent := range []int64{5, 900, 70} {
		pair := exchange(int64(i+1), []string{"", "", "x.test"}[i], "192.0.2.1:443")
		pair[0].Name, pair[1].Sent = fmt.Sprint("call", i), sent
		list = append(list, pair...)
	}
	table := tableOf(100, list)
	if all, _ := table.All(); len(all) != 1 || !slices.Equal(all[0].Calls, []string{"call1", "call2", "call0"}) || all[0].Shares[0].Sent != 900 {
		t.Errorf("got %+v, want one host, with call1's 900 bytes first", all)
	}
	if own, _ := table.Of(Origin{event.ByCall, "call0"}); len(own) != 1 || describe(own[0]) != "x.test 1 5/1 [1 2]" {
		t.Errorf("got %+v for the first call, want its 5 bytes under the name that the last one used", own)
	}
}

func TestHostsPastTheLimitAreCounted(t *testing.T) {
	var list events
	for i := range 5 {
		list = append(list, exchange(int64(i+1), "", fmt.Sprint("192.0.2.1:", i+1))...)
	}
	if all, untracked := tableOf(2, list).All(); len(all) != 2 || untracked != 3 {
		t.Errorf("got %d hosts and %d untracked, want 2 and 3", len(all), untracked)
	}
}

func TestHousekeepingSocketIsRoutine(t *testing.T) {
	for cause, want := range map[event.Cause]bool{event.ByHousekeeping: true, event.ByCall: false} {
		table := New(1)
		connect := &event.Event{Kind: event.Net, Op: event.Connect, Proto: "unix", Target: "/tmp/tmux-0/default"}
		table.Add(&event.Attributed{Event: connect, Attribution: event.Attribution{Cause: cause}})
		if list, _ := table.All(); list[0].Routine != want {
			t.Errorf("%s: got Routine %v, want %v", cause, list[0].Routine, want)
		}
	}
}
