package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tattle/internal/run/shim"
)

func init() { commands = append(commands, newShellInitCommand) }

func newShellInitCommand(*globals) *cobra.Command {
	return &cobra.Command{
		Use:   "shell-init " + strings.Join(shim.Shells, "|"),
		Short: "Print the line that puts the shims on PATH",
		Long: `Print one line of shell code that puts the shims of "tattle wrap" first on PATH.
Add it at the end of your shell's start-up file. For editors and for scripts that
do not start from a terminal, add it to your login profile too.`,
		Example: `  tattle shell-init bash | tee -a ~/.bashrc >> ~/.profile
  tattle shell-init zsh | tee -a ~/.zshrc >> ~/.zprofile
  tattle shell-init fish >> ~/.config/fish/config.fish`,
		ValidArgs: shim.Shells,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || !slices.Contains(shim.Shells, args[0]) {
				return errors.New("name one shell: " + strings.Join(shim.Shells, ", "))
			}
			return nil
		},
		RunE: func(_ *cobra.Command, args []string) error {
			dir, err := userShims()
			if err == nil {
				_, err = fmt.Println(dir.InitLine(args[0]))
			}
			return err
		},
	}
}
