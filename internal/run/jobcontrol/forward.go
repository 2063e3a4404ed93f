//go:build linux

package jobcontrol

import (
	"log/slog"
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/sys/signals"
)

// MergeWindow is how close a signal to the launcher must be to the same signal to its
// group, to count as one with it. timeout, for one, signals its child and then the group.
// It is also the delay of a forwarded signal.
const MergeWindow = 50 * time.Millisecond

// forwardedSignals returns all signals but those that cannot be caught, those of job
// control that stopWithChild mirrors, those that the launcher's own work raises, and
// those that Go's runtime reserves.
func forwardedSignals() signals.Set {
	return ^signals.Of(
		unix.SIGKILL, unix.SIGSTOP,
		unix.SIGCONT, unix.SIGTTIN, unix.SIGTTOU,
		unix.SIGCHLD, unix.SIGPIPE, unix.SIGXCPU, unix.SIGXFSZ,
		unix.SIGURG, unix.SIGPROF, 32, 33, 34,
	)
}

// A forwarder sends a job the signals that reached the launcher but not the job.
type forwarder struct {
	job        *Job
	witness    *witness // nil if it could not be started
	caught     chan os.Signal
	quit, done chan struct{}

	// These belong to the goroutine of run, until done is closed.
	waiting  []arrival // oldest first
	toGroup  [signals.Max + 1]groupSignal
	received signals.Set
}

// An arrival is a signal that the launcher has caught.
type arrival struct {
	signal unix.Signal
	at     time.Time
	stops  int64 // Job.stops at that time
}

// A groupSignal is the latest time that the witness got a signal.
type groupSignal struct {
	at           time.Time
	fromTerminal bool
	handled      bool
}

func startForwarder(j *Job) *forwarder {
	f := &forwarder{job: j, caught: make(chan os.Signal, signals.Max), quit: make(chan struct{}), done: make(chan struct{})}
	var err error
	if f.witness, err = startWitness(forwardedSignals()); err != nil {
		slog.Debug("no witness, so signals to the process group are forwarded too", "error", err)
	}
	notify(f.caught, forwardedSignals())
	go f.run()
	return f
}

func notify(c chan<- os.Signal, set signals.Set) {
	for sig := range set.All() {
		signal.Notify(c, sig)
	}
}

func (f *forwarder) run() {
	defer close(f.done)
	for {
		var due <-chan time.Time
		if len(f.waiting) > 0 {
			due = time.After(time.Until(f.waiting[0].at.Add(MergeWindow)))
		}
		select {
		case sig := <-f.caught:
			a := arrival{sig.(unix.Signal), time.Now(), f.job.stops.Load()}
			if f.received |= signals.Of(a.signal); !f.handleAsGroupSignal(a) {
				f.waiting = append(f.waiting, a)
			}
		case <-due:
			a := f.waiting[0]
			f.waiting = f.waiting[1:]
			// A SIGTSTP from before the job's last stop would stop it again after fg.
			if stale := a.signal == unix.SIGTSTP && a.stops != f.job.stops.Load(); !f.handleAsGroupSignal(a) && !stale {
				_ = f.job.process.Signal(a.signal) // it may have exited
			}
		case <-f.quit:
			return
		}
	}
}

// handleAsGroupSignal reports whether a was also sent to the process group. The job then
// has it already, unless it has left the group: in that case it is sent on, once.
func (f *forwarder) handleAsGroupSignal(a arrival) bool {
	f.readWitness()
	g := &f.toGroup[a.signal]
	if g.at.Before(a.at.Add(-MergeWindow)) {
		return false
	}
	// Any sender but the terminal may have signalled the launcher's pid as well.
	if !g.handled && f.job.leftGroup() && !f.job.signalOwnGroup(a.signal) && !g.fromTerminal {
		_ = f.job.process.Signal(a.signal) // it may have exited
	}
	g.handled = true
	return true
}

func (f *forwarder) readWitness() {
	const siKernel = 0x80
	for _, info := range f.witness.read() {
		if sig := unix.Signal(info.Signo); sig >= 1 && sig <= signals.Max {
			f.toGroup[sig] = groupSignal{at: time.Now(), fromTerminal: info.Code == siKernel}
			f.received |= signals.Of(sig)
		}
	}
}

// stop ends the forwarding. From then on, the signals that have come so far go to repeats.
func (f *forwarder) stop(repeats chan<- os.Signal) {
	close(f.quit)
	<-f.done
	f.readWitness() // the job can die of a signal before the launcher has handled its own copy
	f.witness.kill()
	notify(repeats, f.received)
	signal.Stop(f.caught)
}
