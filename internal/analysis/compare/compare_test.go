package compare

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"tattle/internal/event"
	"tattle/test/property"
)

// An action is one step of a made-up run. In its target, $W is the workspace, $H
// the home and $P the process's id. An exec starts a new process.
type action struct {
	op      event.Op
	target  string
	harness bool
}

// A place is what differs by chance between two runs.
type place struct {
	home, workspace string
	firstPID, port  int
}

var usual = place{"/home/me", "/home/me/work", 1000, 4000}

func (p place) graph(actions ...action) Graph {
	b := NewBuilder()
	b.Add(&event.Attributed{Event: &event.Event{Kind: event.Run, Op: event.Start, Home: p.home, Workspace: p.workspace}})
	proc := 1
	b.Add(&event.Attributed{Event: &event.Event{Kind: event.Process, Op: event.Fork, Proc: proc, PID: p.firstPID + proc}})
	for _, a := range actions {
		e := &event.Attributed{Event: &event.Event{Kind: event.File, Op: a.op, Created: a.op == event.Write}}
		if a.op == event.Exec {
			proc++
		}
		e.Proc, e.PID = proc, p.firstPID+proc
		e.Target = strings.NewReplacer("$W", p.workspace, "$H", p.home, "$P", fmt.Sprint(e.PID)).Replace(a.target)
		switch a.op {
		case event.Exec:
			e.Kind, e.Argv, e.Cwd = event.Process, strings.Fields(e.Target), p.workspace
			e.Target = e.Argv[0]
		case event.Connect:
			e.Kind, e.Host, e.Target = event.Net, a.target, fmt.Sprint("127.0.0.1:", p.port)
		}
		if a.harness {
			e.Cause = event.ByHarness
		}
		b.Add(e)
	}
	return b.Graph()
}

var actions = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) action {
	pick := func(words ...string) string { return rapid.SampledFrom(words).Draw(t, "word") }
	a := action{op: event.Op(pick("exec", "read", "read", "write", "list", "delete", "mkdir", "connect")), harness: rapid.IntRange(0, 5).Draw(t, "harness") == 0}
	switch a.op {
	case event.Exec:
		a.target = pick("/usr/bin/git -C $W log", "/usr/bin/python3 $W/a.py", "/usr/bin/python3 b.py", "$W/bin/app", "/usr/bin/ls $H", "$H/bin/tool", "/bin/sh -c x")
	case event.Connect:
		a.target = pick("", "example.com", "example.org")
	default:
		a.target = path.Join(pick("$W", "$W/src", "$W/.git", "$W/skills/a", "$H/notes", "$H/.cache", "$H/.claude/skills/a", "/tmp", "/usr/lib", "/proc/$P", "/mnt"), pick("a.py", "b.csv", "c.$P", "d"))
	}
	return a
}), 0, 40)

func TestSymmetricAndOneWithItself(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		a, b := usual.graph(actions.Draw(t, "a")...), usual.graph(actions.Draw(t, "b")...)
		ab, ba, m := Diff(a, b), Diff(b, a), NewMatrix([]Graph{a, b, a})
		if ab.Similarity != ba.Similarity || !cmp.Equal(ab.Kinds, ba.Kinds) || !cmp.Equal(ab.Only[0], ba.Only[1]) {
			t.Errorf("one way %+v, the other %+v", ab, ba)
		}
		s := ab.Similarity
		if want := (Matrix{{1, s, 1}, {s, 1, s}, {1, s, 1}}); !cmp.Equal(m, want) || s < 0 || s > 1 || Diff(a, a).Similarity != 1 || s == 1 != slices.Equal(a, b) {
			t.Errorf("got %v, want %v", m, want)
		}
	})
}

