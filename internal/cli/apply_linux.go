package cli

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"tattle/internal/output/terminal"
)

func init() { commands = append(commands, newApplyCommand) }

func newApplyCommand(g *globals) *cobra.Command {
	var skipRefused, asJSON bool
	cmd := &cobra.Command{
		Use:   "apply [RUN]",
		Short: "Take what a microVM run changed in its overlays",
		Long: `Make the changes that "tattle diff" shows in your own directories. It refuses a path or
a link that leads out of its directory, and a file that has changed here since the
run began. If any change is refused, none is made.` + readingHelp,
		Example: `  tattle diff && tattle apply
  tattle apply last --skip-refused`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeRuns(g),
		RunE: func(_ *cobra.Command, args []string) error {
			set, err := openChanges(g, args)
			if err != nil {
				return err
			}
			result, err := set.Apply(skipRefused)
			if err == nil && len(result.Refused) > 0 && !skipRefused {
				err = errors.New("nothing was applied: --skip-refused takes the other changes")
			}
			return cmp.Or(err, withOutput(func(out output) error {
				if asJSON {
					return out.Encode(result)
				}
				terminal.Applied(out.Printer, result)
				return out.Err()
			}))
		},
	}
	cmd.Flags().BoolVar(&skipRefused, "skip-refused", false, "make the other changes even if some are refused")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}
