package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tattle/internal/journal"
	"tattle/internal/output/terminal"
	"tattle/internal/query/runlist"
)

func init() { commands = append(commands, newUsageCommand) }

type usageOptions struct {
	runFilterFlags
	by   string
	json bool
}

func newUsageCommand(g *globals) *cobra.Command {
	var o usageOptions
	cmd := &cobra.Command{
		Use:   "usage",
		Short: "Total the tokens and cost of runs",
		Long: `Total tokens and cost. Each turn counts under its own model, and on the day that
it began. Input includes the tokens read from and written to the cache. A figure
that is a lower bound is marked ≥, and an estimate ~.

` + timeHelp + `

Exit status: 0 fine, 1 failed, 2 wrong usage.`,
		Example: `  tattle usage --since monday
  tattle usage --since 30d --by day
  tattle usage --here --by model --json`,
		Args:              noArgs("for the cost of one run, use `tattle view RUN`"),
		SuggestFor:        []string{"cost", "costs", "tokens"},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if o.by = strings.ToLower(o.by); cmd.Flags().Changed("by") && !slices.Contains(runlist.Groupings, o.by) {
				return usageError(fmt.Errorf("cannot total by %q: use %s", o.by, strings.Join(runlist.Groupings, ", ")))
			}
			if err := o.parse(cmd); err != nil {
				return err
			}
			return withOutput(func(out output) error { return totalUsage(cmd.Context(), g, o, out) })
		},
	}
	o.add(cmd, "turns")
	cmd.Flags().StringVar(&o.by, "by", "", "a row for each `GROUP`: "+strings.Join(runlist.Groupings, ", "))
	cmd.Flags().BoolVar(&o.json, "json", false, "print one JSON object for the total, or with --by for each group")
	_ = cmd.RegisterFlagCompletionFunc("by", cobra.FixedCompletions(runlist.Groupings, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	return cmd
}

func totalUsage(ctx context.Context, g *globals, o usageOptions, out output) error {
	runs, err := journal.Stores(g.store).List()
	if err != nil {
		return err
	}
	by := runlist.Grouping(o.by)
	report, err := new(runlist.Lister).Usage(ctx, runs, o.Filter, by, time.Local)
	if err != nil {
		return err
	}
	warnPriceError(report.PriceError)
	switch {
	case o.json && by == "":
		return out.Encode(report.Total)
	case o.json:
		return encodeEach(out, report.Groups)
	case len(runs) == 0:
		out.notice(journal.ErrNoRuns.Error())
	default:
		home, _ := os.UserHomeDir() // without one, folders are shown whole
		terminal.Usage(out.Printer, report, by, home)
		terminal.Period(out.Printer, o.Period)
	}
	return nil
}
