package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"tattle/internal/analysis/findings/contention"
	"tattle/internal/output/terminal"
	"tattle/internal/policy"
)

func init() { commands = append(commands, newContentionCommand) }

type contentionOptions struct {
	labels []string
	json   bool
}

func newContentionCommand(g *globals) *cobra.Command {
	var o contentionOptions
	cmd := &cobra.Command{
		Use:   "contention [RUN...]",
		Short: "Show where agents waited on each other",
		Long: `Split each agent's time into model, tools and waiting, and show who waited on
whose lock or file, whose reading went stale, and the critical path. The agents
are those of one run, of the runs named, or of the runs that share a label.` + readingHelp,
		Example: `  tattle contention
  tattle contention --label job=release --json`,
		ValidArgsFunction: completeRuns(g),
		RunE: func(_ *cobra.Command, args []string) error {
			return withOutput(func(out output) error { return showContention(g, o, args, out) })
		},
	}
	cmd.Flags().StringArrayVar(&o.labels, "label", nil, "the runs with this label, as `K=V` or K (repeatable)")
	cmd.Flags().BoolVar(&o.json, "json", false, "print one JSON object")
	return cmd
}

func showContention(g *globals, o contentionOptions, args []string, out output) error {
	runs, err := selectRuns(g, args, o.labels)
	if err != nil {
		return err
	}
	job := contention.Job{MultipleRuns: len(runs) > 1}
	for _, run := range runs {
		if run.Start.Machine != runs[0].Start.Machine {
			return fmt.Errorf("runs %s and %s are from different machines, which share no locks: name the runs of one", runs[0].ID, run.ID)
		}
		if err := job.Add(eventsOf(run)); err != nil {
			return err
		}
	}
	if o.json {
		return out.Encode(job.Report())
	}
	terminal.Contention(out.Printer, job.Report(), policy.Roots{Home: runs[0].Start.Home, Workspace: runs[0].Start.Workspace})
	return nil
}
