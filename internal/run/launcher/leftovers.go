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

// A Process is one that a run has started.
type Process = pipeline.Process

// termGrace is how long a process has between SIGTERM and SIGKILL.
const termGrace = 2 * time.Second

// Wait returns once the run has no process left, or once ctx ends, with those
// that are left. It looks at least once.
func (r *Run) Wait(ctx context.Context) ([]Process, error) {
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		reply, err := r.ask(protocol.Order{Census: true})
		if err != nil || len(reply.Living) == 0 || ctx.Err() != nil {
			return reply.Living, err
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

// End ends the run's processes, with the user's own rights: politely at first.
func (r *Run) End() error {
	now, cancel := context.WithCancel(context.Background())
	cancel()
	living, err := r.Wait(now)
	sig, wait := unix.SIGTERM, termGrace
	// Each round also catches what the last one's victims forked.
	for round := 0; err == nil && len(living) > 0; round++ {
		if round == 50 {
			return fmt.Errorf("%s (pid %d) would not end", living[0].Program, living[0].PID)
		}
		var refused []error
		for _, p := range living {
			if err := unix.Kill(p.PID, sig); errors.Is(err, unix.EPERM) {
				refused = append(refused, fmt.Errorf("end %s (pid %d): %w", p.Program, p.PID, err))
			}
		}
		if len(refused) == len(living) {
			return errors.Join(refused...)
		}
		ctx, cancel := context.WithTimeout(context.Background(), wait)
		living, err = r.Wait(ctx)
		cancel()
		sig, wait = unix.SIGKILL, 50*time.Millisecond
	}
	return err
}
