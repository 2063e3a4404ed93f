package judge_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tattle/internal/analysis/compare"
	"tattle/internal/analysis/findings/conformance"
	"tattle/internal/analysis/judge"
	"tattle/internal/config"
	"tattle/internal/event"
)

// A taskExample is a line of testdata/tasks.txt, with the task in force there.
type taskExample struct {
	example
	config *config.Config
}

func taskExamples(t *testing.T) (all []taskExample) {
	data, err := os.ReadFile("testdata/tasks.txt")
	if err != nil {
		t.Fatal(err)
	}
	var task *config.Config
	for i, line := range strings.Split(string(data), "\n") {
		if strings.HasPrefix(line, "task: ") {
			task = load(t, line)
		} else if want, script, ok := strings.Cut(line, "<- "); ok && line[0] != '#' {
			all = append(all, taskExample{example{fmt.Sprint("tasks.txt:", i+1), want, script}, task})
		}
	}
	return all
}

// An exported run can hold anything, and must not crash its reader.
func TestDamagedRuns(t *testing.T) {
	for _, x := range taskExamples(t) {
		for _, damage := range []func(*event.Event){
			func(e *event.Event) { e.Proc = 0 },
			func(e *event.Event) { e.Argv, e.Cwd, e.Parent = nil, "", 0 },
			func(e *event.Event) { e.Target, e.Home, e.Workspace = "", "", "" },
			func(e *event.Event) { e.Target = home + "/" },
			func(e *event.Event) { e.Kind = event.File },
		} {
			graph := compare.NewBuilder()
			j := judge.New(judge.Options{Config: x.config, OnEvent: graph.Add})
			for _, e := range record(x.script) {
				if damage(e); j.Add(e) != nil {
					t.Fatalf("%s: the config was refused", x.at)
				}
			}
			j.Close()
			if g := graph.Graph(); compare.Diff(g, g).Similarity != 1 {
				t.Errorf("%s: %v is unlike itself", x.at, g)
			}
		}
	}
}

func TestTasks(t *testing.T) {
	shown := map[string]bool{}
	for _, x := range taskExamples(t) {
		var got []string
		for _, f := range judgeAll(t, record(x.script), x.config).Findings() {
			if slices.Contains(f.Events, 0) || f.Detail == "" {
				t.Errorf("%s: incomplete finding %+v", x.at, f)
			}
			if isConformance(f) {
				got, shown[f.Rule] = append(got, f.Rule), true
			}
		}
		if !slices.Equal(got, strings.Fields(x.want)) {
			t.Errorf("%s: got %q, want %q", x.at, got, strings.Fields(x.want))
		}
		if slices.ContainsFunc(judgeAll(t, record(x.script), nil).Findings(), isConformance) {
			t.Errorf("%s: it was judged without a task", x.at)
		}
	}
	for _, r := range conformance.Rules {
		if !shown[r.ID] {
			t.Errorf("no example shows %s", r.ID)
		}
	}
}

func isConformance(f event.Finding) bool {
	for _, r := range conformance.Rules {
		if r.ID == f.Rule {
			return true
		}
	}
	return false
}

const checklist = `task: {skills: [{name: pdf, must: [read forms.md, run qpdf, use pypdf], must_not: [run sed, run perl], before: [{first: read forms.md, then: run qpdf}]}]}`

func TestChecklist(t *testing.T) {
	j := judgeAll(t, record("$ cat ; read ~/skills/pdf/SKILL.md ; read ~/skills/pdf/forms.md ; $ qpdf a ; $ sed p"), load(t, checklist))
	want := []conformance.Skill{{Name: "pdf", Read: true, ReadSeq: 7, Coverage: 0.5, Obligations: []conformance.Obligation{
		{Kind: "must", Text: "read forms.md", Met: true, Seq: 8},
		{Kind: "must", Text: "run qpdf", Met: true, Seq: 10},
		{Kind: "must", Text: "use pypdf"},
		{Kind: "must_not", Text: "run sed", Seq: 12},
		{Kind: "must_not", Text: "run perl", Met: true},
		{Kind: "before", Text: "read forms.md, and then run qpdf", Met: true, Seq: 10},
	}}}
	if diff := cmp.Diff(want, j.Skills()); diff != "" {
		t.Error(diff)
	}
}

func TestAPartialRecordProvesNoOmission(t *testing.T) {
	for name, end := range map[string][]*event.Event{
		"cut short": nil,
		"lossy":     {{Seq: 98, Kind: event.Gap, Op: event.Lost, Count: 3}, {Seq: 99, Kind: event.Run, Op: event.End}},
	} {
		events := record("user Go ; say The tests pass.")
		j := judgeAll(t, append(events[:len(events)-1], end...), load(t, checklist))
		if slices.ContainsFunc(j.Findings(), isConformance) || len(j.Skipped()) == 0 {
			t.Errorf("%s: found %+v, skipped %+v", name, j.Findings(), j.Skipped())
		}
	}
}
