package rules

import (
	"slices"
	"testing"

	"github.com/bmatcuk/doublestar/v4"

	"tattle/internal/analysis/findings/scene"
	"tattle/internal/policy"
)

func TestBuiltinRulesCompile(t *testing.T) {
	used := map[string]bool{}
	rules := newRulebook(policy.Roots{Home: "/home/me", Workspace: "/home/me/work"})
	for on := range verbs {
		for _, c := range rules.chapter(on).clauses {
			for _, pattern := range scene.Expand(slices.Concat(c.Paths, c.Except)...) {
				if !doublestar.ValidatePattern(pattern) {
					t.Errorf("%s: bad glob %q", c.spec.ID, pattern)
				}
			}
			for _, name := range append(c.If, c.Unless...) {
				used[name] = true
			}
		}
	}
	for name := range conditions {
		if !used[name] {
			t.Errorf("no rule uses the condition %q", name)
		}
	}
}

// BenchmarkLoad is what the built-in rules add to the start of a command.
func BenchmarkLoad(b *testing.B) {
	for b.Loop() {
		readSpecs()
	}
}
