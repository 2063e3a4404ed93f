package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tattle/internal/config"
	"tattle/internal/output/terminal"
	"tattle/internal/run/join"
	"tattle/internal/run/launcher"
	"tattle/internal/run/protocol"
	"tattle/internal/run/shim"
	"tattle/internal/sys/shell"
)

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
		warn("Not recorded, as PATH has the program before its shim: %s. The line that puts the shims first must come after all others that change PATH. Run this, and open a new terminal:", strings.Join(shadowed, ", "))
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

// showDefaults returns what describeDefaults gave, as a user would type it.
func showDefaults(defaults []string) string {
	var flags []string
	for _, d := range defaults {
		flag, value, _ := strings.Cut(d, "=")
		flags = append(flags, setting{flag, value}.String())
	}
	return strings.Join(flags, " ")
}

// adviseOnFlags says which flags wrapped commands get, or how to give them some.
func adviseOnFlags(p *terminal.Printer, cfg *config.Config) {
	if defaults, _ := cfg.RunDefaults(); len(defaults) > 0 { // it fails only with --config
		paragraph(p, "They get "+showDefaults(describeDefaults(defaults...))+", from "+shorten(config.Dir())+".")
		return
	}
	paragraph(p, "Their flags go in "+shorten(filepath.Join(config.Dir(), "config.yaml"))+". To leave out the summary:")
	p.Line(terminal.Bold.Of("  run: {quiet: true}"))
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
	case join.Find() != nil: // its tracer may be all that fails the check
	case sensor == "":
		paragraph(p, "Nothing can be recorded on this machine. `tattle status` says why.")
	case os.Geteuid() == 0:
		paragraph(p, "eBPF is not available here, and `tattle status` says why. tattle records with ptrace, so "+lost)
	default:
		paragraph(p, "Without root, tattle records with ptrace, so "+lost+" To avoid that, run once:")
		p.Line(terminal.Bold.Of("  sudo tattle setup"))
	}
}
