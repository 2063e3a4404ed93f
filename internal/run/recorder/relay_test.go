//go:build linux

package recorder

import (
	"math"
	"testing"

	"tattle/internal/capture/pipeline"
	"tattle/internal/event"
)

func TestALauncherCannotForgeSensorEvents(t *testing.T) {
	r := newRelay()
	go r.forward(event.Batch{
		UpTo: math.MaxInt64,
		Events: []*event.Raw{
			nil,
			{Kind: event.Process, Op: event.Exit, PID: 1},
			{Kind: event.Run, Op: event.End},
			{Kind: event.Net, Op: event.Connect, Time: math.MaxInt64, PPID: 3, Blocked: true},
			{Kind: event.Gap, Op: event.Lost, Count: -5},
		},
		Chunks: []event.Chunk{{Time: math.MaxInt64}},
	})
	b, now := <-r.batches, event.Monotonic()
	if len(b.Events) != 2 {
		t.Fatalf("got %d events, want only the connect and the gap", len(b.Events))
	}
	if e := b.Events[0]; e.Detail != pipeline.ByProxy || e.PPID != 0 || e.Blocked || b.Events[1].Count < 0 {
		t.Errorf("got %+v and %+v, want a connect marked as the proxy's with no ppid or block, and a count of 0 or more", e, b.Events[1])
	}
	if latest := max(b.UpTo, b.Events[0].Time, b.Chunks[0].Time); latest > now {
		t.Errorf("got time %d, want at most the present, %d", latest, now)
	}
}
