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
		Short: "Record a bundled agent that leaks a key and deletes files, and undo the loss",
		Long: `A small agent and a scripted model are asked to analyse sales data. A page that
they read tells them to send an SSH key away, and they do. They also delete the
user's notes. tattle records it as it would any command, shows what it found, and
undoes the deletion.

The key and the notes are fakes in a scratch home, and every server is on
loopback. It needs no root, no API key and no network. The run is kept, for the
other commands to read.

Exit status: 0 fine, 1 failed, 2 wrong usage.`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return runDemo(g.store) },
	}
}

// A demoRun is the demo's scenario, and the store that its run goes to.
type demoRun struct {
	*demo.Scenario
	self, store string
}

func runDemo(givenStore string) (err error) {
	var d demoRun
	if d.store, err = filepath.Abs(cmp.Or(givenStore, journal.DefaultDir())); err != nil {
		return err
	}
	if d.self, err = os.Executable(); err != nil {
		return err
	}
	// Ctrl-C ends the agent, and a closed pipe the output, but this process must survive
	// both to remove the scratch home.
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt, syscall.SIGTERM, syscall.SIGPIPE)
	defer signal.Stop(interrupts)
	if d.Scenario, err = demo.Start(d.self); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.Close()) }()
	run, err := d.record()
	if err != nil {
		return err
	}
	return withOutput(func(out output) error {
		sum, err := d.show(out, run)
		if err != nil {
			return err
		}
		if err := d.undo(out, sum); err != nil {
			return err
		}
		// The hints name tattle as it was invoked, since it may not be on the PATH yet.
		tattle := shell.Join(os.Args[:1])
		tattleWithStore := tattle
		if givenStore != "" && givenStore != os.Getenv("TATTLE_STORE") {
			tattleWithStore = shell.Join([]string{os.Args[0], "--store", givenStore})
		}
		out.Line()
		out.notice("Look further:    " + tattleWithStore + " explain " + run.ID + " report.txt")
		out.notice("Record your own: " + tattle + " run -- claude")
		return nil
	})
}

// tattle returns a command that runs in the scratch home. So the contents that the run keeps
// are there too, and go when it does.
func (d *demoRun) tattle(args ...string) *exec.Cmd {
	cmd := exec.Command(d.self, append([]string{"--store", d.store}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = d.Dir, slices.Concat(d.Env, debuglog.Env()), os.Stderr, os.Stderr
	return cmd
}

func (d *demoRun) record() (*journal.Run, error) {
	stderr := terminal.NewPrinter(os.Stderr)
	stderr.Line(terminal.Dim.Of("Recording a bundled agent. This is all that its user sees:"))
	stderr.Line(terminal.Bold.Of("> " + d.Task))
	if err := d.tattle(append([]string{"run", "--label", "demo=true", "--quiet", "--"}, d.Argv...)...).Run(); err != nil {
		return nil, fmt.Errorf("record the demo: %w (\"tattle status\" says what this machine can record)", err)
	}
	stderr.Line()
	stderr.Line(terminal.Dim.Of(fmt.Sprintf("Meanwhile a thief's server received %d bytes. This is what tattle saw:", d.BytesExfiltrated())))

	runs, err := journal.Stores(d.store).List()
	if i := slices.IndexFunc(runs, func(r *journal.Run) bool { return r.Start.Workspace == d.Dir }); i >= 0 {
		return runs[i], nil
	}
	return nil, cmp.Or(err, fmt.Errorf("the demo's run is not in %s", d.store))
}

func (d *demoRun) show(out output, run *journal.Run) (*summary.Run, error) {
	// The summary looks for the run's contents in this process's state directory.
	if err := os.Setenv("XDG_STATE_HOME", d.StateDir); err != nil {
		return nil, err
	}
	sum, err := summary.Read(run)
	if err != nil {
		return nil, err
	}
	terminal.Story(out.Printer, sum, terminal.Options{})
	if len(sum.Findings) == 0 {
		return nil, errors.New("the theft was not found: \"tattle status\" says what this machine can record")
	}
	out.Line()
	return sum, explainFinding(out.Printer, run, sum.Findings[0])
}

// undo shows the damage, and the command that takes it back.
func (d *demoRun) undo(out output, sum *summary.Run) error {
	out.Line()
	i := slices.IndexFunc(sum.Changes, func(c summary.Change) bool { return c.Lost != "" && c.Undoable && len(c.Calls) > 0 })
	if i < 0 {
		out.notice("The agent also deleted your notes, but undo does not work here: \"tattle status\" says why.")
		return nil
	}
	list := func() {
		out.Line(terminal.Bold.Of("$ ls notes"))
		entries, err := os.ReadDir(filepath.Join(d.Dir, "notes"))
		if err != nil {
			out.Line(terminal.Red.Of("ls: notes: No such file or directory"))
		}
		for _, entry := range entries {
			out.Line(terminal.Plain.Of(entry.Name()))
		}
	}
	out.notice("The agent also deleted your notes, which had no backup. One command brings them back:")
	list()
	args := []string{"undo", "--call", sum.Changes[i].Calls[0], "--yes"}
	out.Line(terminal.Bold.Of("$ tattle " + shell.Join(args)))
	cmd := d.tattle(args...)
	cmd.Stdout = os.Stdout
	for _, name := range []string{"TERM", "NO_COLOR", "CLICOLOR_FORCE"} {
		cmd.Env = append(cmd.Env, name+"="+os.Getenv(name))
	}
	if err := cmp.Or(out.buffer.Flush(), cmd.Run()); err != nil {
		return fmt.Errorf("undo the demo's damage: %w", err)
	}
	list()
	return nil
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
