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
	s := &statsSink{Sink: sink, quit: make(chan struct{}), done: make(chan struct{})}
	s.publish()
	go func() {
		defer close(s.done)
		enc, tick := json.NewEncoder(to), time.Tick(time.Second)
		for more := true; enc.Encode(s.latest.Load()) == nil && more; {
			select {
			case <-tick:
			case <-s.quit:
				more = false
			}
		}
	}()
	return s
}

func (s *statsSink) Append(redacted event.Redacted) error {
	e := redacted.Event()
	s.stats.Events++
	if e.Kind == event.Gap && e.Op == event.Lost {
		s.stats.Lost += e.Weight()
	} else if e.Kind == event.Gap && e.Op == event.Unread {
		s.stats.Unread += e.Weight()
	}
	return s.Sink.Append(redacted)
}

func (s *statsSink) Flush() error {
	err := s.Sink.Flush()
	if err != nil {
		s.stats.WriteErrors++
	}
	s.publish()
	return err
}

func (s *statsSink) publish() {
	s.stats.Bytes = s.Size()
	s.latest.Store(new(s.stats))
}

// stop sends the last Stats, unless the reader is stuck.
func (s *statsSink) stop() {
	s.publish()
	close(s.quit)
	select {
	case <-s.done:
	case <-time.After(time.Second):
	}
}
