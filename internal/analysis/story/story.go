// Package story reconstructs a run from its events: its agents, turns and tool calls,
// with their tokens and cost. It drives package attribution, which gives each action its
// cause and keeps the process table.
//
// The result depends only on the events and the prices, so a live run and its stored
// journal give the same story.
package story

import (
	"sync"

	"tattle/internal/analysis/attribution"
	"tattle/internal/analysis/netchange"
	"tattle/internal/analysis/price"
	"tattle/internal/analysis/proctable"
	"tattle/internal/catalog"
	"tattle/internal/event"
)

// Options adjusts a Story. The zero value is ready to use.
type Options struct {
	// Cost prices a turn. If it is nil, the user's price file and the built-in prices are used.
	Cost price.Func
	// AllChanges makes Changes follow every path, in memory that grows with their number.
	AllChanges bool
	// NoChanges leaves Changes empty, for a reader that has a Tracker of its own.
	NoChanges bool
}

var prices = sync.OnceValues(price.Load)

// Preload parses the catalog now, instead of on first use.
func Preload() { catalog.Preload() }

// A Story is what is known of one run so far. Its accessors describe the run up to and
// including the event last emitted, and return values that callers must not change. It is
// not safe for concurrent use.
type Story struct {
	options    Options
	emit       func(*event.Attributed)
	attributor *attribution.Attributor
	summary    Summary

	processes *proctable.Table
	changes   *netchange.Tracker
	agents    []*Agent
	byAgent   map[string]*Agent
	turns     []*Turn
	calls     []*Call
	byCall    map[string]*callState
}

// New returns a Story that passes every event to emit, in order, with its
// Attribution filled in. An event whose cause depends on what comes next is held
// back for at most [attribution.HoldBack]. emit may be nil.
func New(options Options, emit func(*event.Attributed)) *Story {
	s := &Story{
		options: options,
		emit:    emit,
		byAgent: map[string]*Agent{},
		byCall:  map[string]*callState{},
	}
	if s.changes = netchange.NewBounded(); options.AllChanges {
		s.changes = netchange.New()
	}
	if options.Cost == nil {
		if table, err := prices(); err != nil {
			s.summary.PriceError, s.options.Cost = err.Error(), price.None
		} else {
			s.options.Cost = table.Cost
		}
	}
	s.attributor = attribution.New(s.observe)
	s.processes = s.attributor.ProcessTable()
	return s
}

// Add takes the run's next event. The Story fills in its Host if a later event gives
// that, and its Calls if they are in a reply's text, so the caller must not share e.
func (s *Story) Add(e *event.Event) { s.attributor.Add(e) }

// Advance promises that no event older than now will follow, and emits the
// events that have been held back long enough.
func (s *Story) Advance(now event.Time) { s.attributor.Advance(now) }

// Close emits every event that is still held back.
func (s *Story) Close() { s.attributor.Flush() }

// observe updates the story with an attributed event, and then emits it.
func (s *Story) observe(e *event.Attributed) {
	s.summary.Observe(e.Event)
	s.observeAgent(e)
	if !s.options.NoChanges || e.Kind == event.Run { // the start event gives it the run's paths
		s.changes.Add(e)
	}
	switch {
	case e.IsAction() || e.Kind == event.MCP:
		s.observeCallEvent(e)
	case e.Kind == event.Model:
		s.observeModel(e)
	}
	if s.emit != nil {
		s.emit(e)
	}
}

// ProcessTable returns the run's process table, which the Story keeps up to date.
func (s *Story) ProcessTable() *proctable.Table { return s.processes }

// Changes returns the tracker of the run's files, which the Story keeps up to date.
func (s *Story) Changes() *netchange.Tracker { return s.changes }

// Process returns the process with that number, or nil.
func (s *Story) Process(proc int) *proctable.Process { return s.processes.Get(proc) }

// Processes lists the processes in the order in which they began.
func (s *Story) Processes() []*proctable.Process { return s.processes.All() }

// Agent returns the agent with that id, or nil.
func (s *Story) Agent(id string) *Agent { return s.byAgent[id] }

// Agents lists the agents in the order in which they first acted or sent a request.
func (s *Story) Agents() []*Agent { return s.agents }

// Turn returns the turn with that number, or nil.
func (s *Story) Turn(n int) *Turn {
	if n < 1 || n > len(s.turns) {
		return nil
	}
	return s.turns[n-1]
}

// Turns lists the turns of all agents in the order of their requests.
func (s *Story) Turns() []*Turn { return s.turns }

// Call returns the tool call with that id, or nil.
func (s *Story) Call(id string) *Call {
	if c := s.byCall[id]; c != nil {
		return c.Call
	}
	return nil
}

// Calls lists the tool calls in the order in which the models made them.
func (s *Story) Calls() []*Call { return s.calls }
