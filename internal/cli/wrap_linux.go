package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tattle/internal/catalog"
	"tattle/internal/output/terminal"
	"tattle/internal/run/launcher"
	"tattle/internal/run/shim"
)

func init() { commands = append(commands, newWrapCommand) }

func newWrapCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "wrap [NAME...]",
		Short: "Record an agent every time that it starts",
		Long: `Make a shim for each command NAME, or for each known agent on PATH. Once the
shims' directory is first on PATH, "claude" does what "tattle run -- claude"
does, also in scripts and editors. The flags come from the config's run section,
as in "run: {enforce: true, quiet: true}".

If tattle cannot record, the command starts anyway, after one line on standard
error. It is refused only if the config asks for enforcement or cannot be read.`,
		Example: `  tattle wrap
  tattle shell-init bash >> ~/.bashrc`,
		Args:              checkCommandNames,
		ValidArgsFunction: cobra.FixedCompletions(catalog.AgentNames(), cobra.ShellCompDirectiveNoFileComp),
		RunE: func(_ *cobra.Command, names []string) error {
			dir, err := userShims()
			if err != nil {
				return err
			}
			cfg, err := loadValidConfig(nil) // with a bad one, no wrapped command would start
			if err != nil {
				return err
			}
			if names, err = namesToWrap(dir, names); err != nil {
				return err
			}
			before, _ := dir.Names() // Add reports the error
			if err := dir.Add(names); err != nil {
				return fmt.Errorf("make the shims in %s: %w", dir, err)
			}
			report, err := dir.Check()
			if err != nil {
				return err
			}
			return withOutput(func(out output) error {
				out.Line(terminal.Bold.Of("Wrapped, by shims in " + shorten(string(dir)) + ":"))
				printWrapped(out.Printer, "  ", report)
				adviseOnFlags(out.Printer, cfg)
				adviseOnShims(out.Printer, report)
				if report.OnPath && len(report.Commands) > len(before) {
					paragraph(out.Printer, forgetLocations)
				}
				adviseOnRecording(out.Printer, g, cfg)
				return out.Err()
			})
		},
	}
}

// userShims returns the user's directory of shims. Under `sudo tattle` it first becomes the calling
// user, whose shell would never find root's shims. In a root shell, the shims are root's.
func userShims() (shim.Dir, error) {
	if launcher.ParentIsSudo() {
		launcher.RestoreEnvironment()
		if err := launcher.DropSudo(); err != nil {
			return "", err
		}
	}
	return shim.UserDir()
}

// forgetLocations is for after a change of the shims: Bash and zsh remember where they found a command.
const forgetLocations = "In a Bash or zsh that is already open, run `hash -r`."

func checkCommandNames(_ *cobra.Command, names []string) error {
	for _, name := range names {
		if err := shim.CheckName(name); err != nil {
			return err
		}
	}
	return nil
}

// namesToWrap checks that each name is a program on PATH. Without names, it returns the known
// agents that are.
func namesToWrap(dir shim.Dir, names []string) ([]string, error) {
	isMissing := func(name string) bool {
		_, err := shim.Program(dir.Path(name))
		return err != nil
	}
	if i := slices.IndexFunc(names, isMissing); i >= 0 {
		if aliases := shim.Aliases(names[i]); len(aliases) > 0 {
			return nil, fmt.Errorf("%s is not on PATH: put its directory there, in place of the alias at %s:%d", names[i], shorten(aliases[0].File), aliases[0].Line)
		}
		return nil, fmt.Errorf("%s is not on PATH, so nothing was wrapped", names[i])
	}
	if len(names) > 0 {
		return names, nil
	}
	wrapped, err := dir.Names()
	if names = slices.DeleteFunc(catalog.AgentNames(), isMissing); err == nil && len(names)+len(wrapped) == 0 {
		err = fmt.Errorf("no known agent is on PATH (%s): name a command, as in `tattle wrap my-agent`", strings.Join(catalog.AgentNames(), ", "))
	}
	return names, err
}
