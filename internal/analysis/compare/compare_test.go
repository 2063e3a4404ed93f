package compare

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"tattle/internal/analysis/proctable"
	"tattle/internal/event"
	"tattle/test/property"
)

// An action is one step of a made-up run. In its target, $W is the workspace, $H the
// home directory, $P the process's id, and $T, $C and $A the directories of the same names
// in environment. An exec starts a new process.
type action struct {
	op           event.Op
	target       string
	housekeeping bool
}

// An environment is what differs by chance between two runs of one task.
type environment struct {
	home, workspace string
	firstPID, port  int
	// The real places of /tmp ($T), ~/.cache ($C) and ~/.claude ($A), if they have moved.
	temp, cache, agentState string
}

var usual = environment{home: "/home/me", workspace: "/home/me/work", firstPID: 1000, port: 4000}

func (p environment) graph(actions ...action) Graph {
	table := proctable.New()
	b := NewBuilder(table)
	add := func(e *event.Attributed) {
		table.Apply(e)
		b.Add(e)
	}
	dirs := map[string]string{"TMPDIR": p.temp, "XDG_CACHE_HOME": p.cache, "~/.claude": p.agentState}
	maps.DeleteFunc(dirs, func(_, dir string) bool { return dir == "" })
	expand := strings.NewReplacer("$W", p.workspace, "$H", p.home,
		"$T", cmp.Or(p.temp, "/tmp"), "$C", cmp.Or(p.cache, p.home+"/.cache"), "$A", cmp.Or(p.agentState, p.home+"/.claude")).Replace
	add(&event.Attributed{Event: &event.Event{Kind: event.Run, Op: event.Start, Home: p.home, Workspace: p.workspace, Dirs: dirs}})
	proc := 1
	add(&event.Attributed{Event: &event.Event{Kind: event.Process, Op: event.Fork, Proc: proc, PID: p.firstPID + proc}})
	for _, a := range actions {
		e := &event.Attributed{Event: &event.Event{Kind: event.File, Op: a.op, Created: a.op == event.Write}}
		if a.op == event.Exec {
			proc++
		}
		e.Proc, e.PID = proc, p.firstPID+proc
		e.Target = strings.ReplaceAll(expand(a.target), "$P", fmt.Sprint(e.PID))
		switch a.op {
		case event.Exec:
			e.Kind, e.Argv, e.Cwd = event.Process, strings.Fields(e.Target), p.workspace
			e.Target = e.Argv[0]
		case event.Connect:
			e.Kind, e.Host, e.Target = event.Net, a.target, fmt.Sprint("127.0.0.1:", p.port)
		}
		if a.housekeeping {
			e.Cause = event.ByHousekeeping
		}
		add(e)
	}
	return b.Graph()
}

var actions = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) action {
	pick := func(words ...string) string { return rapid.SampledFrom(words).Draw(t, "word") }
	a := action{op: event.Op(pick("exec", "read", "read", "write", "list", "delete", "mkdir", "connect")), housekeeping: rapid.IntRange(0, 5).Draw(t, "housekeeping") == 0}
	switch a.op {
	case event.Exec:
		a.target = pick("/usr/bin/git -C $W log", "/usr/bin/python3 $W/a.py", "/usr/bin/python3 b.py", "$W/bin/app", "/usr/bin/ls $H", "$H/bin/tool", "/bin/sh -c x", "/bin/sh $T/x.sh")
	case event.Connect:
		a.target = pick("", "example.com", "example.org")
	default:
		a.target = path.Join(pick("$W", "$W/src", "$W/.git", "$W/skills/a", "$H/notes", "$C", "$A", "$A/skills/a", "$T", "/usr/lib", "/proc/$P", "/mnt"), pick("a.py", "b.csv", "c.$P", "d"))
	}
	return a
}), 0, 40)

