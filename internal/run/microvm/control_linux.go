package microvm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/config"
	"tattle/internal/run/jobcontrol"
	"tattle/internal/run/launcher"
	"tattle/internal/run/microvm/channel"
)

// stopGrace is how long a guest that was told to stop has to send its changes.
const stopGrace = 2 * time.Minute

// forwardedSignals lists the signals that the host forwards to the command.
var forwardedSignals = []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM}

// forwardSignals forwards signals to the command and enforces vm.timeout, until ctx ends.
func (r *Run) forwardSignals(ctx context.Context) {
	signals := make(chan os.Signal, 16)
	for _, sig := range append([]os.Signal{unix.SIGWINCH, unix.SIGCONT, unix.SIGPIPE}, forwardedSignals...) {
		if !signal.Ignored(sig) { // as under nohup
			signal.Notify(signals, sig)
		}
	}
	defer signal.Stop(signals)
	lastSeen := map[unix.Signal]time.Time{}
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
			number := sig.(unix.Signal)
			// timeout signals this process and then its group, which must count once.
			if slices.Contains(forwardedSignals, sig) && time.Since(lastSeen[number]) < jobcontrol.MergeWindow {
				continue
			}
			lastSeen[number] = time.Now()
			r.forwardSignal(number)
		}
	}
}

// forwardSignal handles one signal. Before the command has started, a terminating signal
// aborts the boot.
func (r *Run) forwardSignal(sig unix.Signal) {
	started := r.journal.run() != nil
	switch {
	case sig == unix.SIGPIPE: // the write that caused it returns an error, which is handled there
	case started && sig == unix.SIGCONT:
		r.terminal.makeRaw()
		r.session.sendAsync(channel.Signal, int(sig))
		fallthrough
	case started && sig == unix.SIGWINCH:
		r.session.sendAsync(channel.Resize, r.terminal.size())
	case started:
		r.session.sendAsync(channel.Signal, int(sig))
	case sig != unix.SIGCONT && sig != unix.SIGWINCH:
		r.earlySignal = int(sig)
		r.session.abort(errors.New("interrupted"))
	}
}

// afterStart waits until the run is in the store. It then moves the raw files into the run's
// directory, connects the terminal and standard input, and enforces the budget.
func (r *Run) afterStart(ctx context.Context) {
	select {
	case <-r.journal.started:
	case <-ctx.Done():
	}
	run := r.journal.run()
	if run == nil {
		return
	}
	for _, f := range r.rawFiles {
		if err := os.Rename(f.Name(), filepath.Join(run.Dir, rawFileName(f))); err != nil {
			r.session.abort(err)
		}
	}
	if r.machine.fellBackToTCG() {
		r.options.Notice(emulationNotice + "KVM does not work here")
	}
	r.options.OnStart(run)
	r.terminal.makeRaw()
	r.session.sendAsync(channel.Resize, r.terminal.size())
	// A read of standard input cannot be interrupted, so Execute does not wait for this goroutine.
	go r.session.forwardStdin(r.terminal, ctx.Done())
	if budget := r.options.Config.Policy.Budget; r.options.Enforce && budget != (config.Budget{}) {
		if reason := launcher.WaitForBudgetLimit(ctx, run, budget); reason != "" {
			r.stop(reason)
		}
	}
}

// stop ends the command, and the guest too if it does not then finish by itself.
func (r *Run) stop(reason string) {
	if r.journal.run() == nil {
		r.session.abort(errors.New("the command had not begun, and " + reason))
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stopReason = reason
	r.session.sendAsync(channel.Stop, 0)
	time.AfterFunc(stopGrace, func() { r.session.abort(errors.New("the guest would not stop")) })
}

// suspend stops this process when the command is suspended, so that the user's shell takes
// over. Without a terminal it does nothing: no shell would resume this process, and a guest
// must not be able to stop the process that enforces its time limit.
func (r *Run) suspend() {
	if r.terminal.Raw {
		r.terminal.restore()
		_ = unix.Kill(0, unix.SIGTSTP) // the group is this process's own
		// An orphaned process group ignores SIGTSTP, and then nothing else would resume the command.
		time.AfterFunc(time.Second, func() { _ = unix.Kill(os.Getpid(), unix.SIGCONT) })
	}
}
