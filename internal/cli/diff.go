package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"tattle/internal/changes/overlay"
	"tattle/internal/output/terminal"
)

func init() { commands = append(commands, newDiffCommand) }

func newDiffCommand(g *globals) *cobra.Command {
	var list, asJSON bool
	cmd := &cobra.Command{
		Use:   "diff [RUN]",
		Short: "Show what a microVM run changed in its overlays",
		Long: `Show what the agent changed in each directory that was mounted as an overlay, against
what that directory held when the run ended.` + readingHelp,
		Example: `  tattle diff
  tattle diff last --list`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeRuns(g),
		RunE: func(_ *cobra.Command, args []string) error {
			set, err := openChanges(g, args)
			if err != nil {
				return err
			}
			return withOutput(func(out output) error {
				if len(set.Changes) == 0 && !asJSON {
					out.notice("The run changed nothing.")
				}
				for _, c := range set.Changes {
					if asJSON {
						err = out.Encode(c)
					} else if terminal.Change(out.Printer, c); !list {
						err = terminal.Patch(out.Printer, set, c)
					}
					if err != nil {
						return err
					}
				}
				return out.Err()
			})
		},
	}
	cmd.Flags().BoolVar(&list, "list", false, "print only the paths")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object for each path")
	return cmd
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