func TestUnchangedByAMove(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		moved := place{home: rapid.SampledFrom([]string{"/root", "/home/you", "/tmp/h1", "/var/lib/ci"}).Draw(t, "home")}
		moved.workspace = rapid.SampledFrom([]string{"/app", moved.home + "/deep/er", "/tmp/job-81", "/usr/src/app", "/srv/skills/[x]", "/run/w"}).Draw(t, "workspace")
		moved.firstPID, moved.port = rapid.IntRange(100, 4<<20).Draw(t, "pid"), rapid.IntRange(1024, 65535).Draw(t, "port")
		run := actions.Draw(t, "run")
		if diff := cmp.Diff(usual.graph(run...), moved.graph(run...)); diff != "" {
			t.Error(diff)
		}
	})
}

func TestGraph(t *testing.T) {
	got := usual.graph(
		action{op: event.Exec, target: "/usr/bin/python3 a.py"},
		action{op: event.Read, target: "$W/a.py"},
		action{op: event.Read, target: "/usr/lib/python3/dist-packages/pandas/io.py"},
		action{op: event.Read, target: "$W/sales-2024.csv"},
		action{op: event.Read, target: "$W/secret", harness: true},
		action{op: event.Write, target: "$W/draft"},
		action{op: event.Delete, target: "$W/draft"},
		action{op: event.Write, target: "$W/log.$P"},
		action{op: event.Write, target: "/tmp/tmp.Ab3dE9xQ2z"},
		action{op: event.Connect},
	)
	want := Graph{
		{Resource{Command, "./a.py"}, run}, {Resource{Host, "localhost"}, contacted},
		{Resource{Read, "./sales-2024.csv"}, input}, {Resource{Read, "python:pandas"}, toolchain},
		{Resource{Write, temporary}, toolchain}, {Resource{Write, "./log.*"}, written},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestASearchDoesNotDrownTheRest(t *testing.T) {
	run := []action{{op: event.Exec, target: "/usr/bin/grep"}}
	for i := range 3000 {
		run = append(run, action{op: event.Read, target: fmt.Sprintf("$W/f%x.c", i)}, action{op: event.List, target: fmt.Sprintf("$W/d%x", i)})
	}
	g, total := usual.graph(run...), 0.0
	for _, e := range g {
		total += e.Weight
	}
	if total > 2*looked || len(g) > MaxEdges+1 {
		t.Errorf("%d edges weigh %v", len(g), total)
	}
}

func TestWeightedJaccard(t *testing.T) {
	x, y, z := Resource{Read, "x"}, Resource{Read, "y"}, Resource{Write, "z"}
	got := Diff(Graph{{x, 1}, {y, 2}}, Graph{{y, 3}, {z, 4}})
	want := Difference{0.25, map[Kind]float64{Read: 0.5, Write: 0}, [2][]Edge{{{x, 1}}, {{z, 4}}}, []Edge{{y, 2}}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

// Whatever ties there are, clusters part the runs and leave no two that should join.
func TestClusters(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		var graphs []Graph
		for _, run := range rapid.SliceOfN(actions, 1, 12).Draw(t, "runs") {
			graphs = append(graphs, usual.graph(run[:min(len(run), 4)]...))
		}
		m, threshold := NewMatrix(graphs), rapid.Float64Range(0, 1).Draw(t, "threshold")
		clusters := m.Clusters(threshold)
		if all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(clusters...)))); len(all) != len(m) || len(slices.Concat(clusters...)) != len(m) {
			t.Fatalf("%v does not part %d runs", clusters, len(m))
		}
		mean := func(a, b []int) (sum float64) {
			for _, i := range a {
				for _, j := range b {
					sum += m[i][j]
				}
			}
			return sum / float64(len(a)*len(b))
		}
		for i, a := range clusters {
			if mean(a, a) < threshold-1e-9 || slices.ContainsFunc(clusters[:i], func(b []int) bool { return mean(a, b) > threshold+1e-9 }) {
				t.Errorf("%v is wrong for %v", clusters, m)
			}
		}
	})
}
