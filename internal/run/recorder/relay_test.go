//go:build linux

package recorder

import (
	"math"
	"testing"

	"tattle/internal/capture/pipeline"
	"tattle/internal/event"
)

func TestALauncherCannotSpeakForTheSensor(t *testing.T) {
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
		t.Fatalf("passed %d events", len(b.Events))
	}
	if e := b.Events[0]; e.Detail != pipeline.ByProxy || e.PPID != 0 || e.Blocked || b.Events[1].Count < 0 {
		t.Errorf("passed %+v and %+v", e, b.Events[1])
	}
	if max(b.UpTo, b.Events[0].Time, b.Chunks[0].Time) > now {
		t.Error("passed a time in the future")
	}
}
