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

// A Tally is what one run has come to so far, for the daemon's metrics.
type Tally struct {
	Events, Bytes int64
	Lost          int64 // events
	Unread        int64 // connections
	WriteErrors   int64
}

// A counter is a Sink that reports on another. It never waits for its reader.
type counter struct {
	pipeline.Sink
	tally      Tally
	latest     atomic.Pointer[Tally]
	quit, done chan struct{}
}

func startCounter(sink pipeline.Sink, to io.Writer) *counter {
	c := &counter{Sink: sink, quit: make(chan struct{}), done: make(chan struct{})}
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

func (c *counter) Append(redacted event.Redacted) error {
	e := redacted.Event()
	c.tally.Events++
	if e.Kind == event.Gap && e.Op == event.Lost {
		c.tally.Lost += e.Weight()
	} else if e.Kind == event.Gap && e.Op == event.Unread {
		c.tally.Unread += e.Weight()
	}
	return c.Sink.Append(redacted)
}

func (c *counter) Flush() error {
	err := c.Sink.Flush()
	if err != nil {
		c.tally.WriteErrors++
	}
	c.publish()
	return err
}

func (c *counter) publish() {
	c.tally.Bytes = c.Size()
	c.latest.Store(new(c.tally))
}

// stop sends the last Tally, unless the reader is stuck.
func (c *counter) stop() {
	c.publish()
	close(c.quit)
	select {
	case <-c.done:
	case <-time.After(time.Second):
	}
}
