// Package llm turns the chunks that taps deliver into events: a model's
// requests, tool calls and responses, MCP calls and results, other HTTP, and a
// gap for whatever could not be read. docs/models.md describes them.
package llm

import (
	"container/list"
	"errors"
	"fmt"

	"tattle/internal/capture/wire"
	"tattle/internal/event"
)

// maxStreams is how many connections are followed at once. Past it, the one
// that has been quiet for longest is given up.
const maxStreams = 4096

var errFault = errors.New("the decoder failed, which is a fault in tattle")

// A Decoder reads all the streams of one run. It is synchronous and
// deterministic, and not safe for concurrent use. It runs coroutines, so its
// caller must not be locked to a thread.
type Decoder struct {
	out      func(*event.Raw)
	emitting bool
	now      event.MonoTime

	budget  *wire.Budget
	streams map[streamKey]*list.Element
	byAge   list.List // of *stream, the quietest first

	exchanges int
	ledger    ledger

	sessions  int
	mcpCalls  recent[mcpCall]
	endpoints recent[*mcpSession] // over HTTP, a session spans connections
}

type streamKey struct {
	via event.Via
	id  uint64
}

// NewDecoder returns a Decoder that calls emit from within Feed and Close. An
// event has the Time, PID, Conn and Local of the chunk that completed it. Its
// strings are whole, and those that Event.Escape leaves alone are valid UTF-8.
func NewDecoder(emit func(*event.Raw)) *Decoder {
	return &Decoder{out: emit, budget: wire.NewBudget(), streams: map[streamKey]*list.Element{}}
}

// Feed reads a chunk. It does not keep the chunk's Data.
func (d *Decoder) Feed(chunk event.Chunk) {
	d.now = chunk.Time
	key := streamKey{chunk.Via, chunk.Stream}
	at := d.streams[key]
	if at == nil {
		if len(chunk.Data) == 0 && !chunk.Lost {
			return
		}
		if len(d.streams) == maxStreams {
			d.evict(d.byAge.Front())
		}
		at = d.byAge.PushBack(newStream(d, key))
		d.streams[key] = at
	}
	d.byAge.MoveToBack(at)
	s := at.Value.(*stream)
	s.identify(chunk)
	if !d.guard(s, func() { s.reader.Feed(chunk) }) || chunk.Closed {
		d.drop(at)
	}
}

// Close ends every stream that is still open, at the given time.
func (d *Decoder) Close(at event.MonoTime) {
	d.now = at
	for d.byAge.Len() > 0 {
		d.drop(d.byAge.Front())
	}
}

func (d *Decoder) evict(at *list.Element) {
	if s := at.Value.(*stream); s.open > 0 {
		s.Gap(fmt.Errorf("%w of %d connections at once", wire.ErrLimit, maxStreams))
	}
	d.drop(at)
}

func (d *Decoder) drop(at *list.Element) {
	s := d.byAge.Remove(at).(*stream)
	delete(d.streams, s.key)
	d.guard(s, s.reader.Close)
	s.budget.Close()
}

// guard keeps a fault in a parser, ours or a library's, from ending the
// recording. A panic in emit is the caller's own, and passes through.
func (d *Decoder) guard(s *stream, parse func()) (ok bool) {
	defer func() {
		if !ok && !d.emitting {
			_ = recover() // its value could quote the traffic
			s.Gap(errFault)
		}
	}()
	parse()
	return true
}

func (d *Decoder) emit(e *event.Raw) {
	d.emitting = true
	d.out(e)
	d.emitting = false
}

func (d *Decoder) nextExchange() int {
	d.exchanges++
	return d.exchanges
}
