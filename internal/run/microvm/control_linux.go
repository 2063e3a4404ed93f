package microvm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/config"
	"tattle/internal/run/launcher"
	"tattle/internal/run/microvm/channel"
)

// stopGrace is how long a guest that was told to stop has to hand over its changes.
const stopGrace = 2 * time.Minute

// passed lists the signals that are meant for the command.
var passed = []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM}

// standIn passes on signals and keeps the time limit, until ctx ends.
func (r *Run) standIn(ctx context.Context) {
	signals := make(chan os.Signal, 16)
	for _, sig := range append([]os.Signal{unix.SIGWINCH, unix.SIGCONT, unix.SIGPIPE}, passed...) {
		if !signal.Ignored(sig) { // as under nohup
			signal.Notify(signals, sig)
		}
	}
	defer signal.Stop(signals)
	var expired <-chan time.Time
	limit := time.Duration(r.options.Config.VM.Timeout)
	if limit > 0 {
		expired = time.After(limit)
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-expired:
			r.stop(fmt.Sprintf("vm.timeout is %v", limit))
		case sig := <-signals:
			r.pass(sig.(unix.Signal))
		}
	}
}

func (r *Run) pass(sig unix.Signal) {
	began := r.scribe.run() != nil
	switch {
	case sig == unix.SIGPIPE: // the write fails too
	case began && sig == unix.SIGCONT:
		r.terminal.take()
		r.session.tell(channel.Signal, int(sig))
		fallthrough
	case began && sig == unix.SIGWINCH:
		r.session.tell(channel.Resize, r.terminal.size())
	case began:
		r.session.tell(channel.Signal, int(sig))
	case sig != unix.SIGCONT && sig != unix.SIGWINCH:
		r.signal = int(sig)
		r.session.abort(errors.New("interrupted"))
	}
}

// follow does what must wait for the run to begin.
func (r *Run) follow(ctx context.Context) {
	select {
	case <-r.scribe.begun:
	case <-ctx.Done():
	}
	run := r.scribe.run()
	if run == nil {
		return
	}
	for _, f := range r.attached {
		_, name, _ := strings.Cut(filepath.Base(f.Name()), "-")
		if err := os.Rename(f.Name(), filepath.Join(run.Dir, name)); err != nil {
			r.session.abort(err)
		}
	}
	if r.machine.fellBack() {
		r.options.Notice(emulated + "KVM does not work here")
	}
	r.options.Begun(run)
	r.terminal.take()
	r.session.tell(channel.Resize, r.terminal.size())
	// Nothing can interrupt a read of standard input, so nothing waits for this.
	go r.session.feed(r.terminal, ctx.Done())
	if budget := r.options.Config.Policy.Budget; r.options.Enforce && budget != (config.Budget{}) {
		if reason := launcher.AwaitSpent(ctx, run, budget); reason != "" {
			r.stop(reason)
		}
	}
}

// stop ends the command, and the guest too if it does not then finish by itself.
func (r *Run) stop(reason string) {
	if r.scribe.run() == nil {
		r.session.abort(errors.New("the command had not begun, and " + reason))
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ended = reason
	r.session.tell(channel.Stop, 0)
	time.AfterFunc(stopGrace, func() { r.session.abort(errors.New("the guest would not stop")) })
}

// suspend stops this process along with the command, for the shell to take over.
// Without a terminal there is no shell, and a guest must not stop its own watchdog.
func (r *Run) suspend() {
	if r.terminal.Raw {
		r.terminal.release()
		_ = unix.Kill(0, unix.SIGTSTP) // the group is this process's own
		// With no shell above it the group does not stop, and nothing else would continue the command.
		time.AfterFunc(time.Second, func() { _ = unix.Kill(os.Getpid(), unix.SIGCONT) })
	}
}
