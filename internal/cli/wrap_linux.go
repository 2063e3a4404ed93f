package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tattle/internal/catalog"
	"tattle/internal/config"
	"tattle/internal/output/terminal"
	"tattle/internal/run/launcher"
	"tattle/internal/run/protocol"
	"tattle/internal/run/shim"
	"tattle/internal/sys/shell"
)

func init() { commands = append(commands, newWrapCommand, newUnwrapCommand, newShellInitCommand) }

func newWrapCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "wrap [NAME...]",
		Short: "Record an agent every time that it starts",
		Long: `Make a shim for each command NAME, or for each known agent on PATH. Once the
shims' directory is first on PATH, "claude" does what "tattle run -- claude"
does, also in scripts and editors. The flags come from the config's run section.

If tattle cannot record, the command starts anyway, after one line on standard
error. It is refused only if the config asks for enforcement or cannot be read.`,
		Example: `  tattle wrap
  tattle shell-init bash >> ~/.bashrc`,
		Args:              checkCommandNames,
		ValidArgsFunction: cobra.FixedCompletions(catalog.AgentNames(), cobra.ShellCompDirectiveNoFileComp),
		RunE: func(_ *cobra.Command, names []string) error {
			cfg, err := loadValidConfig(nil) // with a bad one, no wrapped command would start
			if err != nil {
				return err
			}
			dir, err := shim.UserDir()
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
		for _, alias := range shim.Aliases(names[i]) {
			return nil, fmt.Errorf("%s is not on PATH: put its directory there, in place of the alias at %s:%d", names[i], shorten(alias.File), alias.Line)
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

func shorten(path string) string { return currentRoots().Shorten(path) }

func paragraph(p *terminal.Printer, text string) {
	p.Line()
	p.Wrap(terminal.Plain.Of(""), terminal.Plain.Of(text))
}

// printWrapped prints a line for each wrapped command. The first starts with lead.
func printWrapped(p *terminal.Printer, lead string, report shim.Report) {
	width := 0
	for _, c := range report.Commands {
		width = max(width, len(c.Name))
	}
	for _, c := range report.Commands {
		program := terminal.Plain.Of(shorten(c.Program))
		if c.Program == "" {
			program = terminal.Yellow.Of("no such program is on PATH")
		}
		p.Line(terminal.Dim.Of(lead), terminal.Plain.Of(fmt.Sprintf("%-*s → ", width, c.Name)), program)
		lead = strings.Repeat(" ", len(lead))
	}
}

// adviseOnShims says what keeps the shims from being used, and what to do about it.
func adviseOnShims(p *terminal.Printer, report shim.Report) {
	warn := func(format string, args ...any) {
		p.Line()
		p.Wrap(terminal.Plain.Of(""), terminal.Yellow.Of(fmt.Sprintf(format, args...)))
	}
	if report.TattleMissing {
		warn("The shims record nothing, as %s is gone. Run `tattle wrap` again.", shorten(report.Tattle))
	}
	var shadowed []string
	for _, c := range report.Commands {
		for _, alias := range c.Aliases {
			warn("The alias %s at %s:%d bypasses the shim of %s. Remove it, or have it call plain `%[4]s`.", alias.Name, shorten(alias.File), alias.Line, c.Name)
		}
		if c.ShadowedBy != "" {
			shadowed = append(shadowed, shorten(c.ShadowedBy))
		}
	}

	userShell := filepath.Base(os.Getenv("SHELL"))
	if !slices.Contains(shim.Shells, userShell) {
		userShell = "bash" // its line suits any POSIX shell
	}
	files := shim.StartupFiles(userShell)
	missing := slices.DeleteFunc(slices.Clone(files), report.Dir.IsIn)
	const forEditors = "Editors and scripts that do not start from a terminal get PATH from the login profile, at your next login."
	switch {
	case !report.OnPath && len(missing) == 0:
		warn("Nothing is recorded in this shell, as the shims are not on its PATH. Open a new terminal.")
	case !report.OnPath:
		warn("Nothing is recorded yet, as the shims are not on PATH. Run this, and open a new terminal:")
		printAppends(p, userShell, missing)
		paragraph(p, forEditors)
	case len(shadowed) > 0:
		warn("Not recorded, as PATH finds it before the shim: %s. The line that puts the shims first must come after all others that change PATH. Run this, and open a new terminal:", strings.Join(shadowed, ", "))
		printAppends(p, userShell, files)
	case slices.Contains(missing, files[len(files)-1]):
		paragraph(p, forEditors+" To record them too, run:")
		printAppends(p, userShell, files[len(files)-1:])
	}
}

// printAppends prints the commands that add shell-init's line to the files.
func printAppends(p *terminal.Printer, userShell string, files []string) {
	for _, file := range files {
		word := shell.Join([]string{file})
		if word == file {
			word = shorten(file)
		}
		p.Line(terminal.Bold.Of("  tattle shell-init " + userShell + " >> " + word))
	}
}

// adviseOnRecording says how wrapped commands will be recorded here, if that has a cost.
func adviseOnRecording(p *terminal.Printer, g *globals, cfg *config.Config) {
	store := os.Getenv(storeVariable)
	if g.store != store {
		paragraph(p, "Wrapped commands do not get --store. To choose their store, set "+storeVariable+".")
	}
	launcher.IgnoreSudo()
	lost := "sudo, debuggers and rootless containers do not work inside a wrapped command."
	if os.Geteuid() == 0 {
		lost = "debuggers do not work inside a wrapped command."
	}
	switch sensor := launcher.CheckStatus(store, version()).Sensor; {
	case cfg.Run.VM: // the guest's kernel records
	case cfg.Run.Sensor == protocol.Ptrace:
		paragraph(p, "The config chooses the ptrace sensor, so "+lost)
	case sensor == protocol.EBPF || cfg.Run.Sudo:
	case sensor == "":
		paragraph(p, "Nothing can be recorded on this machine. `tattle status` says why.")
	case os.Geteuid() == 0:
		paragraph(p, "eBPF is not available here, and `tattle status` says why. tattle records with ptrace, so "+lost)
	default:
		paragraph(p, "Without root, tattle records with ptrace, so "+lost+" To avoid that, run `sudo tattle setup` once.")
	}
}

func newUnwrapCommand(*globals) *cobra.Command {
	return &cobra.Command{
		Use:   "unwrap [NAME...]",
		Short: "Stop recording a wrapped agent",
		Long:  `Remove the shim of each command NAME, or all shims. The stored runs stay.`,
		Args:  checkCommandNames,
		RunE: func(_ *cobra.Command, names []string) error {
			dir, err := shim.UserDir()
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
			dir, err := shim.UserDir()
			if err == nil {
				_, err = fmt.Println(dir.InitLine(args[0]))
			}
			return err
		},
	}
}
