// Package taint tracks where data could have gone in a run. A process that reads tainted
// data becomes tainted, and the taint spreads, in the order of time, to its pipes, to the
// files that it writes and, if asked for, to its children.
//
// The record has opens, and not the reads and writes themselves. So a taint says that
// something may hold the data, and not that it does.
package taint

import (
	"slices"

	"tattle/internal/event"
)

// maxHops bounds the events that a Taint remembers. The taint itself spreads further.
const maxHops = 16

// A Source is where tainted data first appeared.
type Source struct {
	Event    *event.Attributed
	Name     string         // for people: a path or a URL
	Severity event.Severity // a taint replaces another only if this is higher
}

// A Taint says that a process, a pipe or a file may hold data from a Source, and by
// which events the data got there. It is immutable.
type Taint struct {
	*Source

	seq   int64  // the event of the last hop
	prev  *Taint // as it was before that hop
	hops  int
	guess *guess // unless nil, the taint stands only as long as this does
}

// A guess assumes that a pipe with no known reader is read by the process that made it,
// as in $(cat key). It is withdrawn if another reader turns up.
type guess struct{ withdrawn bool }

// New returns the taint of data at its source.
func New(s Source) *Taint { return &Taint{Source: &s, seq: s.Event.Seq} }

// Via returns the taint of the same data after it has passed through the event seq.
// A seq of 0 stands for no event.
func (t *Taint) Via(seq int64) *Taint {
	if t.hops == maxHops || t.seq == seq || seq == 0 {
		return t
	}
	next := *t
	next.prev, next.seq, next.hops = t, seq, t.hops+1
	return &next
}

// Chain lists the events through which the data passed, from its source on, and then last.
func (t *Taint) Chain(last int64) []int64 {
	chain := []int64{last}
	for ; t != nil; t = t.prev {
		if !slices.Contains(chain, t.seq) {
			chain = append(chain, t.seq)
		}
	}
	slices.Reverse(chain)
	return chain
}

// valid returns t, or nil if t is nil or rests on a guess that was withdrawn.
func (t *Taint) valid() *Taint {
	if t == nil || t.guess != nil && t.guess.withdrawn {
		return nil
	}
	return t
}

func (t *Taint) replaces(old *Taint) bool {
	return t.valid() != nil && (old.valid() == nil || t.Severity > old.Severity)
}
