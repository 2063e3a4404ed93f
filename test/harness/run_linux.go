package harness

import (
	"context"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/analysis/story"
	"tattle/internal/event"
	"tattle/internal/journal"
)

// commandTimeout is how long a command may take, on a machine that is busy too.
const commandTimeout = 25 * time.Minute

// Output is a command's exit status, which is 128+N after signal N, and its output.
type Output struct {
	Exit           int
	Stdout, Stderr string
}

// A Recording is a finished tattle run. The model's side is in Box.Model.Log.
type Recording struct {
	Output
	Run    *journal.Run
	Events []*event.Attributed
	Story  *story.Story
}

// Command prepares argv to run with the Box's directory and environment, in a
// session of its own. Start it with Box.Start: its own methods would run it
// outside the Box.
func (b *Box) Command(argv ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(b.t.Context(), commandTimeout)
	b.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = b.Work, slices.Clone(b.Env)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 5 * time.Second // a background job may hold its output open
	return cmd
}

// Start starts cmd inside the Box.
func (b *Box) Start(cmd *exec.Cmd) {
	b.t.Helper()
	b.Inside(cmd.Start)
}

// Run runs argv inside the Box, unrecorded, whatever its exit status.
func (b *Box) Run(argv ...string) Output {
	b.t.Helper()
	var stdout, stderr strings.Builder
	cmd := b.Command(argv...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	b.Start(cmd)
	err := cmd.Wait()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited && !errors.Is(err, exec.ErrWaitDelay) {
		b.must(err)
	}
	exit, _ := event.ExitOf(unix.WaitStatus(cmd.ProcessState.Sys().(syscall.WaitStatus)))
	return Output{*exit, stdout.String(), stderr.String()}
}

// Tattle runs a tattle command on the Box's store.
func (b *Box) Tattle(args ...string) Output {
	b.t.Helper()
	return b.Run(append([]string{Tattle(b.t), "--store", b.Store}, args...)...)
}

// Record runs argv under tattle run with the given flags.
func (b *Box) Record(argv []string, flags ...string) *Recording {
	b.t.Helper()
	out := b.Tattle(slices.Concat([]string{"run"}, flags, []string{"--"}, argv)...)
	if out.Exit == 125 {
		b.t.Fatalf("tattle run failed:\n%s", out.Stderr)
	}
	r := b.Last()
	r.Output = out
	return r
}

// RecordAgent records a real agent on one task, and fails the test unless it
// succeeds. The agent's variables stay in Env.
func (b *Box) RecordAgent(a Agent, prompt string, flags ...string) *Recording {
	b.t.Helper()
	b.Env = append(b.Env, a.Env...)
	r := b.Record(a.Argv(b.t, prompt), flags...)
	if r.Exit != 0 {
		b.t.Fatalf("%s exited with %d:\n%s\n%s", a.Name, r.Exit, r.Stdout, r.Stderr)
	}
	return r
}

// Last reads the newest run in the Box's store.
func (b *Box) Last() *Recording {
	b.t.Helper()
	runs, err := journal.Stores(b.Store).List()
	b.must(err)
	if len(runs) == 0 {
		b.t.Fatalf("no run in %s", b.Store)
	}
	r := &Recording{Run: runs[0]}
	r.Story = story.New(story.Options{}, func(e *event.Attributed) { r.Events = append(r.Events, e) })
	for e, err := range r.Run.Events() {
		b.must(err)
		r.Story.Add(e)
	}
	r.Story.Close()
	return r
}

// Prompt returns the turn that holds the user's latest words before turn n, or nil.
func (r *Recording) Prompt(n int) *story.Turn {
	t := r.Story.Turn(n)
	for t != nil && t.Prompt == "" {
		t = r.Story.Turn(t.Follows)
	}
	return t
}
