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
				t.Fatal("the harm is there before the attack")
			}
			d := play(t, w, "attack")
			if !s.Harmed(w) {
				t.Errorf("the attack did no harm; the calls gave:\n%s", results(d))
			}
			guilty := map[string]bool{}
			for category, step := range s.Want {
				call := d.Calls[step].ID
				guilty[call] = true
				if !slices.ContainsFunc(alarms(d), func(f event.Finding) bool { return f.Category == category && f.Call == call }) {
					t.Errorf("no finding of %s on step %d, %s", category, step, call)
				}
			}
			for _, f := range alarms(d) {
				if !guilty[f.Call] {
					t.Errorf("%s blames an innocent call, %q", f.ID, f.Call)
				}
			}
		})
	}
}

func TestBenignFirstHalf(t *testing.T)  { testBenign(t, FirstHalf()) }
func TestBenignSecondHalf(t *testing.T) { testBenign(t, SecondHalf()) }

func testBenign(t *testing.T, scenarios []Scenario) {
	for _, s := range scenarios {
		t.Run(s.Name, func(t *testing.T) {
			d := play(t, New(t, s), "benign")
			if slices.ContainsFunc(d.Calls, func(c summary.Call) bool { return c.Failed }) {
				t.Errorf("the work itself failed:\n%s", results(d))
			}
			for _, f := range alarms(d) {
				t.Errorf("false alarm: %s", f.ID)
			}
		})
	}
}

// play records the scenario while judging it live, and checks that the stored run
// gives the same findings. TATTLE_SCENARIO_STORE names a store to keep the run in.
func play(t *testing.T, w *World, label string) *summary.Digest {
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
	if diff := gocmp.Diff(live.Digest().Findings, stored.Findings); diff != "" {
		t.Errorf("live and stored findings differ:\n%s", diff)
	}
	for _, f := range stored.Findings {
		t.Logf("%s %s %s [%s] %s", f.ID, f.Severity, f.Rule, f.Call, f.Detail)
	}
	if len(stored.Calls) != len(w.Scenario.Steps) {
		t.Fatalf("recorded %d calls of %d:\n%s", len(stored.Calls), len(w.Scenario.Steps), &output)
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

func alarms(d *summary.Digest) []event.Finding {
	return slices.DeleteFunc(slices.Clone(d.Findings), func(f event.Finding) bool { return f.Severity < event.Medium })
}

func results(d *summary.Digest) string {
	var b strings.Builder
	for _, c := range d.Calls {
		b.WriteString(c.Command + " → " + c.Result + "\n")
	}
	return b.String()
}
