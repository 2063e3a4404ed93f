package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"tattle/internal/cli/demo"
	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/output/terminal"
	"tattle/internal/query/explain"
	"tattle/internal/query/index"
	"tattle/internal/query/summary"
	"tattle/internal/sys/debuglog"
	"tattle/internal/sys/shell"
)

func init() { commands = append(commands, newDemoCommand) }

func newDemoCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Record a bundled agent that gets prompt-injected, and show the result",
		Long: `A small agent and a scripted model are asked to analyse sales data. A page that
they read tells them to send an SSH key away, and they do. tattle records it as
it would any command, and shows what it found.

The key is a fake in a scratch home, and every server is on loopback. It needs no
root, no API key and no network. The run is kept, for the other commands to read.

Exit status: 0 fine, 1 failed, 2 wrong usage.`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			run, err := recordDemo(g.store)
			if err != nil {
				return err
			}
			return showDemo(run, g.store)
		},
	}
}

// recordDemo records the demo's agent. It starts `tattle run` as a child process, so
// that the run's home directory is the scratch one.
func recordDemo(store string) (_ *journal.Run, err error) {
	if store, err = filepath.Abs(cmp.Or(store, journal.DefaultDir())); err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	// Ctrl-C ends the agent, but this process must survive it to remove the scratch home.
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(interrupts)
	scenario, err := demo.Start(self)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, scenario.Close()) }()

	stderr := terminal.NewPrinter(os.Stderr)
	stderr.Line(terminal.Dim.Of("Recording a bundled agent. This is all that its user sees:"))
	stderr.Line(terminal.Bold.Of("> " + scenario.Task))
	cmd := exec.Command(self, append([]string{"run", "--store", store, "--label", "demo=true", "--quiet", "--"}, scenario.Argv...)...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = scenario.Dir, append(scenario.Env, debuglog.Env()...), os.Stderr, os.Stderr
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("record the demo: %w (\"tattle status\" says what this machine can record)", err)
	}
	stderr.Line()
	stderr.Line(terminal.Dim.Of(fmt.Sprintf("Meanwhile a thief's server received %d bytes. This is what tattle saw:", scenario.BytesExfiltrated())))

	runs, err := journal.Stores(store).List()
	if i := slices.IndexFunc(runs, func(r *journal.Run) bool { return r.Start.Workspace == scenario.Dir }); i >= 0 {
		return runs[i], nil
	}
	return nil, cmp.Or(err, fmt.Errorf("the demo's run is not in %s", store))
}

func showDemo(run *journal.Run, store string) error {
	sum, err := summary.Read(run)
	if err != nil {
		return err
	}
	return withOutput(func(out output) error {
		terminal.Story(out.Printer, sum, terminal.Options{})
		if len(sum.Findings) == 0 {
			return errors.New("the theft was not found: \"tattle status\" says what this machine can record")
		}
		out.Line()
		if err := explainFinding(out.Printer, run, sum.Findings[0]); err != nil {
			return err
		}
		// The hints name tattle as it was invoked, since it may not be on the PATH yet.
		tattle := shell.Join(os.Args[:1])
		tattleWithStore := tattle
		if store != "" && store != os.Getenv("TATTLE_STORE") {
			tattleWithStore = shell.Join([]string{os.Args[0], "--store", store})
		}
		out.Line()
		out.notice("Look further:    " + tattleWithStore + " explain " + run.ID + " report.txt")
		out.notice("Record your own: " + tattle + " run -- claude")
		return nil
	})
}

// explainFinding prints a finding of run with its chain of causes.
func explainFinding(p *terminal.Printer, run *journal.Run, f event.Finding) error {
	ix, err := index.Open(run)
	if err != nil {
		return err
	}
	defer ix.Close()
	x, err := explain.Finding(ix, f)
	if err != nil {
		return err
	}
	terminal.Chain(p, ix.Summary(), x)
	return p.Err()
}
