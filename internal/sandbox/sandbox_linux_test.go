package sandbox

import (
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/policy"
)

var roots = policy.Roots{Home: "/home/me", Workspace: "/home/me/app"}

func TestMarker(t *testing.T) {
	mark := Marker(policy.New(config.Policy{
		Files: config.FilePolicy{Deny: []config.Path{"~/.aws", "**/.env"}, ReadOnly: []config.Path{"~/.zshrc"}, Write: []config.Path{"."}},
		Hosts: config.HostPolicy{Allow: []config.Host{"web.example"}},
	}, roots), []string{"/home/me/.aws"})
	file := func(op event.Op, target, errno string) event.Event {
		return event.Event{Kind: event.File, Op: op, Target: target, Error: errno}
	}
	tcp := func(op event.Op, target, host string) event.Event {
		return event.Event{Kind: event.Net, Op: op, Proto: "tcp", Target: target, Host: host}
	}
	for _, c := range []struct {
		event.Event
		want bool
	}{
		{file(event.Read, "/home/me/.aws/credentials", "ENOENT"), true},
		{file(event.Read, "/home/me/app/.env", "ENOENT"), false},
		{file(event.Read, "/home/me/app/.env", ""), false},
		{file(event.Read, "/etc/shadow", "EACCES"), false},
		{file(event.Write, "/home/me/notes", "EROFS"), true},
		{file(event.Mkdir, "/home/me", "EEXIST"), false},
		{file(event.Write, placeholderRoot+"/home/me/.zshrc", "ENOENT"), true},
		{file(event.Read, placeholderRoot+"/home/me/.zshrc", "ENOENT"), false},
		{tcp(event.Connect, "203.0.113.1:443", "web.example"), false},
		{tcp(event.Connect, "203.0.113.1:443", ""), true},
		{tcp(event.Connect, "127.0.0.1:3000", ""), true},
		{tcp(event.Listen, "0.0.0.0:3000", ""), false},
		{tcp(event.Connect, "127.0.0.1:3000", ""), false},
		{tcp(event.Connect, "203.0.113.1:3000", ""), true},
		{event.Event{Kind: event.Net, Op: event.Lookup, Target: "other.example"}, true},
	} {
		if mark(&c.Event); c.Blocked != c.want {
			t.Errorf("%s %s %s: blocked is %v", c.Op, c.Target, c.Error, c.Blocked)
		}
	}
}

func TestBuiltinKeepsTheAgentsOwnLogin(t *testing.T) {
	for command, want := range map[string][2]bool{"/opt/bin/claude": {false, true}, "codex": {true, false}, "./wrapper.sh": {false, false}} {
		p := policy.New(WithBuiltin(config.Policy{}, roots, []string{command}), roots)
		if got := [2]bool{p.Read("/home/me/.claude/.credentials.json") != nil, p.Read("/home/me/.codex/auth.json") != nil}; got != want {
			t.Errorf("%s: Claude's and Codex's logins denied: %v, want %v", command, got, want)
		}
	}
	stated := config.Policy{Hosts: config.HostPolicy{Allow: []config.Host{}}}
	if diff := cmp.Diff(stated, WithBuiltin(stated, roots, nil)); diff != "" {
		t.Errorf("a stated policy was added to:\n%s", diff)
	}
}

func TestFollow(t *testing.T) {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	for link, target := range map[string]string{"a": "real/../b", "b": dir + "/real", "loop": "loop", "held": placeholderRoot + "/x"} {
		if err := os.Symlink(target, filepath.Join(dir, link)); err != nil {
			t.Fatal(err)
		}
	}
	if got, links, _ := follow(dir + "/a/missing"); got != dir+"/real/missing" || !slices.Equal(links, []string{dir + "/a", dir + "/b"}) {
		t.Errorf("got %s through %v", got, links)
	}
	if got, _, _ := follow(dir + "/held"); got != dir+"/held" {
		t.Errorf("followed a placeholder to %s", got)
	}
	if _, _, err := follow(dir + "/loop"); err == nil {
		t.Error("a loop gave no error")
	}
}

func TestOutermost(t *testing.T) {
	if got := outermost([]string{"/a/b", "/a-b", "/a", "/c/d", "/a"}); !slices.Equal(got, []string{"/a", "/a-b", "/c/d"}) {
		t.Error(got)
	}
}

func TestHostsFile(t *testing.T) {
	p := policy.New(config.Policy{Hosts: config.HostPolicy{Allow: []config.Host{"localhost", "*.example"}}}, roots)
	got := withoutAllowed("127.0.0.1 localhost a.example # near\r\n# 1.1.1.1 x\n10.0.0.1\tB.Example\n10.0.0.2 db", p)
	if want := "127.0.0.1 localhost\n10.0.0.2 db\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTableAddress(t *testing.T) {
	for text, want := range map[string]string{
		"0100007F:1F90": "127.0.0.1:8080", "00000000000000000000000001000000:0050": "[::1]:80", "0000000000000000FFFF00000100007F:0050": "127.0.0.1:80",
	} {
		if got := tableAddress(text); got != netip.MustParseAddrPort(want) {
			t.Errorf("%s is %s, want %s", text, got, want)
		}
	}
}
