//go:build linux

package recorder

import (
	"encoding/json"
	"io"
	"sync/atomic"
	"time"

	"tattle/internal/capture/pipeline"
	"tattle/internal/event"
)

// Stats holds one run's totals so far, for the daemon's metrics.
type Stats struct {
	Events, Bytes int64
	Lost          int64 // events
	Unread        int64 // connections
	WriteErrors   int64
}

// A statsSink is a Sink that counts what it passes to another, and writes the Stats each
// second. A slow reader of those never blocks the Sink.
type statsSink struct {
	pipeline.Sink
	stats      Stats
	latest     atomic.Pointer[Stats]
	quit, done chan struct{}
}

func newStatsSink(sink pipeline.Sink, to io.Writer) *statsSink {
	c := &statsSink{Sink: sink, quit: make(chan struct{}), done: make(chan struct{})}
	c.publish()
	go func() {
		defer close(c.done)
		enc, tick := json.NewEncoder(to), time.Tick(time.Second)
		for more := true; enc.Encode(c.latest.Load()) == nil && more; {
			select {
			case <-tick:
			case <-c.quit:
				more = false
			}
		}
	}()
	return c
}

func (c *statsSink) Append(redacted event.Redacted) error {
	e := redacted.Event()
	c.stats.Events++
	if e.Kind == event.Gap && e.Op == event.Lost {
		c.stats.Lost += e.Weight()
	} else if e.Kind == event.Gap && e.Op == event.Unread {
		c.stats.Unread += e.Weight()
	}
	return c.Sink.Append(redacted)
}

func (c *statsSink) Flush() error {
	err := c.Sink.Flush()
	if err != nil {
		c.stats.WriteErrors++
	}
	c.publish()
	return err
}

func (c *statsSink) publish() {
	c.stats.Bytes = c.Size()
	c.latest.Store(new(c.stats))
}

// stop sends the last Stats, unless the reader is stuck.
func (c *statsSink) stop() {
	c.publish()
	close(c.quit)
	select {
	case <-c.done:
	case <-time.After(time.Second):
	}
}