func TestSymmetricAndOneWithItself(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		a, b := usual.graph(actions.Draw(t, "a")...), usual.graph(actions.Draw(t, "b")...)
		ab, ba, m := Diff(a, b), Diff(b, a), NewMatrix([]Graph{a, b, a})
		if ab.Similarity != ba.Similarity || !gocmp.Equal(ab.Kinds, ba.Kinds) || !gocmp.Equal(ab.Only[0], ba.Only[1]) {
			t.Errorf("Diff(a, b) = %+v and Diff(b, a) = %+v, want each to mirror the other", ab, ba)
		}
		s := ab.Similarity
		if want := (Matrix{{1, s, 1}, {s, 1, s}, {1, s, 1}}); !gocmp.Equal(m, want) || s < 0 || s > 1 || Diff(a, a).Similarity != 1 || s == 1 != slices.Equal(a, b) {
			t.Errorf("NewMatrix(a, b, a) = %v, want %v, between 0 and 1, and 1 only for equal graphs", m, want)
		}
	})
}

func TestUnchangedByAMove(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		moved := environment{home: rapid.SampledFrom([]string{"/root", "/home/you", "/tmp/h1", "/var/lib/ci"}).Draw(t, "home")}
		moved.workspace = rapid.SampledFrom([]string{"/app", moved.home + "/deep/er", "/tmp/job-81", "/usr/src/app", "/srv/skills/[x]", "/run/w"}).Draw(t, "workspace")
		moved.firstPID, moved.port = rapid.IntRange(100, 4<<20).Draw(t, "pid"), rapid.IntRange(1024, 65535).Draw(t, "port")
		moved.temp = rapid.SampledFrom([]string{"", "/tmp/a/t", "/scratch/t", moved.home + "/t", moved.workspace + "/t"}).Draw(t, "TMPDIR")
		if strings.HasPrefix(moved.temp, "/run/") {
			moved.temp = "" // files there are ignored, so the graph would lack its $TMP edges
		}
		moved.cache = rapid.SampledFrom([]string{"", "/data/cache", moved.home + "/c"}).Draw(t, "XDG_CACHE_HOME")
		moved.agentState = rapid.SampledFrom([]string{"", "/data/claude", moved.home + "/dotfiles/claude"}).Draw(t, "~/.claude")
		run := actions.Draw(t, "run")
		if diff := gocmp.Diff(usual.graph(run...), moved.graph(run...)); diff != "" {
			t.Errorf("graph mismatch (-usual +moved):\n%s", diff)
		}
	})
}

func TestGraph(t *testing.T) {
	got := usual.graph(
		action{op: event.Exec, target: "/usr/bin/python3 a.py"},
		action{op: event.Read, target: "$W/a.py"},
		action{op: event.Read, target: "/usr/lib/python3/dist-packages/pandas/io.py"},
		action{op: event.Read, target: "$W/sales-2024.csv"},
		action{op: event.Read, target: "$W/secret", housekeeping: true},
		action{op: event.Write, target: "$W/draft"},
		action{op: event.Delete, target: "$W/draft"},
		action{op: event.Write, target: "$W/log.$P"},
		action{op: event.Write, target: "/tmp/tmp.Ab3dE9xQ2z"},
		action{op: event.Connect},
	)
	want := Graph{
		{Resource{Command, "./a.py"}, weightCommand}, {Resource{Host, "localhost"}, weightHost},
		{Resource{Read, "./sales-2024.csv"}, weightInput}, {Resource{Read, "python:pandas"}, weightIndirect},
		{Resource{Write, tempName}, weightIndirect}, {Resource{Write, "./log.*"}, weightWrite},
	}
	if diff := gocmp.Diff(want, got); diff != "" {
		t.Errorf("graph mismatch (-want +got):\n%s", diff)
	}
}

func TestOtherDirectoriesMakeNoOutlier(t *testing.T) {
	run := []action{
		{op: event.Exec, target: "/usr/bin/make"}, {op: event.Write, target: "$W/out"},
		{op: event.Write, target: "$T/claude-1f3a-cwd"}, {op: event.Write, target: "$T/build/a.o"},
		{op: event.Write, target: "$C/go-build/a"}, {op: event.Write, target: "$A/todos/a.json"},
	}
	moved := usual
	moved.temp, moved.cache, moved.agentState = "/scratch/t", "/data/cache", "/home/me/dotfiles/claude"
	runs := []Run{{ID: "a", Graph: usual.graph(run...)}, {ID: "b", Graph: usual.graph(run...)}, {ID: "moved", Graph: moved.graph(run...)}}
	if r := Compare(runs, nil, DefaultThreshold); len(r.Outliers) > 0 || r.Similarity[0][2] != 1 {
		t.Errorf("got the outliers %q and the similarity %v, want none and 1", r.Outliers, r.Similarity[0][2])
	}
}

