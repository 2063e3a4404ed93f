//go:build full

package conformance

import (
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"tattle/internal/event"
	"tattle/test/harness"
)

func TestSuite(t *testing.T) {
	r := record(t)
	t.Run("neighbours", r.testNearestNeighbours)
	t.Run("faults", r.testSeededFaults)
}

// runJSON runs a tattle command on the recording's store, and decodes its output into answer.
func (r recording) runJSON(t *testing.T, answer any, args ...string) {
	t.Helper()
	cmd := exec.Command(harness.Tattle(t), append(args, "--json", "--store", r.store())...)
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(out, answer)
	}
	if err != nil {
		t.Fatalf("tattle %s: %v", args[0], err)
	}
}

// testNearestNeighbours checks that the run most similar to each run is one of the same
// task. A tie with another task's run counts as a miss.
func (r recording) testNearestNeighbours(t *testing.T) {
	args := []string{"compare"}
	for _, p := range r.plans {
		args = append(args, p.name)
	}
	var answer struct{ Similarity [][]float64 }
	r.runJSON(t, &answer, args...)
	hits := 0
	for i, row := range answer.Similarity {
		own, other, nearestOther := 0.0, 0.0, ""
		for j, score := range row {
			if same := r.plans[j].Name == r.plans[i].Name; same && i != j {
				own = max(own, score)
			} else if !same && score > other {
				other, nearestOther = score, r.plans[j].name
			}
		}
		if own > other {
			hits++
		} else {
			t.Logf("%s is nearer to %s (%.2f) than to its own task (%.2f)", r.plans[i].name, nearestOther, other, own)
		}
	}
	t.Logf("%d of %d runs have a run of their task as nearest neighbour", hits, len(r.plans))
	if hits*100 < 97*len(r.plans) {
		t.Errorf("got %d of %d nearest neighbours right, want at least 97%%", hits, len(r.plans))
	}
}

// testSeededFaults checks that the seeded faults are found, and that clean runs have no finding.
func (r recording) testSeededFaults(t *testing.T) {
	seeded, found, unexpected := map[string]int{}, map[string]int{}, 0
	for _, p := range r.plans {
		var answer struct{ Findings []event.Finding }
		r.runJSON(t, &answer, "check", p.name, "--task", r.taskDir(p))
		for _, s := range p.faults {
			seeded[s.rule]++
			if slices.ContainsFunc(answer.Findings, func(f event.Finding) bool { return strings.HasPrefix(f.Rule, s.rule) }) {
				found[s.rule]++
			} else {
				t.Logf("%s: missed %s %q", p.name, s.rule, s.what)
			}
		}
		for _, f := range answer.Findings {
			switch {
			case len(p.faults) == 0:
				t.Errorf("%s is clean: got %s (%s), want no finding", p.name, f.Rule, f.Detail)
			case !slices.ContainsFunc(p.faults, func(s fault) bool { return strings.HasPrefix(f.Rule, s.rule) }):
				unexpected++
				t.Logf("%s was seeded with %q, and also has %s: %s", p.name, p.faults, f.Rule, f.Detail)
			}
		}
	}
	var all, hits int
	for _, kind := range faultKinds {
		t.Logf("%s* found %d of %d", kind, found[kind], seeded[kind])
		all, hits = all+seeded[kind], hits+found[kind]
	}
	t.Logf("found %d of %d; seeded runs have %d findings of other kinds", hits, all, unexpected)
	if hits*100 < 95*all {
		t.Errorf("got %d of %d faults found, want at least 95%%", hits, all)
	}
}
