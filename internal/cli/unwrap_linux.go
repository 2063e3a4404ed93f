package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tattle/internal/output/terminal"
)

func init() { commands = append(commands, newUnwrapCommand) }

func newUnwrapCommand(*globals) *cobra.Command {
	return &cobra.Command{
		Use:   "unwrap [NAME...]",
		Short: "Stop recording a wrapped agent",
		Long:  `Remove the shim of each command NAME, or all shims. The stored runs stay.`,
		Args:  checkCommandNames,
		RunE: func(_ *cobra.Command, names []string) error {
			dir, err := userShims()
			if err != nil {
				return err
			}
			wrapped, err := dir.Names()
			if err != nil {
				return err
			}
			for _, name := range names {
				if !slices.Contains(wrapped, name) {
					return errors.New(name + " is not wrapped; `tattle status` lists what is")
				}
			}
			if len(names) > 0 {
				wrapped = slices.Compact(slices.Sorted(slices.Values(names)))
			}
			onPath := dir.IsOnPath()
			if err := dir.Remove(wrapped); err != nil {
				return err
			}
			text := "Unwrapped " + strings.Join(wrapped, ", ") + "."
			if len(wrapped) == 0 {
				text = "Nothing is wrapped."
			} else if onPath {
				text += " " + forgetLocations
			}
			return withOutput(func(out output) error {
				out.Wrap(terminal.Plain.Of(""), terminal.Plain.Of(text))
				return out.Err()
			})
		},
	}
}
