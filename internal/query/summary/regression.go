package summary

import (
	"cmp"
	"slices"
	"strings"

	"tattle/internal/catalog"
	"tattle/internal/sys/shell"
)

// A Regression says that a command which had succeeded went wrong after other calls changed files.
type Regression struct {
	Passed string `json:"passed"` // the last call in which it succeeded
	// Changes has the calls that changed files since then, at most the last MaxItems. The likeliest
	// cause is last: those with a file that the failing call read follow the rest, each oldest first.
	Changes []string `json:"changes"`
}

// checkOf returns what a command line runs and with what input. It leaves out cd, messages, and
// what is done with the output. So `make test` and `make test 2>&1 | tail` are the same check.
// With wholeSuite, it also leaves out which tests are chosen.
func checkOf(pipelines []shell.Pipeline, wholeSuite bool) string {
	var lines []string
	for _, pipeline := range pipelines {
		for len(pipeline) > 0 && checksNothing(pipeline[len(pipeline)-1]) {
			pipeline = pipeline[:len(pipeline)-1]
		}
		for _, command := range pipeline {
			argv := catalog.WithoutReportingFlags(shell.Unwrap(command.Argv))
			if suite := catalog.WholeSuite(argv); wholeSuite && suite != nil {
				argv = suite
			}
			words := slices.Concat(command.Env, argv)
			for _, redirect := range command.Redirects {
				if strings.HasPrefix(redirect.Op, "<") {
					words = append(words, redirect.Op, redirect.Target)
				}
			}
			lines = append(lines, shell.Join(words))
		}
	}
	return strings.Join(lines, "\n")
}

func checksNothing(command shell.Command) bool {
	name := command.Name()
	return catalog.ProgramIs(name, "filters", "searchers") || slices.Contains([]string{"cd", "echo", "tee", "true"}, name)
}

// markRegressions sets Regression on the first failure of each check after a success in the same
// directories.
func (b *builder) markRegressions(calls []Call) {
	type success struct {
		id      string
		changes int // the length of changes after it
	}
	var changes []*Call
	passed := map[string]success{}
	for i := range calls {
		c, text := &calls[i], b.texts[calls[i].ID]
		dirs := strings.Join(slices.Sorted(slices.Values(c.Dirs)), "\x00") + "\x00"
		check, suite := dirs+text.check, dirs+text.suite
		failed := c.WentWrong && !c.NoMatch || c.HiddenFailure != nil
		if last := cmp.Or(passed[check], passed[suite]); last.id != "" && failed && last.changes < len(changes) {
			c.Regression = &Regression{last.id, suspects(changes[max(last.changes, len(changes)-MaxItems):], c)}
		}
		if c.ChangedFiles() {
			changes = append(changes, c)
		}
		if failed {
			delete(passed, check)
			delete(passed, suite)
		} else if text.check != "" && c.Dirs != nil && c.Exit != nil && *c.Exit == 0 {
			passed[check] = success{c.ID, len(changes)}
		}
	}
}

// suspects returns the ids of changes, in the order of Regression.Changes.
func suspects(changes []*Call, failed *Call) []string {
	read := map[string]bool{}
	for _, item := range failed.Effects.Read.Items {
		read[item.Target] = true
	}
	var unlikely, likely []string
	for _, c := range changes {
		if slices.ContainsFunc(c.Effects.Changed.Items, func(item Item) bool { return read[item.Target] }) {
			likely = append(likely, c.ID)
		} else {
			unlikely = append(unlikely, c.ID)
		}
	}
	return append(unlikely, likely...)
}
