//go:build linux

package launcher

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/pipeline"
	"tattle/internal/run/protocol"
)

// A Process is a process of the run.
type Process = pipeline.Process

// termGrace is how long a process has between SIGTERM and SIGKILL.
const termGrace = 2 * time.Second

// Wait blocks until the run has no process left, or until ctx ends, and returns the
// processes that are left. It asks the recorder at least once.
func (r *Run) Wait(ctx context.Context) ([]Process, error) {
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		reply, err := r.call(protocol.Command{ListProcesses: true})
		if err != nil || len(reply.Processes) == 0 || ctx.Err() != nil {
			return reply.Processes, err
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

// End sends SIGTERM to the run's processes, and SIGKILL to those that remain after a
// grace period. It has only the user's privileges.
func (r *Run) End() error {
	now, cancel := context.WithCancel(context.Background())
	cancel()
	live, err := r.Wait(now)
	sig, wait := unix.SIGTERM, termGrace
	// Each round also signals the children that were forked during the previous one.
	for round := 0; err == nil && len(live) > 0; round++ {
		if round == 50 {
			return fmt.Errorf("%s (pid %d) would not end", live[0].Program, live[0].PID)
		}
		var refused []error
		for _, p := range live {
			if err := unix.Kill(p.PID, sig); errors.Is(err, unix.EPERM) {
				refused = append(refused, fmt.Errorf("end %s (pid %d): %w", p.Program, p.PID, err))
			}
		}
		if len(refused) == len(live) {
			return errors.Join(refused...)
		}
		ctx, cancel := context.WithTimeout(context.Background(), wait)
		live, err = r.Wait(ctx)
		cancel()
		sig, wait = unix.SIGKILL, 50*time.Millisecond
	}
	return err
}
