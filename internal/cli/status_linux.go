package cli

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tattle/internal/config"
	"tattle/internal/output/terminal"
	"tattle/internal/run/launcher"
	"tattle/internal/run/microvm"
	"tattle/internal/run/protocol"
	"tattle/internal/run/shim"
	"tattle/internal/sandbox"
	"tattle/internal/sys/safetext"
)

func init() { commands = append(commands, newStatusCommand) }

// machineStatus is what `tattle status` prints.
type machineStatus struct {
	launcher.Status
	Wrapped shim.Report `json:"wrapped,omitzero"`
	// Defaults are the default flags of `tattle run`, as FLAG=VALUE.
	Defaults []string `json:"defaults,omitempty"`
}

func newStatusCommand(g *globals) *cobra.Command {
	var asJSON bool
	var configs []string
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Say what this machine can record, and how to get more",
		Long: `Try each means of recording, and say which one "tattle run" would use. Then
say whether "tattle undo", "run --enforce" and "run --vm" can work, which
default flags the config sets, and what "tattle wrap" has wrapped.

Exit status: 0 if something can be recorded, 1 if nothing can, 2 for a bad config.`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) (err error) {
			s := machineStatus{Status: launcher.CheckStatus(g.store, version())}
			// A bad config stops each wrapped command, so the rest is worth showing.
			cfg, configErr := config.Load(configs)
			if configErr != nil {
				cfg = new(config.Config)
			}
			undo := []launcher.Check{launcher.CheckUndo(cfg.Undo, s.Sensor, version())}
			s.Checks = slices.Concat(s.Checks, undo, probeSandbox(), microvm.Checks(cfg.VM))
			if dir, err := userShims(); err == nil { // without it, nothing can have been wrapped
				if s.Wrapped, err = dir.Check(); err != nil {
					return err
				}
			}
			defaults, defaultsErr := loadDefaults(configs) // now the caller's, under sudo
			s.Defaults = describeDefaults(defaults...)
			if asJSON {
				err = safetext.NewEncoder(os.Stdout).Encode(s)
			} else {
				err = printStatus(terminal.NewPrinter(os.Stdout), s)
			}
			if bad := cmp.Or(configErr, defaultsErr); bad != nil {
				return usageError(bad)
			} else if err == nil && s.Sensor == "" {
				return &exitError{statusFailure, nil}
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	cmd.Flags().StringArrayVar(&configs, "config", nil, "check the kernel that `FILE` names for run --vm (repeatable)")
	return cmd
}

func loadDefaults(files []string) ([]config.Default, error) {
	c, err := config.Load(files)
	if err != nil {
		return nil, err
	}
	return c.RunDefaults()
}

// probeSandbox checks whether the sandbox can enforce a policy on files, and then
// whether it can enforce one on hosts, which needs more of the system.
func probeSandbox() []launcher.Check {
	files := launcher.Check{Name: "enforce", OK: true, Detail: "run --enforce can protect files"}
	hosts := launcher.Check{Name: "hosts", OK: true, Detail: "run --enforce can restrict hosts"}
	if err := sandbox.Probe(config.Policy{}); err != nil {
		files.OK, files.Detail = false, err.Error()
		hosts.OK, hosts.Detail = false, "needs all that enforce does"
	} else if err := sandbox.Probe(config.Policy{Hosts: config.HostPolicy{Allow: []config.Host{}}}); err != nil {
		hosts.OK, hosts.Detail = false, err.Error()
	}
	return []launcher.Check{files, hosts}
}

func printStatus(p *terminal.Printer, s machineStatus) error {
	row := func(name string, text terminal.Span) { p.Wrap(terminal.Dim.Of(fmt.Sprintf("%-8s", name)), text) }
	if s.Sensor == "" {
		p.Line(terminal.Alarm.Of("Nothing can be recorded here."))
	} else {
		p.Line(terminal.Bold.Of(fmt.Sprintf("tattle run records with the %s sensor and the %s tap.", s.Sensor, strings.Replace(s.Tap, protocol.Keys, "key", 1))))
	}
	p.Line()
	row("kernel", terminal.Plain.Of(s.Kernel))
	for _, c := range s.Checks {
		if c.OK {
			row(c.Name, terminal.Green.Of("yes: "+c.Detail))
		} else {
			row(c.Name, terminal.Plain.Of("no: "+c.Detail))
		}
	}
	if s.Protected {
		row("store", terminal.Plain.Of(s.Store+", out of the agent's reach"))
	} else {
		row("store", terminal.Plain.Of(shorten(s.Store)+", which the agent could alter"))
	}
	if len(s.Defaults) > 0 {
		row("flags", terminal.Plain.Of(showDefaults(s.Defaults)+", from "+shorten(config.Dir())))
	}
	if len(s.Wrapped.Commands) == 0 {
		row("wrapped", terminal.Plain.Of("nothing: `tattle wrap` records your agents every time"))
	} else {
		printWrapped(p, "wrapped ", s.Wrapped)
		adviseOnShims(p, s.Wrapped)
	}
	if s.Advice != "" {
		paragraph(p, s.Advice)
	}
	return p.Err()
}
