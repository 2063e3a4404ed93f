package cli

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"time"

	"github.com/spf13/cobra"

	"tattle/internal/analysis/judge"
	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/output/terminal"
	"tattle/internal/query/index"
	"tattle/internal/query/summary"
	"tattle/internal/sys/safetext"
)

func init() { commands = append(commands, newViewCommand) }

type viewOptions struct {
	terminal.Options
	follow, json bool
}

func newViewCommand(g *globals) *cobra.Command {
	var o viewOptions
	cmd := &cobra.Command{
		Use:   "view [RUN]",
		Short: "Show what happened, on one screen",
		Long: `Show a run as a story: what was not captured, the findings, and then each tool
call with what it really did. A long run is folded to fit the screen, keeping
the calls that matter most.` + readingHelp,
		Example: `  tattle view
  tattle view --follow
  tattle view --json | jq .usage`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeRuns(g),
		RunE: func(cmd *cobra.Command, args []string) error {
			if g.fleet.Job != "" {
				return withOutput(func(out output) error { return g.fleet.viewJob(o, out) })
			}
			run, err := findRun(g, args)
			if err != nil {
				return err
			}
			if !o.follow {
				return withOutput(func(out output) error { return viewRun(run, o, out) })
			}
			checkPrices()
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt)
			defer stop()
			if o.json {
				return followAsJSON(ctx, run)
			}
			return followStory(ctx, run)
		},
	}
	cmd.Flags().BoolVar(&o.Full, "full", false, "show every call and finding, however long that is")
	cmd.Flags().BoolVarP(&o.follow, "follow", "f", false, "show calls and findings as they happen, until the run ends")
	cmd.Flags().BoolVar(&o.json, "json", false, "print one JSON object; with --follow, each finding before it")
	addFleetFlags(g, cmd, "job")
	cmd.MarkFlagsMutuallyExclusive("fleet", "follow")
	return cmd
}

// maxListedChanges bounds the memory of `view --json`. Past it, changes_omitted is set, and
// the SQL view has the whole list.
const maxListedChanges = 250_000

func viewRun(run *journal.Run, o viewOptions, out output) error {
	sum, err := index.Summary(run)
	if err != nil {
		return err
	}
	warnPriceError(sum.PriceError)
	if o.json {
		if sum.ChangesOmitted <= maxListedChanges {
			if sum, err = sum.WithAllChanges(run); err != nil {
				return err
			}
		}
		return out.Encode(sum.WithContents(run))
	}
	terminal.Story(out.Printer, sum.WithContents(run), o.Options)
	return nil
}

func followStory(ctx context.Context, run *journal.Run) error {
	const refresh = 100 * time.Millisecond
	p := terminal.NewPrinter(os.Stdout)
	follower := terminal.NewFollower(p)
	var reader *summary.Reader
	var stale bool
	var updatedAt time.Time
	update := func() {
		if stale && time.Since(updatedAt) > refresh {
			follower.Update(reader.Summary())
			stale, updatedAt = false, time.Now()
		}
	}
	reader = summary.NewReader(run, judge.Options{OnEvent: func(*event.Attributed) {
		if !updatedAt.IsZero() {
			update() // during a busy run the reader may never be idle again
		}
		stale = true
	}})
	if err := reader.Follow(ctx, update); err != nil {
		return err
	}
	follower.Finish(reader.Summary().WithContents(run))
	return p.Err()
}

func followAsJSON(ctx context.Context, run *journal.Run) error {
	encoder := safetext.NewEncoder(os.Stdout)
	var failed error
	reader := summary.NewReader(run, judge.Options{OnFinding: func(f *event.Finding) {
		failed = cmp.Or(failed, encoder.Encode(f))
	}})
	if err := reader.Follow(ctx, nil); err != nil {
		return err
	}
	return cmp.Or(failed, encoder.Encode(reader.Summary().WithContents(run)))
}
