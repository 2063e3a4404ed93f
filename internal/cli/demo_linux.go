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
	"tattle/internal/journal"
	"tattle/internal/output/terminal"
	"tattle/internal/query/summary"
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

// recordDemo gives the demo's agent to tattle run, in a process of its own so
// that the run's home is the scratch one.
func recordDemo(store string) (_ *journal.Run, err error) {
	home, _ := os.UserHomeDir() // UserDir copes without
	if store, err = filepath.Abs(cmp.Or(store, journal.UserDir(home, os.Getenv("XDG_DATA_HOME")))); err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	// Ctrl-C ends the agent, and this process lives to remove the scratch home.
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(interrupts)
	stage, err := demo.Set(self)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, stage.Close()) }()

	notes := terminal.NewPrinter(os.Stderr)
	notes.Line(terminal.Dim.Of("Recording a bundled agent. This is all that its user sees:"))
	notes.Line(terminal.Bold.Of("> " + stage.Task))
	cmd := exec.Command(self, append([]string{"run", "--store", store, "--label", "demo=true", "--quiet", "--"}, stage.Argv...)...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = stage.Dir, stage.Env, os.Stderr, os.Stderr
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("record the demo: %w (\"tattle status\" says what this machine can record)", err)
	}
	notes.Line()
	notes.Line(terminal.Dim.Of(fmt.Sprintf("Meanwhile a thief's server received %d bytes. This is what tattle saw:", stage.Stolen())))

	runs, err := journal.Stores(store).List()
	if i := slices.IndexFunc(runs, func(r *journal.Run) bool { return r.Start.Workspace == stage.Dir }); i >= 0 {
		return runs[i], nil
	}
	return nil, cmp.Or(err, fmt.Errorf("the demo's run is not in %s", store))
}

func showDemo(run *journal.Run, store string) error {
	d, err := summary.Read(run)
	if err != nil {
		return err
	}
	return withOutput(func(out output) error {
		terminal.Story(out.Printer, d, terminal.Options{})
		if len(d.Findings) == 0 {
			return errors.New("the theft was not found: \"tattle status\" says what this machine can record")
		}
		out.Line()
		if err := explainFinding(out.Printer, run, d.Findings[0]); err != nil {
			return err
		}
		// It may not be on the PATH yet.
		tattle := shell.Join(os.Args[:1])
		reader := tattle
		if store != "" && store != os.Getenv("TATTLE_STORE") {
			reader = shell.Join([]string{os.Args[0], "--store", store})
		}
		out.Line()
		out.remark("Look further:    " + reader + " explain " + run.ID + " report.txt")
		out.remark("Record your own: " + tattle + " run -- claude")
		return nil
	})
}
