// Package llm turns the chunks that taps deliver into events: a model's
// requests, tool calls and responses, MCP calls and results, other HTTP, and a
// gap for whatever could not be read. docs/models.md describes them.
package llm

import (
	"errors"
	"fmt"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"tattle/internal/capture/wire"
	"tattle/internal/event"
)

// maxRemembered is the size of each cache of hashes that outlives an exchange.
const maxRemembered = 1 << 17

// maxStreams is how many connections are followed at once. Past it, the one
// that has been idle for longest is dropped.
const maxStreams = 4096

var errDecoderPanic = errors.New("the decoder failed, which is a fault in tattle")

// A Decoder reads all the streams of one run. It is synchronous and
// deterministic, and not safe for concurrent use. It runs coroutines
// (iter.Pull), so its caller must not be locked to a thread.
type Decoder struct {
	out      func(*event.Raw)
	emitting bool // out is running
	now      event.MonoTime

	budget  *wire.Budget
	streams *simplelru.LRU[streamKey, *stream]

	exchangeCount int
	history       history

	sessionCount int
	mcpCalls     *simplelru.LRU[hash, mcpCall]     // the calls that have no result yet
	httpSessions *simplelru.LRU[hash, *mcpSession] // over HTTP, a session spans connections
}

type streamKey struct {
	via event.Via
	id  uint64
}

// NewDecoder returns a Decoder that calls emit from within Feed and Close. An
// event has the Time, PID, Socket and Local of the chunk that completed it.
func NewDecoder(emit func(*event.Raw)) *Decoder {
	return &Decoder{
		out: emit, budget: wire.NewBudget(), streams: newLRU[streamKey, *stream](maxStreams), history: newHistory(),
		mcpCalls: newLRU[hash, mcpCall](maxRemembered), httpSessions: newLRU[hash, *mcpSession](maxRemembered),
	}
}

func newLRU[K comparable, V any](size int) *simplelru.LRU[K, V] {
	cache, _ := simplelru.NewLRU[K, V](size, nil) // fails only if size is not positive
	return cache
}

// Feed reads a chunk. It does not keep the chunk's Data.
func (d *Decoder) Feed(chunk event.Chunk) {
	d.now = chunk.Time
	key := streamKey{chunk.Via, chunk.Stream}
	s, known := d.streams.Get(key)
	if !known {
		if len(chunk.Data) == 0 && !chunk.Lost {
			return
		}
		if d.streams.Len() == maxStreams {
			d.evictOldest()
		}
		s = newStream(d, key)
		d.streams.Add(key, s)
	}
	s.updateIdentity(chunk)
	if !d.parseSafely(s, func() { s.reader.Feed(chunk) }) || chunk.Closed {
		d.drop(s)
	}
}

// Close ends every stream that is still open, at the given time.
func (d *Decoder) Close(at event.MonoTime) {
	d.now = at
	for _, s := range d.streams.Values() {
		d.drop(s)
	}
}

func (d *Decoder) evictOldest() {
	_, s, _ := d.streams.GetOldest()
	if s.openExchanges > 0 {
		s.Gap(fmt.Errorf("%w of %d connections at once", wire.ErrLimit, maxStreams))
	}
	d.drop(s)
}

func (d *Decoder) drop(s *stream) {
	d.streams.Remove(s.key)
	d.parseSafely(s, s.reader.Close)
	s.budget.Close()
}

// parseSafely turns a panic in a parser, ours or a library's, into a gap, so
// that the recording goes on. A panic in emit is the caller's, and is not recovered.
func (d *Decoder) parseSafely(s *stream, parse func()) (ok bool) {
	defer func() {
		if !ok && !d.emitting {
			_ = recover() // its value could quote the traffic
			s.Gap(errDecoderPanic)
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
	d.exchangeCount++
	return d.exchangeCount
}