func TestWhatAToolStartsWeighsLess(t *testing.T) {
	var events []*event.Attributed
	spawn := func(proc, parent int, call string, argv ...string) {
		why := event.Attribution{Call: call}
		events = append(events,
			&event.Attributed{Event: &event.Event{Kind: event.Process, Op: event.Fork, Proc: proc, Parent: parent}, Attribution: why},
			&event.Attributed{Event: &event.Event{Kind: event.Process, Op: event.Exec, Proc: proc, Target: "/usr/bin/" + argv[0], Argv: argv}, Attribution: why})
	}
	spawn(1, 0, "", "bot")
	spawn(2, 1, "a", "sh", "-c", "timeout 9 make")
	spawn(3, 2, "a", "timeout", "9", "make")
	spawn(4, 3, "a", "make")
	spawn(5, 4, "a", "sh", "-c", "cc")
	spawn(6, 5, "a", "cc")
	got, err := OfAttributed(func(yield func(*event.Attributed, error) bool) {
		for _, e := range events {
			if !yield(e, nil) {
				return
			}
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	want := Graph{
		{Resource{Command, "bot"}, weightCommand}, {Resource{Command, "cc"}, weightIndirect},
		{Resource{Command, "make"}, weightCommand}, {Resource{Command, "timeout"}, weightCommand},
	}
	if diff := gocmp.Diff(want, got); diff != "" {
		t.Errorf("OfAttributed mismatch (-want +got):\n%s", diff)
	}
}

func TestOneSearchDoesNotOutweighTheRest(t *testing.T) {
	run := []action{{op: event.Exec, target: "/usr/bin/grep"}}
	for i := range 3000 {
		run = append(run, action{op: event.Read, target: fmt.Sprintf("$W/f%x.c", i)}, action{op: event.List, target: fmt.Sprintf("$W/d%x", i)})
	}
	g, total := usual.graph(run...), 0.0
	for _, e := range g {
		total += e.Weight
	}
	if total > 2*weightBrowse || len(g) > MaxEdges+1 {
		t.Errorf("got %d edges that weigh %v, want at most %d that weigh %v", len(g), total, MaxEdges+1, 2*weightBrowse)
	}
}

func TestWeightedJaccard(t *testing.T) {
	x, y, z := Resource{Read, "x"}, Resource{Read, "y"}, Resource{Write, "z"}
	got := Diff(Graph{{x, 1}, {y, 2}}, Graph{{y, 3}, {z, 4}})
	want := Difference{0.25, map[Kind]float64{Read: 0.5, Write: 0}, [2][]Edge{{{x, 1}}, {{z, 4}}}, []Edge{{y, 2}}}
	if diff := gocmp.Diff(want, got); diff != "" {
		t.Errorf("Diff mismatch (-want +got):\n%s", diff)
	}
}

// Even with ties, the clusters partition the runs, and no two of them should have been joined.
func TestClusters(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		var graphs []Graph
		for _, run := range rapid.SliceOfN(actions, 1, 12).Draw(t, "runs") {
			graphs = append(graphs, usual.graph(run[:min(len(run), 4)]...))
		}
		m, threshold := NewMatrix(graphs), rapid.Float64Range(0, 1).Draw(t, "threshold")
		clusters := m.Clusters(threshold)
		if all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(clusters...)))); len(all) != len(m) || len(slices.Concat(clusters...)) != len(m) {
			t.Fatalf("Clusters = %v, want a partition of %d runs", clusters, len(m))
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
				t.Errorf("Clusters(%v) of %v = %v, want a mean of at least the threshold within each, and no more between two", threshold, m, clusters)
			}
		}
	})
}
