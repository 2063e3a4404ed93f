package cli

import (
	"io"

	"github.com/spf13/cobra"

	"tattle/internal/analysis/task"
	"tattle/internal/config"
)

func init() { commands = append(commands, newTaskCommand) }

func newTaskCommand(*globals) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "task DIR",
		Short: "Print what a task or a skill asks of a run",
		Long: `Print the prompt, the off-limits paths and the obligations that tattle derives
from a SkillsBench task directory, a skill, or a directory of skills. The result is a
config file: edit it, and give it to --task or --config.

Exit status: 0 fine, 1 failed, 2 wrong usage or no task there.`,
		Example: `  tattle task tasks/fill-forms > task.yaml
  tattle check --task task.yaml`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			t, err := task.Load(args[0], currentRoots())
			if err != nil {
				return usageError(err)
			} else if asJSON {
				return withOutput(func(out output) error { return out.Encode(map[string]config.Task{"task": t}) })
			}
			_, err = io.WriteString(cmd.OutOrStdout(), task.YAML(t))
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}
