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
	allowed := []*event.Event{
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
	ignored := []*event.Event{
		{Kind: event.Net, Op: event.Lookup, Target: "*"},
		{Kind: event.Net, Op: event.Connect, Proto: "tcp", Target: "203.0.113.3:80", Blocked: true},
		{Kind: event.File, Op: event.Write, Target: "/etc/passwd", Error: "EACCES"},
		tcp(event.Listen, "127.0.0.1:3000", ""), tcp(event.Connect, "127.0.0.1:3000", ""),
		{Kind: event.File, Op: event.Mkdir, Target: "/newroot/usr", Proc: 2}, {Kind: event.System, Op: event.Mount, Proc: 2},
	}
	l := New(config.FilePolicy{Deny: []config.Path{"~/.aws", "~/.kube"}, ReadOnly: []config.Path{"~/.bashrc"}})
	err := l.Add(func(yield func(*event.Event, error) bool) {
		for _, e := range append(allowed, ignored...) {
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
		t.Errorf("Add = %v, and Policy mismatch (-want +got):\n%s", err, diff)
	}
	for _, e := range allowed {
		if got := policy.New(l.Policy(), roots).Check(e); got != nil {
			t.Errorf("Check(%s %s) = %+v, want nil: the run must obey the policy learnt from it", e.Op, e.Target, got)
		}
	}
}

func TestLearnKeepsTheAlternativesThatNoRunTouched(t *testing.T) {
	l := New(config.FilePolicy{Deny: []config.Path{"~/.{pypirc,cargo/credentials*,gem/credentials,netrc}", "~/.aws"}})
	err := l.Add(func(yield func(*event.Event, error) bool) {
		yield(&event.Event{Kind: event.Run, Op: event.Start, Home: "/home/me", Workspace: "/w"}, nil)
		yield(&event.Event{Kind: event.File, Op: event.Read, Target: "/home/me/.cargo/credentials.toml"}, nil)
		yield(&event.Event{Kind: event.File, Op: event.Read, Target: "/home/me/.netrc"}, nil)
	})
	want := []config.Path{"~/{.pypirc}", "~/.gem/{credentials}", "~/.aws"}
	if diff := cmp.Diff(want, l.Policy().Files.Deny); diff != "" || err != nil {
		t.Errorf("Add = %v, and Policy().Files.Deny mismatch (-want +got):\n%s", err, diff)
	}
}

func TestLearnFollowsMovedDirectories(t *testing.T) {
	l := New(config.FilePolicy{Deny: []config.Path{"~/.aws", "~/.kube"}})
	err := l.Add(func(yield func(*event.Event, error) bool) {
		yield(&event.Event{Kind: event.Run, Op: event.Start, Home: "/home/me", Workspace: "/w", Dirs: map[string]string{
			"XDG_CACHE_HOME": "/c", "~/.claude": "/home/me/dotfiles/claude", "~/.kube": "/home/me/dotfiles/kube", "~/.local/bin": "/srv/bin",
		}}, nil)
		yield(&event.Event{Kind: event.File, Op: event.Read, Target: "/home/me/dotfiles/kube/config"}, nil)
		for _, file := range []string{"/c/pip/a/b", "/home/me/dotfiles/claude/todos/a", "/srv/bin/tool"} {
			yield(&event.Event{Kind: event.File, Op: event.Write, Target: file}, nil)
		}
	})
	want := config.FilePolicy{Deny: []config.Path{"~/.aws"}, Write: []config.Path{"/c/pip", "/srv/bin/tool", "~/dotfiles/claude/todos/a"}}
	if diff := cmp.Diff(want, l.Policy().Files); diff != "" || err != nil {
		t.Errorf("Add = %v, and Policy().Files mismatch (-want +got):\n%s", err, diff)
	}
}
