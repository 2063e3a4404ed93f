package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tattle/internal/journal"
	"tattle/internal/output/terminal"
	"tattle/internal/query/runlist"
)

func init() { commands = append(commands, newRunsCommand) }

type runsOptions struct {
	runFilterFlags
	limit int
	json  bool
}

func newRunsCommand(g *globals) *cobra.Command {
	var o runsOptions
	cmd := &cobra.Command{
		Use:   "runs",
		Short: "List and search runs",
		Long: `List runs, the newest first, with their folder, first prompt, changes, worst
finding and cost. A run must match every filter given.

--search looks in prompts, the model's words and its calls, in any letter case.
TEXT is one phrase: repeat the flag to require several. It must begin a word,
unless it starts with *. For the results of calls, use query --all --contains.
In a glob for --touched, * matches slashes too.

` + timeHelp + `

Exit status: 0 fine, 1 failed, 2 wrong usage.`,
		Example: `  tattle runs --here --since yesterday
  tattle runs --touched src/main.go
  tattle runs --search "rate limit"
  tattle runs --label team=infra --json`,
		Args:              noArgs(`to search, use --search "TEXT"`),
		SuggestFor:        []string{"search", "list", "history"},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if o.limit < 0 {
				return usageError(fmt.Errorf("the limit %d is negative: use 0 for all", o.limit))
			}
			if !o.json && !cmd.Flags().Changed("limit") {
				o.limit = 20
			}
			if err := o.parse(cmd); err != nil {
				return err
			}
			return withOutput(func(out output) error { return listRuns(cmd.Context(), g, o, out) })
		},
	}
	o.add(cmd, "runs")
	cmd.Flags().StringVar(&o.Touched, "touched", "", "only runs that touched `WHAT`: a path, a directory, a glob or a host")
	cmd.Flags().StringArrayVar(&o.Search, "search", nil, "only runs whose conversation has `TEXT` (repeatable)")
	cmd.Flags().IntVar(&o.limit, "limit", 0, "list at most `N` runs, or 0 for all (default 20, or all with --json)")
	cmd.Flags().BoolVar(&o.json, "json", false, "print one JSON object per run")
	addFleetFlags(g, cmd, "job", "machine")
	return cmd
}

func listRuns(ctx context.Context, g *globals, o runsOptions, out output) error {
	if g.fleet.db != nil {
		return g.fleet.listRuns(o, out)
	}
	all, err := journal.Stores(g.store).List()
	if err != nil {
		return err
	}
	list, err := new(runlist.Lister).Find(ctx, all, o.Filter, o.limit)
	if err != nil {
		return err
	}
	warnPriceError(list.PriceError)
	switch {
	case o.json:
		err = encodeEach(out, list.Runs)
	case len(all) == 0:
		out.notice(journal.ErrNoRuns.Error())
	case list.Total == 0:
		out.notice(o.noMatch())
	default:
		if terminal.Runs(out.Printer, list.Runs); len(list.Runs) < list.Total {
			out.notice(fmt.Sprintf("the newest %d of %d; --limit 0 lists all", len(list.Runs), list.Total))
		}
	}
	for _, run := range list.Unsearched {
		out.notice("run " + run.ID + " cannot be searched: " + run.Error)
	}
	return err
}

// noMatch says that no run matches, and how a filter was read if that may be why.
func (o runsOptions) noMatch() string {
	switch {
	case slices.ContainsFunc(o.Search, func(text string) bool { return len(strings.Fields(text)) > 1 }):
		return "no run has that phrase; to find words apart, give each its own --search"
	case len(o.Search) > 0:
		return "no run matches; '*TEXT' searches inside words too, and `tattle query --all --contains TEXT` the results of calls"
	case len(o.Labels) > 0 && !o.NeedsAnalysis() && !o.Here && o.since+o.until == "":
		return "no run has those labels"
	}
	return "no run matches"
}
