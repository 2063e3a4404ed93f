package summary

import (
	"fmt"
	"strings"
	"testing"

	"tattle/internal/analysis/netchange"
	"tattle/internal/event"
)

// A testRun feeds a builder and a tracker, as a Reader does.
type testRun struct {
	*builder
	tracker *netchange.Tracker
}

func newTestRun(start event.Event) testRun {
	b := testRun{newBuilder(), netchange.NewBounded()}
	start.Kind, start.Op = event.Run, event.Start
	b.take(&event.Attributed{Event: &start})
	return b
}

func (b testRun) take(e *event.Attributed) {
	b.tracker.Add(e)
	b.add(nil, e)
}

func (b testRun) totals() Effects { return b.effects(b.tracker, b.total, selectionKey{}) }

// addActions adds file actions, separated by "; ", to b. Each is "op path [dest]" or
// "create path". A leading ! makes it housekeeping, and a relative path is in the workspace.
func addActions(b testRun, actions string) {
	for i, action := range strings.Split(actions, "; ") {
		e := &event.Attributed{Event: &event.Event{Seq: int64(i + 1), Kind: event.File}, Attribution: event.Attribution{Cause: event.ByCall, Call: "c"}}
		if rest, ok := strings.CutPrefix(action, "!"); ok {
			action, e.Attribution = rest, event.Attribution{Cause: event.ByHousekeeping}
		}
		words := strings.Fields(action)
		for i, field := range []*string{&e.Target, &e.Dest}[:len(words)-1] {
			if *field = words[i+1]; !strings.HasPrefix(*field, "/") {
				*field = b.run.paths.Workspace() + "/" + *field
			}
		}
		e.Mode = "0755"
		if e.Op = event.Op(words[0]); e.Op == "create" {
			e.Op, e.Created = event.Write, true
		}
		b.take(e)
	}
}

// formatItems writes items as "op path; op path", with paths relative to the workspace.
func formatItems(workspace string, items []Item) string {
	sum := new(Run)
	sum.Workspace = workspace
	var texts []string
	for _, item := range items {
		texts = append(texts, item.Op+" "+sum.Short(item.Target))
	}
	return strings.Join(texts, "; ")
}

func TestNetChanges(t *testing.T) {
	for _, c := range []struct{ name, actions, want string }{
		{"a new file stays created", "create a; write a", "created a"},
		{"an existing file is modified", "write a; chmod a", "modified a"},
		{"a temporary file", "create a; delete a", ""},
		{"a temporary file that the agent deletes", "create a; !delete a", ""},
		{"a temporary file that was read", "create a; read a; delete a", ""},
		{"modified and then deleted", "write a; delete a", "deleted a"},
		{"deleted and made again", "delete a; create a", "modified a"},
		{"an atomic write", "read a; create a.tmp; rename a.tmp a", "modified a; read a"},
		{"an atomic write of a file that was not read", "create a.tmp; rename a.tmp a", "wrote a"},
		{"a rename", "rename a b", "renamed b"},
		{"a rename and back", "rename a b; rename b a", ""},
		{"new files move with their directory", "mkdir d; create d/a; rename d e", "wrote e/a"},
		{"a deleted directory", "delete d/a; delete d/e/b; delete d/e; delete d", "deleted d/"},
		{"a mode", "chmod a", "mode a"},
		{"a symbolic link", "symlink /etc/passwd a", "created a"},
		{"writes that leave nothing", "write /dev/null; write /dev/pts/1; write /proc/7/comm; write #1180422; create /tmp/a; lock a", ""},
		{"a file from O_TMPFILE", "write #1180422; link #1180422 a", "created a"},
		{"a move to a temporary directory", "rename a /tmp/a", "deleted a"},
		{"housekeeping", "!create /etc/a; !create b", "created b"},
		{"deletions, the workspace, the rest", "create .git/a; write /etc/a; write b; delete c", "deleted c; modified b; modified /etc/a; modified .git/"},
		{"a generated directory is one item", "mkdir .git; create .git/a; rename .git/a .git/b", "created .git/"},
		{"a Git hook is named", "create .git/hooks/x.sample; create .git/hooks/x", "created .git/hooks/x; modified .git/"},
		{"the outermost generated directory", "create node_modules/x/.git/a; delete node_modules/y/a; delete node_modules/y", "modified node_modules/"},
		{"a move into a generated directory", "rename a node_modules/a", "renamed node_modules/a"},
	} {
		t.Run(c.name, func(t *testing.T) {
			// The workspace is itself in a cache directory, which must not hide it.
			const workspace = "/home/me/.cache/work"
			b := newTestRun(event.Event{Workspace: workspace})
			addActions(b, c.actions)
			if got := formatItems(workspace, append(b.totals().Changed.Items, b.totals().Read.Items...)); got != c.want {
				t.Errorf("changes after %q: got %q, want %q", c.actions, got, c.want)
			}
		})
	}
}

func TestTheRunsDirsCount(t *testing.T) {
	const workspace = "/home/me/shop"
	dirs := map[string]string{"XDG_CACHE_HOME": "/data/cache", "XDG_CONFIG_HOME": "/data/config", "TMPDIR": "/home/me/scratch"}
	for _, c := range []struct{ name, actions, want string }{
		{"a moved cache is one item", "create /data/cache/app/a; create /data/cache/app/b", "modified /data/cache/"},
		{"a read in a moved cache is only counted", "read /data/cache/pip/a", ""},
		{"a read in TMPDIR is only counted", "read /home/me/scratch/a", ""},
		{"a moved config directory is still the user's", "read /data/config/app/settings", "read /data/config/app/settings"},
		{"another directory is not", "read /data/other", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := newTestRun(event.Event{Home: "/home/me", Workspace: workspace, Dirs: dirs})
			addActions(b, c.actions)
			effects := b.totals()
			if got := formatItems(workspace, append(effects.Changed.Items, effects.Read.Items...)); got != c.want {
				t.Errorf("items after %q: got %q, want %q", c.actions, got, c.want)
			}
		})
	}
}

func TestProgram(t *testing.T) {
	for _, c := range []struct{ name, exe, script, argv0, want string }{
		{"a version suffix", "/usr/bin/python3.11", "", "python3", "python3"},
		{"a target prefix", "/usr/bin/x86_64-linux-gnu-gcc-12", "", "gcc", "gcc"},
		{"a login shell", "/usr/bin/bash", "", "-bash", "bash"},
		{"a script", "/usr/bin/bash", "/w/build.sh", "bash", "build.sh"},
		{"a spoofed argv[0]", "/usr/bin/curl", "", "ls", "ls (curl)"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := Program(c.exe, c.script, []string{c.argv0}); got != c.want {
				t.Errorf("Program(%q, %q, %q) = %q, want %q", c.exe, c.script, c.argv0, got, c.want)
			}
		})
	}
}

func TestAFloodOfPathsIsCountedAndNotKept(t *testing.T) {
	const paths = 20_000
	b := newTestRun(event.Event{})
	for n := range paths {
		b.take(&event.Attributed{Event: &event.Event{Kind: event.File, Op: event.Write, Target: fmt.Sprint("/data/", n), Created: true}})
	}
	changed := b.totals().Changed
	if len(b.changes) >= paths {
		t.Errorf("got %d changes in memory, want fewer", len(b.changes))
	}
	if changed.Total != paths || !changed.Estimated {
		t.Errorf("got Total %d and Estimated %v, want %d and true", changed.Total, changed.Estimated, paths)
	}
}
