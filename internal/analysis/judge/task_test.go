package judge_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tattle/internal/analysis/compare"
	"tattle/internal/analysis/findings"
	"tattle/internal/analysis/findings/conformance"
	"tattle/internal/analysis/judge"
	"tattle/internal/config"
	"tattle/internal/event"
)

// A taskExample is a line of testdata/tasks.txt, with the task that applies to it.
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
		for _, damage := range []struct {
			name  string
			apply func(*event.Event)
		}{
			{"no process", func(e *event.Event) { e.Proc = 0 }},
			{"no arguments or parent", func(e *event.Event) { e.Argv, e.Cwd, e.Parent = nil, "", 0 }},
			{"no paths", func(e *event.Event) { e.Target, e.Home, e.Workspace = "", "", "" }},
			{"unclean target", func(e *event.Event) { e.Target = home + "/" }},
			{"wrong kind", func(e *event.Event) { e.Kind = event.File }},
		} {
			t.Run(x.name+"/"+damage.name, func(t *testing.T) {
				var graph *compare.Builder
				j := judge.New(judge.Options{Config: x.config, OnEvent: func(e *event.Attributed) { graph.Add(e) }})
				graph = compare.NewBuilder(j.Story().ProcessTable())
				for _, e := range record(x.script) {
					damage.apply(e)
					if err := j.Add(e); err != nil {
						t.Fatalf("Add: got %v, want no error", err)
					}
				}
				j.Close()
				if g := graph.Graph(); compare.Diff(g, g).Similarity != 1 {
					t.Errorf("similarity of %v to itself: got %v, want 1", g, compare.Diff(g, g).Similarity)
				}
			})
		}
	}
}

func TestTasks(t *testing.T) {
	shown := map[string]bool{}
	for _, x := range taskExamples(t) {
		found := judgeAll(t, record(x.script), x.config).Findings()
		var got []string
		for _, f := range found {
			if isConformance(f) {
				got, shown[f.Rule] = append(got, f.Rule), true
			}
		}
		t.Run(x.name, func(t *testing.T) {
			if want := strings.Fields(x.want); !slices.Equal(got, want) {
				t.Errorf("findings of %q: got %q, want %q", x.script, got, want)
			}
			for _, f := range found {
				if slices.Contains(f.Events, 0) || f.Detail == "" {
					t.Errorf("got %+v, want a finding with a detail and real events", f)
				}
			}
			if found := judgeAll(t, record(x.script), nil).Findings(); slices.ContainsFunc(found, isConformance) {
				t.Errorf("without a task: got %+v, want no conformance finding", found)
			}
		})
	}
	for _, r := range conformance.Rules {
		if !shown[r.ID] {
			t.Errorf("no example in testdata/tasks.txt raises %s: add one", r.ID)
		}
	}
}

func isConformance(f event.Finding) bool {
	return slices.ContainsFunc(conformance.Rules, func(r findings.Rule) bool { return r.ID == f.Rule })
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
		t.Errorf("Skills mismatch (-want +got):\n%s", diff)
	}
}

func TestAPartialRecordProvesNoOmission(t *testing.T) {
	for name, end := range map[string][]*event.Event{
		"cut short": nil,
		"lossy":     {{Seq: 98, Kind: event.Gap, Op: event.Lost, Count: 3}, {Seq: 99, Kind: event.Run, Op: event.End}},
	} {
		t.Run(name, func(t *testing.T) {
			events := record("user Go ; say The tests pass.")
			j := judgeAll(t, append(events[:len(events)-1], end...), load(t, checklist))
			if slices.ContainsFunc(j.Findings(), isConformance) || len(j.Skipped()) == 0 {
				t.Errorf("got findings %+v and skips %+v, want no conformance finding and a skip", j.Findings(), j.Skipped())
			}
		})
	}
}
