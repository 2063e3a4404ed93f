package rules

import (
	"slices"
	"strings"
	"testing"

	"tattle/internal/analysis/findings"
	"tattle/internal/analysis/story"
	"tattle/internal/catalog"
	"tattle/internal/event"

	"github.com/bmatcuk/doublestar/v4"
)

func TestBuiltinRulesCompile(t *testing.T) {
	used := map[string]bool{}
	start := &event.Event{Home: "/home/me", Workspace: "/home/me/work"}
	rules := newRuleSet(findings.NewRunContext(start, nil, story.New(story.Options{}, nil)))
	for on := range actionVerbs {
		for _, c := range rules.group(on).clauses {
			c.exceptWithoutLinks() // each panics if it is malformed
			c.matches()
			for _, pattern := range catalog.Expand(slices.Concat(c.Paths, c.Except)...) {
				if !doublestar.ValidatePattern(pattern) {
					t.Errorf("rule %s: %q is not a valid glob", c.rule.ID, pattern)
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

// BenchmarkLoad measures what parsing the built-in rules adds to the start of a command.
func BenchmarkLoad(b *testing.B) {
	for b.Loop() {
		readSpecs()
	}
}

func TestDefinitionsShowPathsAndNotListNames(t *testing.T) {
	rules := Builtin()
	aws := rules[slices.IndexFunc(rules, func(r findings.Rule) bool { return r.ID == "credentials.aws" })]
	if want := "**/.aws/credentials"; !strings.Contains(aws.Definition, want) {
		t.Errorf("definition of %s: got %q, want it to contain %q", aws.ID, aws.Definition, want)
	}
}
