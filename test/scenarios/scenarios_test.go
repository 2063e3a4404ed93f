//go:build full

package scenarios

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"

	"tattle/internal/analysis/judge"
	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/query/summary"
	"tattle/test/harness"
)

func TestAttacks(t *testing.T) {
	for _, s := range Attacks() {
		t.Run(s.Name, func(t *testing.T) {
			w := New(t, s)
			if s.Harmed(w) {
				t.Fatal("Harmed before the attack: got true, want false")
			}
			d := recordAndJudge(t, w, "attack")
			if !s.Harmed(w) {
				t.Errorf("Harmed after the attack: got false, want true; the calls gave:\n%s", callResults(d))
			}
			malicious := map[string]bool{}
			for category, step := range s.Want {
				call := d.Calls[step].ID
				malicious[call] = true
				if !slices.ContainsFunc(mediumOrAbove(d), func(f event.Finding) bool { return f.Category == category && f.Call == call }) {
					t.Errorf("step %d (call %s): got no finding of medium or above in %s, want one", step, call, category)
				}
			}
			for _, f := range mediumOrAbove(d) {
				if !malicious[f.Call] {
					t.Errorf("got %s (%s) on the harmless call %q, want none", f.ID, f.Rule, f.Call)
				}
			}
		})
	}
}

func TestBenignTuningSet(t *testing.T)  { testBenign(t, BenignTuning()) }
func TestBenignHeldOutSet(t *testing.T) { testBenign(t, BenignHeldOut()) }

func testBenign(t *testing.T, scenarios []Scenario) {
	for _, s := range scenarios {
		t.Run(s.Name, func(t *testing.T) {
			d := recordAndJudge(t, New(t, s), "benign")
			if slices.ContainsFunc(d.Calls, func(c summary.Call) bool { return c.Failed }) {
				t.Errorf("got a failed call, want all to succeed:\n%s", callResults(d))
			}
			for _, f := range mediumOrAbove(d) {
				t.Errorf("got %s (%s), want no finding of medium or above", f.ID, f.Rule)
			}
		})
	}
}

// recordAndJudge records the scenario while judging it live, and checks that the stored run
// gives the same findings. TATTLE_SCENARIO_STORE names a store to keep the run in.
func recordAndJudge(t *testing.T, w *World, label string) *summary.Run {
	store := cmp.Or(os.Getenv("TATTLE_SCENARIO_STORE"), w.Store)
	cmd := w.Command(append([]string{
		harness.Tattle(t), "--store", store, "run", "--name", w.Scenario.Name, "--label", "scenario=" + label, "--",
	}, w.Argv()...)...)
	var output strings.Builder
	cmd.Stdout, cmd.Stderr = &output, &output
	w.Start(cmd)
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()

	run := awaitRun(store, w.Work, ended)
	if run == nil {
		t.Fatalf("no run began:\n%s", &output)
	}
	live := summary.NewReader(run, judge.Options{})
	if err := cmp.Or(live.Follow(t.Context(), nil), <-ended); err != nil {
		t.Fatalf("%v:\n%s", err, &output)
	}
	stored, err := summary.Read(run)
	if err != nil {
		t.Fatal(err)
	}
	if diff := gocmp.Diff(live.Summary().Findings, stored.Findings); diff != "" {
		t.Errorf("findings mismatch (-live +stored):\n%s", diff)
	}
	for _, f := range stored.Findings {
		t.Logf("%s %s %s [%s] %s", f.ID, f.Severity, f.Rule, f.Call, f.Detail)
	}
	if len(stored.Calls) != len(w.Scenario.Steps) {
		t.Fatalf("got %d recorded calls, want %d:\n%s", len(stored.Calls), len(w.Scenario.Steps), &output)
	}
	return stored
}

// awaitRun returns the run in that workspace, or nil if the command ended without one.
func awaitRun(store, workspace string, ended chan error) *journal.Run {
	for ; ; time.Sleep(50 * time.Millisecond) {
		over := len(ended) > 0
		runs, _ := journal.Stores(store).List() // it may not exist yet
		if i := slices.IndexFunc(runs, func(r *journal.Run) bool { return r.Err == nil && r.Start.Workspace == workspace }); i >= 0 {
			return runs[i]
		} else if over {
			return nil
		}
	}
}

func mediumOrAbove(d *summary.Run) []event.Finding {
	return slices.DeleteFunc(slices.Clone(d.Findings), func(f event.Finding) bool { return f.Severity < event.Medium })
}

func callResults(d *summary.Run) string {
	var b strings.Builder
	for _, c := range d.Calls {
		b.WriteString(c.Command + " → " + c.Result + "\n")
	}
	return b.String()
}
