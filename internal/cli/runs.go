package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"tattle/internal/journal"
	"tattle/internal/output/terminal"
	"tattle/internal/query/index"
	"tattle/internal/query/summary"
)

func init() { commands = append(commands, newRunsCommand) }

type runsOptions struct {
	labels []string
	limit  int
	json   bool
}

func newRunsCommand(g *globals) *cobra.Command {
	var o runsOptions
	cmd := &cobra.Command{
		Use:   "runs",
		Short: "List runs",
		Long: `List runs, the newest first, with their worst finding and their cost.

Exit status: 0 fine, 1 failed, 2 wrong usage.`,
		Example: `  tattle runs
  tattle runs --label team=infra --json`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if o.limit < 0 {
				return usageError(fmt.Errorf("the limit %d is negative: use 0 for none", o.limit))
			}
			if !o.json && !cmd.Flags().Changed("limit") {
				o.limit = 20
			}
			return withOutput(func(out output) error { return listRuns(g, o, out) })
		},
	}
	cmd.Flags().StringArrayVar(&o.labels, "label", nil, "only runs with this label, as `K=V` or K (repeatable)")
	cmd.Flags().IntVar(&o.limit, "limit", 0, "list at most `N` runs, or 0 for all (default 20, or all with --json)")
	cmd.Flags().BoolVar(&o.json, "json", false, "print one JSON object per run")
	addFleetFlags(g, cmd, "job", "machine", "touched")
	return cmd
}

func listRuns(g *globals, o runsOptions, out output) error {
	if g.fleet.db != nil {
		return g.fleet.listRuns(o, out)
	}
	all, err := journal.Stores(g.store).List()
	if err != nil {
		return err
	}
	runs := slices.DeleteFunc(slices.Clone(all), func(run *journal.Run) bool { return !hasLabels(run, o.labels) })
	var infos []summary.RunInfo
	for _, run := range runs {
		if o.limit > 0 && len(infos) == o.limit {
			break
		}
		sum, err := index.Summary(run)
		if infos = append(infos, summary.InfoOf(run).With(sum, err)); len(infos) == 1 && sum != nil {
			warnPriceError(sum.PriceError)
		}
	}
	switch {
	case o.json:
		return encodeEach(out, infos)
	case len(all) == 0:
		out.notice(journal.ErrNoRuns.Error())
	case len(runs) == 0:
		out.notice("no run has those labels")
	default:
		if terminal.Runs(out.Printer, infos); len(infos) < len(runs) {
			out.notice(fmt.Sprintf("the newest %d of %d; --limit 0 lists all", len(infos), len(runs)))
		}
	}
	return nil
}
