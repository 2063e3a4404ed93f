// Package attribution decides why each action of a run happened: a tool call led to it,
// it was the agent program's housekeeping, or nothing explains it.
// docs/attribution.md describes the method.
//
// Each process has a role (role.go), which a table of transitions changes
// (transitions.go). The role decides the cause of most actions. The rest are compared
// with the open tool calls and with the catalog's housekeeping (action.go, net.go).
//
// Some causes depend on later events: a fork, for example, is judged by the exec that
// follows it. So events pass through a queue. As an event enters, the few facts that
// earlier ones may need are noted (lookahead.go). The event at the head is either
// decided and released, or says what it is waiting for. What has been noted at that
// moment depends only on the events, so a live run and its stored journal get the
// same causes.
package attribution

import (
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"tattle/internal/analysis/proctable"
	"tattle/internal/catalog"
	"tattle/internal/event"
)

const (
	// HoldBack is the longest that an event waits for a later one that decides its cause.
	HoldBack = 5 * time.Second
	// maxQueued bounds the queue, and so the memory that a flood of events can take.
	maxQueued = 1 << 14
	// cacheSize bounds each cache of files or addresses seen before.
	cacheSize = 1 << 16
)

// A wait reports whether what an event is waiting for has arrived. A function that
// returns a nil wait has decided its event. One that returns any other has changed
// nothing, and is called again when the wait is over.
type wait func() bool

// An Attributor gives each event of one run its cause. It is not safe for concurrent use.
type Attributor struct {
	release func(*event.Attributed)
	queue   []*event.Attributed
	spare   []event.Attributed // see wrap
	waiting wait               // what the head of the queue is waiting for
	now     event.Time         // as of the last Advance
	overdue bool               // the head can wait no longer
	standIn bool               // the action being decided stands in for a before event, and must leave no trace
	change  change             // see newChange

	// From the run's start event.
	paths           *catalog.Paths
	tapOff          bool // no model traffic was recorded
	contentWithheld bool // the arguments of tool calls were not recorded

	// table is as of the event last released, so it does not yet show the one being decided.
	table     *proctable.Table
	processes map[int]*process // by Proc; includes those whose fork is still queued

	conns         map[int64]*conn
	queuedRenames map[string]*event.Event        // by the old name
	queuedAfters  map[string]int64               // by path: the Seq of the latest
	modelPeers    map[string]bool                // the hosts and addresses of models and MCP servers
	hostByAddr    *simplelru.LRU[string, string] // the host name last seen at each address
	// removedSecrets has the private files that a call's process deleted or moved away.
	removedSecrets *simplelru.LRU[string, struct{}]

	agents     map[string]*Agent
	nameCounts map[string]int // how many agents have each name
	turns      []*Turn
	byExchange map[int]*Turn
	calls      map[string]*call
}

// New returns an Attributor that passes each event to release, in order.
func New(release func(*event.Attributed)) *Attributor {
	return &Attributor{
		release:        release,
		paths:          new(catalog.Paths),
		table:          proctable.New(),
		processes:      map[int]*process{},
		conns:          map[int64]*conn{},
		queuedRenames:  map[string]*event.Event{},
		queuedAfters:   map[string]int64{},
		modelPeers:     map[string]bool{},
		hostByAddr:     newCache[string](),
		removedSecrets: newCache[struct{}](),
		agents:         map[string]*Agent{},
		nameCounts:     map[string]int{},
		byExchange:     map[int]*Turn{},
		calls:          map[string]*call{},
	}
}

func newCache[V any]() *simplelru.LRU[string, V] {
	cache, _ := simplelru.NewLRU[string, V](cacheSize, nil) // fails only if the size is not positive
	return cache
}

// ProcessTable returns the run's process table. It includes the event last released,
// and none that is still queued.
func (a *Attributor) ProcessTable() *proctable.Table { return a.table }

// Add takes the run's next event, and releases every event that can now be decided.
func (a *Attributor) Add(e *event.Event) {
	a.Advance(e.Time)
	a.noteQueued(e)
	a.queue = append(a.queue, a.wrap(e))
	a.drain(func(*event.Event) bool {
		return len(a.queue) > maxQueued || e.Kind == event.Run && e.Op == event.End
	})
}

// wrap returns e without a cause. It allocates in batches, which are small because a
// consumer that keeps one event keeps its whole batch in memory.
func (a *Attributor) wrap(e *event.Event) *event.Attributed {
	const batch = 16
	if len(a.spare) == 0 {
		a.spare = make([]event.Attributed, batch)
	}
	wrapped := &a.spare[0]
	wrapped.Event, a.spare = e, a.spare[1:]
	return wrapped
}

// Advance promises that no event older than now will follow, and releases the events
// that have waited for HoldBack.
func (a *Attributor) Advance(now event.Time) {
	a.now = now
	a.drain(func(head *event.Event) bool { return now.Sub(head.Time) > HoldBack })
}

// Flush decides every queued event on what is known so far, and releases it.
func (a *Attributor) Flush() { a.drain(func(*event.Event) bool { return true }) }

// drain releases events from the head of the queue until one has to wait.
func (a *Attributor) drain(overdue func(head *event.Event) bool) {
	for len(a.queue) > 0 {
		e := a.queue[0]
		if a.overdue = overdue(e.Event); a.waiting != nil && !a.overdue && !a.waiting() {
			return
		}
		if a.waiting = a.decide(e); a.waiting != nil {
			return
		}
		a.noteReleased(e.Event)
		a.noteCreated(e)
		if a.queue[0] = nil; len(a.queue) == 1 {
			a.queue = a.queue[:0] // reuses the array, as most events never wait
		} else {
			a.queue = a.queue[1:]
		}
		a.table.Apply(e)
		a.release(e)
	}
}

// until returns w, or nil if there is no need to wait: w is already over, the head is
// overdue, or there is no model traffic that could change its cause.
func (a *Attributor) until(w wait) wait {
	if a.overdue || a.tapOff || w() {
		return nil
	}
	return w
}

// decide fills in e's Attribution, or returns what it has to wait for.
func (a *Attributor) decide(e *event.Attributed) wait {
	switch e.Kind {
	case event.Run:
		if e.Op == event.Start {
			a.paths = catalog.NewPaths(e.Home, e.Workspace, e.Dirs)
			a.tapOff, a.contentWithheld = e.Tap == "off", e.Content == "none" || e.Content == "hashes"
		}
	case event.Process:
		return a.decideProcess(e)
	case event.Net, event.HTTP:
		return a.decideNet(e)
	case event.File, event.System:
		return a.decideAction(e)
	case event.Change:
		if e.Op == event.Before && e.Detail != event.DetailTakeBack { // no process of the run made that
			return a.decideBefore(e)
		}
	case event.Model:
		a.decideModel(e)
	case event.MCP:
		a.decideMCP(e)
	case event.Gap:
		if p := a.process(e.Proc); p.role == roleAgent && HidesModel(e.Event) {
			p.instance.modelUnread = true
		}
	case event.Note:
		if c := a.calls[e.ID]; c != nil {
			e.Attribution = c.reference()
		}
	}
	return nil
}
