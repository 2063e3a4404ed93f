package netchange

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"tattle/internal/event"
)

func TestChanges(t *testing.T) {
	outsider := func(m *model, change func()) {
		m.outside = true
		change()
		m.outside = false
	}
	overlap := func(m *model) {
		m.report(event.Before, "a", true)
		m.call(2)
		m.report(event.Before, "a", false, func(e *event.Event) { e.FileState, e.Detail = event.FileState{}, "overlap" })
		m.nodes["a"].content, m.nodes["a"].mtime = "both", m.clock
		m.report(event.After, "a", true)
	}
	for _, c := range []struct {
		name      string
		run       func(*model)
		selection Selection
		want      string
	}{
		{name: "an edit", run: func(m *model) { m.write("a", "x") }, want: "modified a"},
		{name: "an edit through a temporary file", run: func(m *model) { m.save("a", "x") }, want: "modified a"},
		{name: "an edit that changes nothing", run: func(m *model) { m.save("a", "old a") }},
		{name: "an edit that a later call takes back", run: func(m *model) { m.write("a", "x"); m.call(2); m.write("a", "old a") }},
		{name: "a call that changes nothing gets no credit", run: func(m *model) { m.write("a", "x"); m.call(2); m.save("a", "x") }, want: "modified a"},
		{name: "a failed call", run: func(m *model) { m.held([]string{"a"}, true, func() {}) }},
		{name: "a mode", run: func(m *model) { m.chmod("a", "0755") }, want: "mode a"},
		{name: "a file becomes a directory", run: func(m *model) { m.remove("a"); m.make("a", event.Directory, "") }, want: "modified a"},
		{name: "a chain of renames", run: func(m *model) { m.rename("b", "c"); m.rename("a", "b") }, want: "renamed a>b; renamed b>c"},
		{name: "a swap", run: func(m *model) { m.rename("a", "t"); m.rename("b", "a"); m.rename("t", "b") }, want: "renamed b>a; renamed a>b"},
		{name: "a rename onto a file", run: func(m *model) { m.rename("a", "b") }, want: "renamed a>b (replaced)"},
		{
			name: "a rename, an edit and a rename",
			run:  func(m *model) { m.rename("a", "c"); m.call(2); m.save("c", "x"); m.rename("c", "e") }, want: "renamed a>e (c1 c2)",
		},
		{name: "a rename and a deletion", run: func(m *model) { m.rename("a", "c"); m.remove("c") }, want: "deleted a"},
		{name: "a moved directory", run: func(m *model) { m.rename("d", "e") }, want: "renamed d>e; renamed d/a>e/a"},
		{name: "a move to another file system", run: func(m *model) { m.write("/mnt/a", "old a"); m.remove("a") }, want: "renamed a>/mnt/a"},
		{name: "a link and an unlink", run: func(m *model) { m.link("a", "c"); m.remove("a") }, want: "renamed a>c"},
		{name: "a link of the run's own", run: func(m *model) { m.link("a", "c"); m.remove("c") }},
		{name: "a copy of a file that once had a link", run: func(m *model) { m.link("a", "c"); m.remove("c"); m.save("a", "old a") }},
		{
			name: "a copy of a file whose link is to be restored",
			run:  func(m *model) { outsider(m, func() { m.link("a", "c") }); m.remove("c"); m.save("a", "old a") }, want: "modified a; deleted c",
		},
		{
			name: "a copy ends up at the other name of a link",
			run:  func(m *model) { outsider(m, func() { m.link("a", "c") }); m.save("a", "old a"); m.exchange("a", "c") }, want: "modified c",
		},
		{
			name: "a copy breaks a link",
			run:  func(m *model) { outsider(m, func() { m.link("a", "c") }); m.save("a", "old a") }, want: "modified a",
		},
		{
			name: "times that are set before a rename",
			run:  func(m *model) { m.write("t", "x"); m.nodes["t"].mtime = 1; m.rename("t", "a") }, want: "modified a",
		},
		{name: "someone else's edit", run: func(m *model) {
			m.save("a", "old a")
			outsider(m, func() { m.write("a", "theirs") })
			m.save("a", "theirs")
		}},
		{
			name: "someone else's edit in between",
			run:  func(m *model) { m.write("a", "x"); outsider(m, func() { m.write("a", "theirs") }); m.write("a", "y") }, want: "modified a (2 edits)",
		},
		{
			name: "someone else's edit between two renames",
			run:  func(m *model) { m.rename("a", "c"); outsider(m, func() { m.write("c", "theirs") }); m.rename("c", "e") }, want: "renamed a>e (2 edits)",
		},
		{name: "two calls at once", run: overlap, want: "modified a (c1 c2) (shared)"},
		{name: "one of two calls at once", run: overlap, selection: Selection{Call: "c2"}, want: "modified a (c1 c2) (shared) (" + ReasonShared + ")"},
		{name: "the record ends", run: func(m *model) { m.report(event.Before, "a", true) }, want: "modified a (" + ReasonUnknown + ")"},
		{
			name: "a content that was refused",
			run: func(m *model) {
				m.report(event.Before, "a", false, func(e *event.Event) { e.Reason = "too large" })
				delete(m.nodes, "a")
				m.report(event.After, "a", false)
			},
			want: "deleted a (too large)",
		},
		{
			name: "housekeeping counts only in the workspace",
			run: func(m *model) {
				m.why = event.Attribution{Cause: event.ByHousekeeping}
				m.write("/home/u/.agent.json", "x")
				m.write("a", "x")
			},
			want: "modified a ()",
		},
		{
			name: "a path takes along what must be undone with it", selection: Selection{Paths: []string{absolute("c")}},
			run: func(m *model) { m.rename("b", "c"); m.rename("a", "b"); m.write("d/a", "x") }, want: "renamed a>b; renamed b>c",
		},
		{
			name: "a write that was not held",
			run: func(m *model) {
				m.write("a", "x")
				for _, name := range []string{"a", "b"} {
					m.tracker.Add(&event.Attributed{Event: &event.Event{Seq: 99, Kind: event.File, Op: event.Write, Target: absolute(name)}, Attribution: m.why})
				}
			},
			want: "modified a; modified b (" + ReasonUnheld + ")",
		},
		{
			name: "a held call whose path the sensor resolved wrongly, and a request of io_uring",
			run: func(m *model) {
				m.write("a", "x")
				for _, name := range []string{"d/a", "b"} {
					m.tracker.Add(&event.Attributed{Event: &event.Event{Seq: 99, Kind: event.File, Op: event.Delete, Target: absolute(name), Inferred: true, IOUring: name == "b"}, Attribution: m.why})
				}
			},
			want: "modified a; deleted b (" + ReasonUnheld + ")",
		},
		{
			name: "a deletion by another user",
			run: func(m *model) {
				m.write("a", "x")
				for _, e := range []*event.Event{
					{Seq: 98, Kind: event.Process, Op: event.Exec, UID: 1},
					{Seq: 99, Kind: event.File, Op: event.Delete, Target: absolute("b"), Inferred: true},
				} {
					m.tracker.Add(&event.Attributed{Event: e, Attribution: m.why})
				}
			},
			want: "modified a; deleted b (" + ReasonUnheld + ")",
		},
		{
			name: "deletions around a gap",
			run: func(m *model) {
				m.write("a", "x")
				for _, e := range []*event.Event{
					{Seq: 97, Kind: event.File, Op: event.Delete, Target: absolute("b"), Inferred: true},
					{Seq: 98, Kind: event.Gap, Op: event.Lost},
					{Seq: 99, Kind: event.File, Op: event.Delete, Target: absolute("c"), Inferred: true},
				} {
					m.tracker.Add(&event.Attributed{Event: e, Attribution: m.why})
				}
			},
			want: "modified a; deleted b (" + ReasonUnheld + "); deleted c (" + ReasonUnheld + ")",
		},
		{
			name: "a path whose true name is lost",
			run: func(m *model) {
				m.tracker.RequireNames()
				m.report(event.Before, "a", false, func(e *event.Event) { e.Names = "hash" })
				m.nodes["a"].perm = "0600"
				m.report(event.After, "a", false)
			},
			want: "mode a (" + ReasonRedacted + ")",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := newModel(NewBounded(), "a", "b", "d/", "d/a")
			c.run(m)
			if got := m.describe(c.selection); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestHistoryFollowsRenames(t *testing.T) {
	m := newModel(New(), "a", "b")
	m.save("a", "one")
	m.call(2)
	m.rename("a", "b")
	m.call(3)
	m.remove("b")
	m.write("b", "three")
	var got []string
	for _, e := range m.tracker.History(absolute("b")) {
		got = append(got, fmt.Sprint(e.Calls, e.Before.Hash, e.After.Hash))
	}
	if want := "[c1]#old a#one; [c2]#one#one; [c3]#one#three"; strings.Join(got, "; ") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestHashesLeavesOutWhatNoCallEndsWith(t *testing.T) {
	m := newModel(New(), "a")
	m.write("a", "draft")
	m.save("a", "final")
	m.write("t", "temporary")
	m.remove("t")
	if got := m.tracker.Hashes(); len(got) != 2 || !got["#old a"] || !got["#final"] {
		t.Errorf("got %v, want the first and the last content of a", got)
	}
}

func TestABoundedTrackerCountsAFloodAndStillFollowsLaterCalls(t *testing.T) {
	heap := func() uint64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	const files = 5 * maxOther
	start := heap()
	m := newModel(NewBounded(), "a", "notes/", "notes/a")
	for n := range files {
		name := fmt.Sprintf("big/data/%d/%d", n/100, n)
		m.nodes[name] = &node{inode: name, fileType: event.RegularFile, content: name}
		m.remove(name)
		m.tracker.MarkLost(absolute(name), name, m.why, LostDeleted)
		clear(m.kept)
	}
	if grown := (heap() - start) >> 20; grown > 15 {
		t.Errorf("the heap grew by %d MiB, want at most 15", grown)
	}
	overflows := m.tracker.Overflows(Selection{})
	if len(overflows) != 1 || overflows[0].Dir != absolute("big/data") || overflows[0].Count+len(m.tracker.Changes(Selection{})) != files {
		t.Errorf("got the overflows %+v, want one that counts the rest of %d files in big/data", overflows, files)
	}
	if len(overflows) > 0 && overflows[0].Lost != LostDeleted {
		t.Errorf("got %+v, want it marked as lost", overflows[0])
	}
	m.remove("notes")
	if got, want := m.describe(Selection{Paths: []string{absolute("notes")}}), "deleted notes; deleted notes/a"; got != want {
		t.Errorf("in another directory: got %q, want %q", got, want)
	}
	m.call(2)
	m.remove("a")
	if got, want := m.describe(Selection{Call: "c2"}), "deleted a (c2)"; got != want {
		t.Errorf("after the flood: got %q, want %q", got, want)
	}
}

func TestABoundedTrackerNeverTakesAHugeMoveForALoss(t *testing.T) {
	const files = maxOther + 1000
	m := newModel(NewBounded())
	name := func(dir string, n int) string { return fmt.Sprint(dir, "/", n) }
	for n := range files {
		m.nodes[name("a", n)] = &node{inode: fmt.Sprint(n), fileType: event.RegularFile, content: "text"}
	}
	for call, dirs := range [][2]string{{"a", "b"}, {"b", "c"}} {
		m.call(call + 1)
		for n := range files { // all the old ends come first
			from, to := name(dirs[0], n), name(dirs[1], n)
			m.report(event.Before, to, false)
			m.held([]string{from}, false, func() { m.nodes[to] = m.nodes[from]; delete(m.nodes, from) })
		}
		for n := range files {
			m.report(event.After, name(dirs[1], n), false, func(e *event.Event) { e.MovedFrom = absolute(name(dirs[0], n)) })
		}
		for _, c := range m.tracker.Changes(Selection{}) {
			if c.Kind != Renamed {
				t.Fatalf("after move %d: got %s %s, want only renames", call+1, c.Kind, c.Path)
			}
		}
		for _, o := range m.tracker.Overflows(Selection{}) {
			if o.Kind != Renamed {
				t.Errorf("after move %d: got the overflow %+v, want only renames", call+1, o)
			}
		}
	}
}

// A journal may be forged, so any order of events must give a list.
func FuzzTracker(f *testing.F) {
	f.Add([]byte{0, 1, 9, 1, 2, 9, 0, 2, 9, 1, 1, 0, 2, 0, 3, 5, 3, 1})
	f.Fuzz(func(t *testing.T, data []byte) {
		tracker := newModel(New()).tracker
		names := []string{absolute("a"), absolute("b"), absolute("a/b"), "/", workspace}
		for seq := int64(1); len(data) >= 3 && seq < 60; seq, data = seq+1, data[3:] {
			op := []event.Op{event.Before, event.After, event.Rename, event.Write, event.Chmod, event.Delete}[data[0]%6]
			e := &event.Event{Seq: seq, Kind: event.File, Op: op, Target: names[data[1]%5], Dest: names[data[2]%5]}
			if op == event.Before || op == event.After {
				e.Kind, e.Inode, e.Hash = event.Change, fmt.Sprint(data[2]>>2&3), strings.Repeat("h", int(data[2]>>4&3))
				e.FileType = []event.FileType{"", event.RegularFile, event.Directory, event.SymbolicLink}[data[2]&3]
			}
			tracker.Add(&event.Attributed{Event: e, Attribution: event.Attribution{Call: fmt.Sprint(data[0] >> 7)}})
		}
		changes := tracker.Changes(Selection{})
		Folder{Paths: tracker.Paths()}.Fold(changes, nil)
		for _, c := range changes {
			if tracker.History(c.Path); len(c.Edits) == 0 {
				t.Errorf("got %+v, want edits", c)
			}
		}
	})
}
