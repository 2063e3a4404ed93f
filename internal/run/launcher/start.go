//go:build linux

package launcher

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
	"tattle/internal/run/jobcontrol"
	"tattle/internal/run/protocol"
	"tattle/internal/sandbox"
	"tattle/internal/sys/execgate"
)

// A command is a process that is held at the gate, and what it is to become.
type command struct {
	held   *execgate.Held
	launch execgate.Launch
	guard  *sandbox.Guard // nil unless a policy is enforced
}

// Start begins to record a command, which does not run until Execute. A command
// that cannot be found gives a *CommandError.
func Start(argv []string, o Options) (*Run, error) {
	workspace, err := unix.Getwd()
	if err != nil {
		return nil, fmt.Errorf("find the working directory: %w", err)
	}
	files := inherited()
	if _, err := find(argv[0]); err != nil { // before any password is asked for
		return nil, err
	}
	l, err := connect(&o)
	if err != nil {
		return nil, err
	}
	g, err := newGuard(&o, argv, workspace)
	if err != nil {
		l.close()
		return nil, err
	}
	c, err := hold(argv, files, g)
	if err != nil {
		g.Close()
		l.close()
		return nil, err
	}
	if o.Tap == protocol.Auto && needsProxy(c.launch.Path) {
		o.Tap = protocol.Proxy
	}
	req := protocol.Request{PID: c.held.PID(), Argv: argv, Workspace: workspace, Env: c.launch.Env, Enforce: o.Enforce}
	if o.Enforce {
		for _, path := range g.Hidden() {
			req.Hidden = append(req.Hidden, event.Escape(path))
		}
	}
	r, err := begin(l, &o, req, c)
	if err != nil {
		c.held.Abort()
		g.Close()
		return nil, err
	}
	if o.Enforce {
		r.budget, c.launch.Steps = o.Config.Policy.Budget, []execgate.Step{g.Step()}
	}
	for _, step := range r.started.Steps {
		c.launch.Steps = append(c.launch.Steps, execgate.Step(step))
	}
	// The agent has our uid, and must not be able to borrow our line to the recorder.
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
	// A reader of our messages that has gone must not end the run, or change its status.
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE)
	return r, nil
}

func hold(argv []string, files []*os.File, g *sandbox.Guard) (*command, error) {
	path, err := find(argv[0]) // with the rights that the command will have
	if err != nil {
		return nil, err
	}
	start := execgate.Start
	if g != nil {
		start = g.Start
	}
	held, err := start(func(cmd *exec.Cmd) {
		cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = os.Stdin, os.Stdout, os.Stderr, files
	})
	if err != nil {
		return nil, err
	}
	for _, f := range files {
		f.Close()
	}
	return &command{held, execgate.Launch{Path: path, Argv: argv, Env: os.Environ(), Script: isText(path)}, g}, nil
}

// Execute runs the command to its end and returns its exit status. Meanwhile this
// process stands in for it, and nothing else may use the terminal. A command that
// the kernel refuses gives a *CommandError.
func (r *Run) Execute() (int, error) {
	c := r.command
	j := jobcontrol.Adopt(c.held.Cmd.Process)
	r.keepBudget()
	refusal := make(chan error, 1)
	go func() { refusal <- c.held.Release(c.launch) }()
	status, err := j.Wait()
	if err != nil {
		return 0, err
	}
	r.exit = &status
	err = <-refusal
	if failed, ok := errors.AsType[*os.PathError](err); ok && failed.Op == "exec" {
		refused := execError(c.launch.Path, failed.Err)
		status, err = refused.Status, refused
	}
	return status, err
}
