// Package attribution decides why each action of a run happened: which tool call led
// to it, or that it was the agent program's housekeeping, or that nothing
// explains it. docs/attribution.md has the method.
//
// Events pass through a queue. As one enters, the few facts that earlier events
// may depend on are noted (ahead.go). At the head it is decided, or says what it
// is waiting for. What has been noted at that moment depends on the events alone,
// so a live run and its stored journal are decided alike.
package attribution

import (
	"time"

	"tattle/internal/analysis/proctable"
	"tattle/internal/catalog/profile"
	"tattle/internal/event"
)

const (
	// HoldBack is the longest that an event waits for what decides its cause.
	HoldBack = 5 * time.Second
	// maxHeld bounds the queue, and with it the memory that a flood can take.
	maxHeld = 1 << 14
	// maxRemembered bounds the tables of files and addresses seen before.
	maxRemembered = 1 << 16
)

// A wait reports whether what an event is waiting for has come. A nil wait
// means that the event is decided; code that returns another has changed nothing.
type wait func() bool

// An Attributor fills in the Attribution of a run's events.
type Attributor struct {
	release func(*event.Attributed)
	queue   []*event.Attributed
	waiting wait // of the queue's head
	overdue bool // the head can wait no longer

	place   profile.Place
	deaf    bool // no tap was listening
	content string

	table      *proctable.Table
	procs      map[int]*process
	conns      map[int64]*conn
	renames    map[string]*event.Attributed // those in the queue, by their source
	modelPeers map[string]bool              // the hosts and addresses that carried a conversation
	hostsAt    map[string]string            // the name last seen at each address

	agents     map[string]*Agent
	namesakes  map[string]int
	turns      []*Turn
	byExchange map[int]*Turn
	calls      map[string]*call
}

// New returns an Attributor that passes each event to release, in order.
func New(release func(*event.Attributed)) *Attributor {
	return &Attributor{
		release:    release,
		table:      proctable.New(),
		procs:      map[int]*process{},
		conns:      map[int64]*conn{},
		renames:    map[string]*event.Attributed{},
		modelPeers: map[string]bool{},
		hostsAt:    map[string]string{},
		agents:     map[string]*Agent{},
		namesakes:  map[string]int{},
		byExchange: map[int]*Turn{},
		calls:      map[string]*call{},
	}
}

// ProcessTable returns the run's process table, as of the event last released.
func (a *Attributor) ProcessTable() *proctable.Table { return a.table }

// Add takes the run's next event.
func (a *Attributor) Add(stored *event.Event) {
	e := &event.Attributed{Event: stored}
	a.Advance(e.Time)
	a.note(e)
	a.queue = append(a.queue, e)
	a.drain(func(*event.Attributed) bool {
		return len(a.queue) > maxHeld || e.Kind == event.Run && e.Op == event.End
	})
}

// Advance promises that no event older than now will follow.
func (a *Attributor) Advance(now event.Time) {
	a.drain(func(head *event.Attributed) bool { return now.Sub(head.Time) > HoldBack })
}

// Flush decides all that is held, on what is known.
func (a *Attributor) Flush() { a.drain(func(*event.Attributed) bool { return true }) }

func (a *Attributor) drain(overdue func(head *event.Attributed) bool) {
	for len(a.queue) > 0 {
		e := a.queue[0]
		if a.overdue = overdue(e); a.waiting != nil && !a.overdue && !a.waiting() {
			return
		}
		if a.waiting = a.decide(e); a.waiting != nil {
			return
		}
		a.forget(e)
		if a.queue[0] = nil; len(a.queue) == 1 {
			a.queue = a.queue[:0] // keeps the array, so that an event that never waits costs no allocation
		} else {
			a.queue = a.queue[1:]
		}
		a.table.Apply(e)
		a.release(e)
	}
}

// remember adds to a table that starts afresh when it is full.
func remember[V any](table map[string]V, key string, value V) {
	if len(table) >= maxRemembered {
		clear(table)
	}
	table[key] = value
}

// until returns w, unless it is already over or the head may not wait.
func (a *Attributor) until(w wait) wait {
	if a.overdue || a.deaf || w() {
		return nil
	}
	return w
}

func (a *Attributor) decide(e *event.Attributed) wait {
	switch e.Kind {
	case event.Run:
		if e.Op == event.Start {
			a.place = profile.Place{Home: e.Home, Workspace: e.Workspace}
			a.deaf, a.content = e.Tap == "off", e.Content
		}
	case event.Process:
		return a.decideProcess(e)
	case event.Net, event.HTTP:
		return a.decideNet(e)
	case event.File, event.System:
		return a.decideAction(e)
	case event.Model:
		a.decideModel(e)
	case event.MCP:
		a.decideMCP(e)
	case event.Gap:
		if p := a.process(e.Proc); p.role == self && HidesModel(e.Event) {
			p.program.blind = true
		}
	case event.Note:
		if c := a.calls[e.ID]; c != nil {
			e.Attribution = c.mention()
		}
	}
	return nil
}
