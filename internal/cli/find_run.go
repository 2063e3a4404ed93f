package cli

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tattle/internal/journal"
	"tattle/internal/query/index"
	"tattle/internal/query/runlist"
	"tattle/internal/sys/safetext"
)

// readingHelp ends the help of each command that reads runs.
const readingHelp = `

RUN is an id, a unique prefix of one, a name, "last" (the default), or the path
of an exported .jsonl file.

Exit status: 0 fine, 1 failed, 2 wrong usage.`

// findRun returns the run that args[0] names, or the last one if there are no args.
func findRun(g *globals, args []string) (*journal.Run, error) {
	ref := ""
	if len(args) > 0 {
		ref = args[0]
	}
	if g.fleet.db != nil {
		return g.fleet.findRun(ref)
	}
	run, err := journal.Stores(g.store).Find(ref)
	if err != nil {
		return nil, err
	}
	return run, run.Err
}

// openIndex returns the index of the run that findRun finds, and warns if that run is
// incomplete.
func openIndex(g *globals, args []string) (*index.Index, error) {
	run, err := findRun(g, args)
	if err != nil {
		return nil, err
	}
	ix, err := index.Open(run)
	if err == nil {
		warnIncomplete(ix.Summary().Summary, run.IsLive())
	}
	return ix, err
}

// completeRuns completes a command's first argument with the ids and names of runs. The
// shell falls back to file names if none matches.
func completeRuns(g *globals) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveDefault
		}
		var completions []cobra.Completion
		seen := map[string]bool{"": true}
		add := func(word, description string) {
			if strings.HasPrefix(word, prefix) && !seen[word] && isShellWord(word) {
				seen[word] = true
				completions = append(completions, cobra.CompletionWithDesc(word, safetext.Flat(safetext.Excerpt(description, 60))))
			}
		}
		add("last", "the newest run")
		runs, _ := journal.Stores(g.store).List() // a completion has nowhere to report to
		for _, run := range runs {
			add(run.ID, cmp.Or(run.Start.Name, run.Start.Target))
			add(run.Start.Name, run.Start.Target)
		}
		return completions, cobra.ShellCompDirectiveKeepOrder
	}
}

// isShellWord reports whether word has only characters that a shell's completion script
// cannot interpret. A run's name is untrusted, as an agent can write to its user's
// store.
func isShellWord(word string) bool {
	return strings.Trim(strings.ToLower(word), "abcdefghijklmnopqrstuvwxyz0123456789-_.") == ""
}

// selectRuns returns the runs that refs name, and then those that have all the labels,
// oldest first, without duplicates. With no refs and no labels, it returns the last run.
func selectRuns(g *globals, refs, labels []string) ([]*journal.Run, error) {
	var runs []*journal.Run
	if len(refs)+len(labels) == 0 {
		refs = []string{"last"}
	}
	for i := range refs {
		run, err := findRun(g, refs[i:])
		if err != nil {
			return nil, err
		}
		runs = append(runs, run)
	}
	if len(labels) > 0 {
		all, err := journal.Stores(g.store).List()
		if err != nil {
			return nil, err
		}
		all = slices.DeleteFunc(all, func(run *journal.Run) bool { return !runlist.HasLabels(run.Start.Labels, labels) })
		if len(all) == 0 {
			return nil, errors.New("no run has those labels: `tattle runs --json` lists each run's")
		}
		slices.Reverse(all)
		runs = append(runs, all...)
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(runs, func(run *journal.Run) bool {
		twice := seen[run.ID]
		seen[run.ID] = true
		return twice
	}), nil
}

// runAndArgument accepts the arguments "[RUN] X". missing is the error's text if there
// is no X.
func runAndArgument(missing string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 || args[len(args)-1] == "" {
			return errors.New(missing)
		}
		return cobra.MaximumNArgs(2)(cmd, args)
	}
}
