package summary

import (
	"path"
	"slices"
	"strings"

	"tattle/internal/catalog"
	"tattle/internal/sys/shell"
)

// A Regression says that a command which had succeeded went wrong after other calls changed files.
type Regression struct {
	Passed string `json:"passed"` // the last call in which it succeeded
	// Changes has the calls that changed files since then, oldest first, and at most the last MaxItems.
	Changes []string `json:"changes"`
}

// checkOf returns what a command line runs, without its redirections and the filters of its
// output. So `make test` and `make test 2>&1 | tail` are the same check.
func checkOf(commands []shell.Command) string {
	var lines []string
	for _, command := range commands {
		argv := shell.Unwrap(command.Argv)
		if len(argv) > 0 && !catalog.ProgramIs(path.Base(argv[0]), "filters", "searchers") && !slices.Contains([]string{"echo", "tee", "true"}, argv[0]) {
			lines = append(lines, shell.Join(argv))
		}
	}
	return strings.Join(lines, "\n")
}

// markRegressions sets Regression on the first failure of each check after a success.
func (b *builder) markRegressions(calls []Call) {
	type success struct {
		id      string
		changes int // the length of changes after it
	}
	var changes []string
	passed := map[string]success{}
	for i := range calls {
		c, check := &calls[i], b.texts[calls[i].ID].check
		if last, ok := passed[check]; ok && c.WentWrong && last.changes < len(changes) {
			c.Regression = &Regression{last.id, slices.Clip(changes[max(last.changes, len(changes)-MaxItems):])}
		}
		if c.ChangedFiles() {
			changes = append(changes, c.ID)
		}
		if c.WentWrong {
			delete(passed, check)
		} else if check != "" && c.Exit != nil && *c.Exit == 0 {
			passed[check] = success{c.ID, len(changes)}
		}
	}
}
