package cli

import (
	"github.com/spf13/cobra"

	"tattle/internal/changes/contents"
	"tattle/internal/changes/undo"
	"tattle/internal/query/summary"
)

func init() { commands = append(commands, newRedoCommand) }

func newRedoCommand(g *globals) *cobra.Command {
	var o undoOptions
	cmd := &cobra.Command{
		Use:   "redo [RUN]",
		Short: "Take back the last undo",
		Long: `Put back what the last "tattle undo" of a run replaced or removed, including the
edits that --force overwrote. Each further redo takes back the undo before.

Edits that were made since are merged, and a file whose later edits conflict is
left as it is.` + undoHelp,
		Example:           `  tattle undo --force && tattle redo`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeRuns(g),
		RunE: func(_ *cobra.Command, args []string) error {
			run, err := findUndoableRun(g, "redo", args)
			if err != nil {
				return err
			}
			var kept *contents.Run
			if store, err := contents.Open(contents.DefaultDir()); err == nil {
				kept = store.Run(run.ID)
			}
			// A redo needs only the undo log, so the journal is not read.
			sum := new(summary.Run)
			sum.ID, sum.Home, sum.Workspace = run.ID, run.Start.Home, run.Start.Workspace
			u := undoing{undoOptions: o, sum: sum, verb: "redo"}
			return u.run(run, kept, func(log *undo.Log) (*undo.Plan, error) { return log.Redo(run.Start) })
		},
	}
	o.add(cmd)
	return cmd
}
