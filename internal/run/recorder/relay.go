//go:build linux

package recorder

import (
	"context"
	"math"
	"time"

	"tattle/internal/capture/pipeline"
	"tattle/internal/event"
)

// maxRelayDelay is how long the journal waits for a launcher that sends nothing, as when
// Ctrl-Z has stopped it.
const maxRelayDelay = 500 * time.Millisecond

// A relay is the event source for what the launcher's proxy reads. The launcher has only
// the agent's privileges, so the relay lets it neither stall the journal nor forge the
// sensor's events.
type relay struct {
	batches chan event.Batch
	done    chan struct{}
}

func newRelay() *relay { return &relay{make(chan event.Batch), make(chan struct{})} }

// forward passes on the parts of b that a proxy may report, with no time in the future.
// It blocks while the recorder is behind.
func (r *relay) forward(b event.Batch) {
	now := event.Monotonic()
	b.UpTo = min(b.UpTo, now)
	var events []*event.Raw
	for _, e := range b.Events {
		if e == nil {
			continue
		}
		kept := &event.Raw{Time: min(e.Time, now), Kind: e.Kind, Op: e.Op, Target: e.Target, PID: e.PID, Socket: e.Socket, Local: e.Local, Host: e.Host}
		switch {
		case e.Kind == event.Net && e.Op == event.Connect:
			kept.Proto, kept.Error, kept.Detail = "tcp", e.Error, pipeline.ByProxy
		case e.Kind == event.Gap:
			kept.Count, kept.Reason, kept.Remedy = min(max(e.Count, 0), math.MaxInt32), e.Reason, e.Remedy
		default:
			continue
		}
		events = append(events, kept)
	}
	b.Events = events
	for i := range b.Chunks {
		c := &b.Chunks[i]
		c.Time, c.Via = min(c.Time, now), event.ViaTLS
	}
	select {
	case r.batches <- b:
	case <-r.done:
	}
}

func (r *relay) Run(ctx context.Context, deliver func(event.Batch)) error {
	defer close(r.done)
	tick := time.NewTicker(event.Heartbeat)
	defer tick.Stop()
	for {
		select {
		case b := <-r.batches:
			deliver(b)
		case <-tick.C:
			deliver(event.Batch{UpTo: event.Monotonic().Add(-maxRelayDelay)})
		case <-ctx.Done():
			return nil
		}
	}
}

func (r *relay) Close() error { return nil }
