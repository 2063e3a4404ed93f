package proctable

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tattle/internal/event"
)

// A testRun numbers events and applies them to its table. An event's time is its number.
type testRun struct {
	*Table
	seq int64
}

func (r *testRun) apply(e event.Event, call string) {
	r.seq++
	e.Seq, e.Time, e.PID = r.seq, event.Time(r.seq), 100+e.Proc
	r.Apply(&event.Attributed{Event: &e, Attribution: event.Attribution{Call: call}})
}

func (r *testRun) fork(proc, parent int, call string) {
	r.apply(event.Event{Kind: event.Process, Op: event.Fork, Proc: proc, Parent: parent}, call)
}

func (r *testRun) exec(proc int, exe, errno, call string) {
	r.apply(event.Event{Kind: event.Process, Op: event.Exec, Proc: proc, Target: exe, Cwd: "/w", Error: errno}, call)
}

func (r *testRun) exit(proc int) {
	r.apply(event.Event{Kind: event.Process, Op: event.Exit, Proc: proc, Exit: new(3)}, "")
}

func (r *testRun) read(proc int) {
	r.apply(event.Event{Kind: event.File, Op: event.Read, Proc: proc}, "")
}

func (r *testRun) lineage(proc int) (procs []int) {
	for p := range r.Lineage(proc) {
		procs = append(procs, p.Proc)
	}
	return procs
}

func TestLifeOfAProcess(t *testing.T) {
	r := testRun{Table: New()}
	shell, cc := Program{Exe: "/bin/sh", Cwd: "/w", ExecSeq: 1}, Program{Exe: "/bin/cc", Cwd: "/w", ExecSeq: 5}
	want := &Process{Proc: 2, PID: 102, Parent: 1, Seq: 2, Start: 2, Program: shell, Attribution: event.Attribution{Call: "a"}}
	check := func(after string) {
		t.Helper()
		if diff := cmp.Diff(want, r.Get(2)); diff != "" {
			t.Errorf("Get(2) after %s: mismatch (-want +got):\n%s", after, diff)
		}
	}
	r.exec(1, shell.Exe, "", "")
	r.fork(2, 1, "a")
	check("its fork")
	r.exec(1, "/bin/other", "", "")
	check("its parent's exec")
	r.exec(2, "/missing/cc", "ENOENT", "b")
	check("a failed exec")
	r.exec(2, cc.Exe, "", "c")
	want.Program, want.Execs, want.Call = cc, []Program{cc}, "c"
	check("an exec")
	r.exit(2)
	r.read(1)
	want.End, want.Exit = 6, new(3)
	check("its exit")
	if !r.HasPID(102) || r.HasPID(103) {
		t.Errorf("HasPID(102), HasPID(103) = %v, %v, want true, false", r.HasPID(102), r.HasPID(103))
	}
}

func TestOnlyProcessEventsAddEntries(t *testing.T) {
	r := testRun{Table: New()}
	r.read(1)
	r.fork(0, 0, "")
	if got := r.All(); len(got) != 0 {
		t.Errorf("All() = %+v, want none", got)
	}
}

func TestLineage(t *testing.T) {
	for _, c := range []struct {
		name  string
		forks [][2]int // child, parent
		want  []int    // the lineage of process 3
	}{
		{"chain", [][2]int{{1, 0}, {2, 1}, {3, 2}}, []int{3, 2, 1}},
		{"unknown process", [][2]int{{1, 0}}, nil},
		{"parent's fork was lost", [][2]int{{1, 0}, {3, 2}}, []int{3}},
		{"its own parent", [][2]int{{3, 3}}, []int{3}},
		{"cycle", [][2]int{{2, 3}, {3, 2}, {2, 3}}, []int{3, 2}},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := testRun{Table: New()}
			for _, f := range c.forks {
				r.fork(f[0], f[1], "")
			}
			if got := r.lineage(3); !slices.Equal(got, c.want) {
				t.Errorf("Lineage(3) = %v, want %v", got, c.want)
			}
		})
	}
}

func TestStreams(t *testing.T) {
	for _, c := range []struct {
		name          string
		stdio         []string
		stdin, stdout string
	}{
		{"recorded", []string{"pipe:[1]", "/w/out", ""}, "pipe:[1]", "/w/out"},
		{"not recorded", nil, "", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			if p := (Program{Stdio: c.stdio}); p.Stdin() != c.stdin || p.Stdout() != c.stdout {
				t.Errorf("Stdin(), Stdout() = %q, %q, want %q, %q", p.Stdin(), p.Stdout(), c.stdin, c.stdout)
			}
		})
	}
}

func TestState(t *testing.T) {
	r := testRun{Table: New()}
	depth := Attach(r.Table, func(child *Process, parent *int) *int {
		if child.Call != "" {
			return nil
		}
		return new(*parent + 1)
	})
	uninherited := Attach[int](r.Table, nil)
	check := func(what string, got, want *int) {
		t.Helper()
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("value of %s: mismatch (-want +got):\n%s", what, diff)
		}
	}
	r.fork(1, 0, "")
	check("a new process", depth.Get(1), nil)
	*depth.Ensure(1), *uninherited.Ensure(1) = 10, 10
	r.fork(2, 1, "")
	r.fork(3, 1, "a")
	*depth.Ensure(1) = 20
	check("a child, after its parent's changed", depth.Get(2), new(11))
	check("a child that inherit refused", depth.Get(3), nil)
	check("a child, without inherit", uninherited.Get(2), nil)
	r.exit(2)
	check("a process during its exit event", depth.Get(2), new(11))
	r.read(1)
	check("a process after its exit event", depth.Get(2), nil)
	check("a process that is not in the table", depth.Ensure(9), new(0))
}
