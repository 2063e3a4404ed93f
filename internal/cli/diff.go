package cli

import (
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"tattle/internal/analysis/netchange"
	"tattle/internal/changes/overlay"
	"tattle/internal/output/terminal"
	"tattle/internal/query/patch"
)

func init() { commands = append(commands, newDiffCommand) }

func newDiffCommand(g *globals) *cobra.Command {
	var flags selectionFlags
	var list, asJSON bool
	cmd := &cobra.Command{
		Use:   "diff [RUN]",
		Short: "Show what a run, a turn or a tool call changed in files",
		Long: `Print the run's changes as a unified diff in git's format, losses first, with secrets
masked. A line that starts with # tells what the format cannot: that a file is
binary, or that its content was not kept. Directories such as .git and
node_modules get one line each, unless --path names them.

On a terminal the diff goes through $PAGER, or less. For a microVM run it shows
what "tattle apply" would do.` + readingHelp,
		Example: `  tattle diff
  tattle diff --turn 3 --path src
  tattle diff --path . | git -C ../copy apply`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeRuns(g),
		RunE: func(_ *cobra.Command, args []string) error {
			run, err := findRun(g, args)
			if err != nil {
				return err
			}
			r, err := patch.Read(run)
			if err != nil {
				return err
			}
			selection, err := flags.selection(r.Summary)
			if err != nil {
				return err
			}
			if err := r.Check(selection); err != nil {
				return usageError(err)
			}
			var notices []string
			if list || asJSON {
				err = withOutput(func(out output) (err error) {
					notices, err = listChanges(out, r, selection, asJSON)
					return err
				})
			} else {
				err = withPager(func(out output) (err error) {
					notices, err = writePatch(out, r, selection)
					return err
				})
			}
			if r.Overlay != nil && r.Overlay.Caveat() != "" {
				notices = append(notices, "tattle: "+r.Overlay.Caveat())
			}
			for _, notice := range notices { // after the pager, which would draw over them
				terminal.NewPrinter(os.Stderr).Line(terminal.Dim.Of(notice))
			}
			if err == nil && r.Overlay == nil && slices.Contains(notices, noChanges(selection)) {
				if calls, undoable := r.Cancelled(selection); calls != nil {
					terminal.Cancelled(terminal.NewPrinter(os.Stderr), r.Summary, calls, flags.paths, undoable)
				}
			}
			warnIncomplete(r.Summary.Summary, run.IsLive())
			return err
		},
	}
	flags.add(cmd)
	cmd.Flags().BoolVar(&list, "list", false, "print only the paths")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object for each path")
	return cmd
}

// writePatch writes the selected diffs, and returns what the user should know about them.
func writePatch(out output, r *patch.Run, selection netchange.Selection) (notices []string, err error) {
	files, err := r.Files(selection)
	if err != nil {
		return nil, err
	}
	empty, masked := true, false
	for f := range files {
		if terminal.Patch(out.Printer, r.Patch(f)); out.Err() != nil {
			return nil, out.Err()
		}
		empty, masked = false, masked || f.Masked
	}
	switch {
	case empty:
		return []string{noChanges(selection)}, nil
	case r.Overlay == nil && r.Contents.Err != nil:
		return []string{"There are no lines to show: " + r.Contents.Err.Error() + "."}, nil
	case masked && !out.Screen:
		return []string{"Secrets are masked, so this diff does not restore the files that hold them."}, nil
	}
	return nil, nil
}

// listChanges writes a line for each selected path, with none folded.
func listChanges(out output, r *patch.Run, selection netchange.Selection, asJSON bool) (notices []string, err error) {
	count := 0
	if r.Overlay != nil {
		changes := r.SelectOverlay(selection.Paths)
		if count = len(changes); asJSON {
			return nil, encodeEach(out, changes)
		}
		for _, c := range changes {
			terminal.Change(out.Printer, c)
		}
	} else {
		changes := r.List(selection)
		if count = len(changes); asJSON {
			return nil, encodeEach(out, changes)
		}
		for _, c := range changes {
			terminal.NetChange(out.Printer, r.Summary, &c)
		}
	}
	if count == 0 {
		notices = []string{noChanges(selection)}
	}
	return notices, out.Err()
}

func noChanges(s netchange.Selection) string {
	subject, where := "The run", ""
	if s.Call != "" {
		subject = "The call"
	} else if s.Turn != 0 {
		subject = "The turn"
	} else if s.SinceTurn != 0 {
		subject = "Those turns"
	}
	if len(s.Paths) > 0 {
		where = " there"
	}
	return subject + " changed nothing" + where + "."
}

func openChanges(g *globals, args []string) (*overlay.Set, error) {
	run, err := findRun(g, args)
	if err != nil {
		return nil, err
	}
	set, err := overlay.Open(run.Dir)
	if err == nil && set.Caveat() != "" {
		fmt.Fprintln(os.Stderr, "tattle:", set.Caveat())
	}
	return set, err
}
