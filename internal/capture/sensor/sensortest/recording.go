//go:build linux

package sensortest

import (
	"cmp"
	"context"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"tattle/internal/event"
	"tattle/internal/sys/execgate"
)

// timeout ends a wait in a test that has already failed.
const timeout = 2 * time.Minute

// A Recording is a command under a sensor.
type Recording struct {
	PID    int
	Stdin  io.WriteCloser
	Stdout io.Reader

	t          *testing.T
	cmd        *exec.Cmd
	stopSensor func() error // returns once the sensor has delivered its last batch

	mu   sync.Mutex
	seen event.Batch
}

// Start runs argv, whose first element is a path, in dir under a sensor. It also
// checks that the sensor keeps the contract of event.Source. The command and the
// sensor are stopped when the test ends.
func Start(t *testing.T, startSensor StartSensor, dir string, argv ...string) *Recording {
	t.Helper()
	stdout, childStdout, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer childStdout.Close()
	r := &Recording{t: t, Stdout: stdout}
	held, err := execgate.Start(func(cmd *exec.Cmd) {
		cmd.Dir, cmd.Stdout, cmd.Stderr = dir, childStdout, os.Stderr
		r.Stdin, _ = cmd.StdinPipe() // fails only when Stdin is set
	})
	if err != nil {
		t.Fatal(err)
	}
	r.PID, r.cmd = held.PID(), held.Cmd
	t.Cleanup(func() {
		_ = r.cmd.Process.Kill() // it may have ended already
		r.Wait()
		stdout.Close()
	})
	source, steps := startSensor(t, r.PID)
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- source.Run(ctx, r.add) }()
	r.stopSensor = sync.OnceValue(func() error {
		cancel()
		return <-ended
	})
	t.Cleanup(func() {
		_ = r.cmd.Process.Kill()
		r.Wait()
		if err := cmp.Or(r.stopSensor(), source.Close()); err != nil {
			t.Errorf("sensor: %v", err)
		}
	})
	if err := held.Release(execgate.ExecSpec{Path: argv[0], Argv: argv, Env: os.Environ(), Steps: steps}); err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *Recording) add(b event.Batch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range b.Events {
		if e.Time < r.seen.UpTo {
			r.t.Errorf("got an event %v older than the previous batch's UpTo: %s", r.seen.UpTo.Sub(e.Time), show(e))
		}
		escape(e)
	}
	r.seen.Events = append(r.seen.Events, b.Events...)
	r.seen.Chunks = append(r.seen.Chunks, b.Chunks...)
	r.seen.UpTo = max(r.seen.UpTo, b.UpTo)
}

// Wait waits for the command to exit, and returns its state.
func (r *Recording) Wait() *os.ProcessState {
	_ = r.cmd.Wait() // ProcessState has the outcome
	return r.cmd.ProcessState
}

// finish ends the recording, and returns the events since the last Take.
func (r *Recording) finish() []*event.Raw {
	_ = r.stopSensor() // the test's cleanup reports the error
	return r.seen.Events
}

// Take returns the events, escaped and sorted by time, and the chunks since the
// last Take.
func (r *Recording) Take() ([]*event.Raw, []event.Chunk) {
	now := event.Monotonic()
	for ; event.Monotonic().Sub(now) < timeout; time.Sleep(5 * time.Millisecond) {
		r.mu.Lock()
		seen := r.seen
		if seen.UpTo > now {
			r.seen = event.Batch{UpTo: seen.UpTo}
		}
		r.mu.Unlock()
		if seen.UpTo > now {
			slices.SortStableFunc(seen.Events, func(a, b *event.Raw) int { return cmp.Compare(a.Time, b.Time) })
			return seen.Events, seen.Chunks
		}
	}
	r.t.Error("the sensor's UpTo does not advance")
	return nil, nil
}
