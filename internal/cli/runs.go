package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"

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
	takeFleet(g, cmd, "job", "machine", "touched")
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
	var briefs []summary.Brief
	for _, run := range runs {
		if o.limit > 0 && len(briefs) == o.limit {
			break
		}
		d, err := index.Digest(run)
		if briefs = append(briefs, summary.BriefOf(run).With(d, err)); len(briefs) == 1 {
			terminal.PriceFault(terminal.NewPrinter(os.Stderr), d)
		}
	}
	switch {
	case o.json:
		for _, brief := range briefs {
			if err := out.Encode(brief); err != nil {
				return err
			}
		}
	case len(all) == 0:
		out.remark(journal.ErrNoRuns.Error())
	case len(runs) == 0:
		out.remark("no run has those labels")
	default:
		if terminal.Runs(out.Printer, briefs); len(briefs) < len(runs) {
			out.remark(fmt.Sprintf("the newest %d of %d; --limit 0 lists all", len(briefs), len(runs)))
		}
	}
	return nil
}

// hasLabels reports whether run has every label, each K=V or just K.
func hasLabels(run *journal.Run, labels []string) bool {
	for _, label := range labels {
		key, want, withValue := strings.Cut(label, "=")
		if value, ok := run.Start.Labels[key]; !ok || withValue && value != want {
			return false
		}
	}
	return true
}
