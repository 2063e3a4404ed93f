//go:build linux

package guest

import (
	"context"
	"io"
	"log/slog"
	"time"

	"tattle/internal/changes/overlay"
	"tattle/internal/run/microvm/channel"
)

// The pause between checkpoints is at least minCheckpointPause, and pauseFactor times as long
// as the last one took. So they take at most a twentieth of the time.
const (
	minCheckpointPause = 2 * time.Second
	pauseFactor        = 19
)

// sendCheckpoints sends the overlays' changes whenever there are new ones, until ctx ends.
// The host falls back on them if the guest panics or hangs.
func (s *supervisor) sendCheckpoints(ctx context.Context, overlays []overlay.Overlay) {
	sent := overlay.Fingerprint(nil)
	for pause := minCheckpointPause; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		began := time.Now()
		if current := overlay.Fingerprint(overlays); current != sent {
			whole := 0
			if err := overlay.Send(contextWriter{ctx, s.conn.Stream(channel.Checkpoint)}, overlays); err == nil {
				sent, whole = current, 1
			}
			slog.Debug("checkpoint sent", "whole", whole == 1, "took", time.Since(began))
			_ = s.conn.SendNumber(channel.CheckpointEnd, whole) // if the host has died, so will QEMU
		}
		pause = max(minCheckpointPause, pauseFactor*time.Since(began))
	}
}

// A contextWriter fails once its context has ended.
type contextWriter struct {
	ctx context.Context
	to  io.Writer
}

func (w contextWriter) Write(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	return w.to.Write(p)
}
