//go:build linux

package launcher

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
	"tattle/internal/run/jobcontrol"
	"tattle/internal/run/protocol"
	"tattle/internal/run/refusalhook"
	"tattle/internal/sandbox"
	"tattle/internal/sandbox/builtin"
	"tattle/internal/sys/execgate"
	"tattle/internal/sys/inherited"
	"tattle/internal/sys/signals"
)

// A command is a process that is held before its exec, with the program that it will
// run.
type command struct {
	held    *execgate.Held
	launch  execgate.ExecSpec
	sandbox *sandbox.Sandbox   // nil unless a policy is enforced
	hooks   *refusalhook.Hooks // nil unless an agent is hooked
}

// Start starts recording a command, which does not run until Execute. A command that
// cannot be found gives a *CommandError.
func Start(argv []string, o Options) (*Run, error) {
	// Most of what the start allocates stays in use, so collecting it often would free little.
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	// A signal that the command will ignore must not end the launcher.
	for sig := range inherited.AtStart.Ignored.All() {
		if signals.Fatal(sig) {
			signal.Notify(make(chan os.Signal, 1), sig)
		}
	}
	workspace, err := unix.Getwd()
	if err != nil {
		return nil, fmt.Errorf("find the working directory: %w", err)
	}
	files := inheritedFiles()
	descriptors := Descriptors(files)
	if _, err := findProgram(o.Program, argv); err != nil { // before sudo asks for a password
		return nil, err
	}
	conn, err := connect(&o)
	if err != nil {
		return nil, err
	}
	undo := prepareUndo(&o)
	box, err := newSandbox(&o, argv, workspace)
	if err != nil {
		conn.close()
		return nil, err
	}
	c, err := startHeld(o.Program, argv, files, box)
	if err != nil {
		box.Close()
		conn.close()
		return nil, err
	}
	c.installHooks(&o, workspace)
	req := protocol.Request{PID: c.held.PID(), Argv: argv, Workspace: workspace, Env: c.launch.Env, Enforce: o.Enforce, Undo: undo}
	req.PasswordlessSudo, req.Descriptors = conn.bySudo && afterSudo(&o), descriptors
	req.Description = o.describe(workspace, undo.Dir != "")
	var hidden []string
	if o.Enforce {
		req.Description.Policy = &box.Options.Policy // as it was stated, before the sandbox followed its links
		mounted, reserved, links := box.Protected()
		hidden, req.Protected, req.Reserved = box.Hidden(), escaped(slices.Concat(mounted, links)), escaped(reserved)
	}
	req.Hidden, req.ContainerSocket = escaped(hidden), checkContainerSocket(conn, &o, hidden)
	r, err := begin(conn, &o, req, c)
	if err == nil && o.Enforce {
		if err = r.startBroker(box); err != nil {
			conn.close()
		}
	}
	if err != nil {
		c.held.Abort()
		c.hooks.Close()
		box.Close()
		return nil, err
	}
	if r.started.SudoCache {
		clearSudoCache()
	}
	if o.Enforce {
		r.watchChanges(box, &o)
		r.budget, c.launch.Steps = o.Config.Policy.Budget, []execgate.Step{box.DropPrivileges()}
	}
	for _, step := range r.started.Steps {
		c.launch.Steps = append(c.launch.Steps, execgate.Step(step))
	}
	// The agent has the launcher's uid, and must not be able to trace it or take its
	// socket to the recorder.
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
	// A closed standard error must not end the run or change its exit status.
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE)
	return r, nil
}

func startHeld(program string, argv []string, files []*os.File, box *sandbox.Sandbox) (*command, error) {
	path, err := findProgram(program, argv) // again, now with the privileges that the command will have
	if err != nil {
		return nil, err
	}
	start := execgate.Start
	if box != nil {
		start = box.Start
	}
	held, err := start(func(cmd *exec.Cmd) {
		cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = os.Stdin, os.Stdout, os.Stderr, files
	})
	if err != nil {
		return nil, err
	}
	launch := execSpec(path, argv)
	if box != nil {
		launch.Env = builtin.AgentEnv(launch.Env)
	}
	return &command{held: held, launch: launch, sandbox: box}, nil
}

func execSpec(path string, argv []string) execgate.ExecSpec {
	return execgate.ExecSpec{Path: path, Argv: argv, Env: commandEnv(path), State: inherited.AtStart, Script: isText(path)}
}

// Exec replaces this process with the command, as it would start alone, and starts no run. It may
// follow a Start that failed. program is as in Options. Exec returns only if it fails.
func Exec(program string, argv []string) error {
	if err := DropSudo(); err != nil {
		return err
	}
	path, err := findProgram(program, argv)
	if err != nil {
		return err
	}
	for i, f := range inheritedFiles() {
		if f != nil {
			_, _ = unix.FcntlInt(uintptr(3+i), unix.F_SETFD, 0) // it is open
		}
	}
	runtime.LockOSThread() // the signal mask is the thread's
	return execError(path, execSpec(path, argv).Exec())
}

// ErrNotStarted is wrapped by an error of Execute that came before the command's exec.
var ErrNotStarted = errors.New("the command did not start")

// Execute runs the command to its end and returns how it ended. Meanwhile the
// launcher forwards signals to it and stops when it stops, and nothing else may use the
// terminal. If the exec fails, the error is a *CommandError.
func (r *Run) Execute() (unix.WaitStatus, error) {
	c := r.command
	j := jobcontrol.Adopt(c.held.Cmd.Process)
	r.watchBudget()
	r.tellRefusals()
	released := make(chan error, 1)
	go func() {
		err := c.held.Release(c.launch)
		if err == nil {
			releaseDescriptors()
		}
		released <- err
	}()
	status, err := j.Wait()
	r.takeBack.deferSignals()
	if err != nil {
		return 0, err
	}
	exit, killedBy := event.ExitOf(status)
	slog.Debug("command exited", "status", *exit, "signal", killedBy)
	r.exit = exit
	err = <-released
	if failed, ok := errors.AsType[*os.PathError](err); ok && failed.Op == "exec" {
		err = execError(c.launch.Path, failed.Err)
	} else if err != nil && !status.Signaled() {
		err = fmt.Errorf("%w: %w", ErrNotStarted, err)
	}
	return status, err
}
