package learn

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/policy"
)

func TestLearn(t *testing.T) {
	roots := policy.Roots{Home: "/home/me", Workspace: "/home/me/app"}
	file := func(op event.Op, target string, created bool) *event.Event {
		return &event.Event{Kind: event.File, Op: op, Target: target, Created: created, Proc: 1}
	}
	tcp := func(op event.Op, target, host string) *event.Event {
		return &event.Event{Kind: event.Net, Op: op, Proto: "tcp", Target: target, Host: host}
	}
	kept := []*event.Event{
		{Kind: event.Run, Op: event.Start, Home: roots.Home, Workspace: roots.Workspace},
		file(event.Read, "/home/me/.kube/config", false),
		file(event.Read, "/home/me/.bashrc", false),
		file(event.Write, "/home/me/app/src/a.go", true),
		file(event.Write, "/home/me/.codex/sessions/2026/log", true),
		file(event.Write, "/home/me/.cache/go-build/aa/x", true),
		file(event.Write, "/home/me/notes/log[1].txt", false),
		file(event.Write, "/dev/null", false),
		file(event.Mkdir, "/tmp/tmp.x7", false),
		file(event.Write, "/tmp/tmp.x7/page", true),
		{Kind: event.Net, Op: event.Lookup, Target: "idle.example"},
		tcp(event.Connect, "203.0.113.1:443", "web.example"),
		tcp(event.Connect, "[2001:db8::1]:22", ""),
		tcp(event.Connect, "203.0.113.2:80", "*"),
	}
	passedOver := []*event.Event{
		{Kind: event.Net, Op: event.Lookup, Target: "*"},
		{Kind: event.Net, Op: event.Connect, Proto: "tcp", Target: "203.0.113.3:80", Blocked: true},
		{Kind: event.File, Op: event.Write, Target: "/etc/passwd", Error: "EACCES"},
		tcp(event.Listen, "127.0.0.1:3000", ""), tcp(event.Connect, "127.0.0.1:3000", ""),
		{Kind: event.File, Op: event.Mkdir, Target: "/newroot/usr", Proc: 2}, {Kind: event.System, Op: event.Mount, Proc: 2},
	}
	l := New(config.FilePolicy{Deny: []config.Path{"~/.aws", "~/.kube"}, ReadOnly: []config.Path{"~/.bashrc"}})
	err := l.Add(func(yield func(*event.Event, error) bool) {
		for _, e := range append(kept, passedOver...) {
			yield(e, nil)
		}
	})
	want := config.Policy{
		Files: config.FilePolicy{
			Deny: []config.Path{"~/.aws"}, ReadOnly: []config.Path{"~/.bashrc"},
			Write: []config.Path{".", "/tmp", "~/.cache/go-build", "~/.codex", `~/notes/log\[1\].txt`},
		},
		Hosts: config.HostPolicy{Allow: []config.Host{"203.0.113.2:80", "[2001:db8::1]:22", "idle.example:443", "web.example:443"}},
		Trust: config.Trust{Sandboxes: new(true)},
	}
	if diff := cmp.Diff(want, l.Policy()); diff != "" || err != nil {
		t.Errorf("%v\n%s", err, diff)
	}
	for _, e := range kept {
		if b := policy.New(l.Policy(), roots).Check(e); b != nil {
			t.Errorf("the run does not keep to its own policy: %+v", b)
		}
	}
}
