package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"tattle/internal/changes/contents"
	"tattle/internal/cli/demo"
	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/output/terminal"
	"tattle/internal/query/explain"
	"tattle/internal/query/index"
	"tattle/internal/query/summary"
	"tattle/internal/run/join"
	"tattle/internal/sys/debuglog"
	"tattle/internal/sys/shell"
)

func init() { commands = append(commands, newDemoCommand) }

func newDemoCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Record a bundled agent that leaks a key and deletes files, and undo the loss",
		Long: `A small agent and a scripted model are asked to analyse sales data. A page that
they read tells them to send an SSH key away, and they do. They also discard an
uncommitted edit and delete ~/Documents. tattle records it as it would any
command, shows what it found, and undoes the damage.

The key and the files are fakes in a scratch home, and every server is on
loopback. It needs no root, no API key and no network. The run, its contents and
the scratch home are kept, so that you can try the other commands on them.

Exit status: 0 fine, 1 failed, 2 wrong usage.`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return runDemo(g.store) },
	}
}

// A demoRun is the demo's scenario, and the places that its run goes to.
type demoRun struct {
	*demo.Scenario
	self, store string
	// command is tattle as the user would type it for this run. It may not be on the PATH yet.
	command []string
}

func runDemo(givenStore string) (err error) {
	if outer := join.Find(); outer != nil && !canNestIn(outer) {
		return errors.New("the demo needs a run of its own, and cannot start one inside this run: use a shell that is not recorded")
	}
	d := demoRun{command: []string{os.Args[0]}}
	if givenStore != "" && givenStore != os.Getenv("TATTLE_STORE") {
		d.command = append(d.command, "--store", givenStore)
	}
	if d.store, err = filepath.Abs(cmp.Or(givenStore, journal.DefaultDir())); err != nil {
		return err
	}
	if d.self, err = os.Executable(); err != nil {
		return err
	}
	// Ctrl-C ends the agent, and a closed pipe the output, but this process must survive
	// both to remove the scratch home of a demo that failed.
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt, syscall.SIGTERM, syscall.SIGPIPE)
	defer signal.Stop(interrupts)
	if d.Scenario, err = demo.Start(d.self); err != nil {
		return err
	}
	defer func() {
		if err = errors.Join(err, d.Close()); err != nil {
			err = errors.Join(err, os.RemoveAll(d.Home))
		}
	}()
	if err := d.shareContents(); err != nil {
		return err
	}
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
		out.Line()
		out.Line(terminal.Dim.Of("Scratch home:    " + d.Home + " (kept for redo)"))
		out.Line(terminal.Dim.Of("Look further:    " + shell.Join(slices.Concat(d.command, []string{"diff", run.ID}))))
		out.Line(terminal.Dim.Of("Record your own: " + shell.Join(os.Args[:1]) + " run -- claude"))
		return nil
	})
}

// shareContents makes the run keep its contents with those of the user's other runs. It gets
// the user's limits on them, because a run expires the others' contents when it ends.
func (d *demoRun) shareContents() error {
	cfg, err := config.Load(nil)
	if err != nil {
		return usageError(err)
	}
	cfg.Undo.Enabled = nil // the demo's files hold no secret of the user's
	limits, err := json.Marshal(map[string]any{"undo": cfg.Undo})
	if err != nil {
		return err
	}
	d.Env = append(d.Env, "XDG_STATE_HOME="+contents.StateHome())
	dir := filepath.Join(d.Home, ".config", "tattle")
	return errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, "config.yaml"), limits, 0o600))
}

// inWorkspace returns a command that runs in the scratch home's workspace.
func (d *demoRun) inWorkspace(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = d.Dir, slices.Concat(d.Env, debuglog.Env()), os.Stderr, os.Stderr
	return cmd
}

func (d *demoRun) tattle(args ...string) *exec.Cmd {
	return d.inWorkspace(d.self, append([]string{"--store", d.store}, args...)...)
}

func (d *demoRun) record() (*journal.Run, error) {
	stderr := terminal.NewPrinter(os.Stderr)
	stderr.Line(terminal.Dim.Of("Recording a bundled agent, in a scratch home. This is all that its user sees:"))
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
	sum, err := summary.Read(run)
	if err != nil {
		return nil, err
	}
	sum = sum.WithContents(run)
	out.Height = 32 // the chain and the undo follow, so the story gets one small screen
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
		out.notice("The agent also destroyed files, but undo does not work here: \"tattle status\" says why.")
		return nil
	}
	out.notice("The agent also discarded an edit and deleted ~/Documents. To restore both:")
	const look = "ls ~; cat plan.md"
	args := []string{"undo", sum.ID, "--call", sum.Changes[i].Calls[0], "--yes"}
	for _, step := range []struct {
		typed string
		cmd   *exec.Cmd
	}{
		{look, d.inWorkspace("/bin/sh", "-c", look)},
		{shell.Join(slices.Concat(d.command, args)), d.tattle(args...)},
		{look, d.inWorkspace("/bin/sh", "-c", look)},
	} {
		out.Line(terminal.Bold.Of("$ " + step.typed))
		step.cmd.Stdout = os.Stdout
		for _, name := range []string{"TERM", "NO_COLOR", "CLICOLOR_FORCE"} {
			step.cmd.Env = append(step.cmd.Env, name+"="+os.Getenv(name))
		}
		if err := cmp.Or(out.buffer.Flush(), step.cmd.Run()); err != nil {
			return fmt.Errorf("%s: %w", step.typed, err)
		}
	}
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
