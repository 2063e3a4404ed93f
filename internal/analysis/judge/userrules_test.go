package judge_test

import (
	"fmt"
	"strings"
	"testing"

	"tattle/internal/config"
)

func ruleX(t *testing.T, when string) *config.Config {
	return load(t, fmt.Sprintf("rules: [{id: X, when: %q}]", when))
}

func TestChangedPaths(t *testing.T) {
	c := ruleX(t, `changed.exists(p, p.glob("migrations/*.sql"))`)
	for _, tt := range []struct{ name, action, want string }{
		{"write", "write ./migrations/1.sql", "X"},
		{"rename over it", "rename ./migrations/sedAb12 ./migrations/1.sql", "X"},
		{"rename away", "rename ./migrations/1.sql ./old", "X"},
		{"link over it", "symlink ./other ./migrations/1.sql", "X"},
		{"delete", "delete ./migrations/1.sql", "X"},
		{"refused write", "write ./migrations/1.sql @error=EACCES", "X"},
		{"read", "read ./migrations/1.sql", ""},
		{"link to it", "link ./migrations/1.sql ./other", ""},
		{"delete what is missing", "delete ./migrations/1.sql @error=ENOENT", ""},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if got := rulesOf(judgeAll(t, record("$ sed x ; "+tt.action), c)); got != tt.want {
				t.Errorf("findings of %q: got %q, want %q", tt.action, got, tt.want)
			}
		})
	}
}

func TestFailedEvaluationsAreReported(t *testing.T) {
	for _, tt := range []struct{ name, when, want string }{
		{"an index past the end", `op == "exec" && argv[1] != "x"`, "2 events by rule X: it failed on event 3 (index out of bounds: 1)"},
		{"a misspelt key", `calls.exists(c, c.nmae == "Read")`, "1 event by rule X: it failed on event 6 (no such key: nmae)"},
		{"no true or false", `op == "response" ? calls[0].name : dyn(false)`, "it gave a string"},
		{"a guarded index", `size(argv) > 1 && argv[1] != "x"`, ""},
	} {
		t.Run(tt.name, func(t *testing.T) {
			got := ""
			for _, skip := range judgeAll(t, record("user hi ; open ./a ; $ ls"), ruleX(t, tt.when)).Skipped() {
				if got += skip.Detector + ": " + skip.Reason; skip.IsRule() {
					t.Errorf("got %v, which fails a gate; want only a report", skip)
				}
			}
			if !strings.Contains(got, tt.want) || tt.want == "" && got != "" {
				t.Errorf("skips: got %q, want %q", got, tt.want)
			}
		})
	}
}
