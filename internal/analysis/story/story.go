// Package story turns a run's events into its processes, agents, turns and tool
// calls, and gives each action its cause. docs/attribution.md has the method.
//
// It is a function of the events and the prices alone: a live run and its stored
// journal give the same story.
package story

import (
	"sync"

	"tattle/internal/analysis/attribution"
	"tattle/internal/analysis/price"
	"tattle/internal/analysis/proctable"
	"tattle/internal/catalog/profile"
	"tattle/internal/event"
)

// Options adjusts a Story. The zero value is ready to use.
type Options struct {
	// Cost prices a turn. Nil means the built-in prices under the user's own.
	Cost func(model string, u event.Usage) (usd float64, known bool)
}

var prices = sync.OnceValues(func() (*price.Table, error) { return price.Load("") })

// Preload reads the agents' profiles now, and not on first use.
func Preload() {
	profile.All()
	profile.Common()
}

// A Story follows one run. Its accessors describe the run up to and including
// the event last emitted, and return values that callers must not change. It is
// not safe for concurrent use.
type Story struct {
	options Options
	emit    func(*event.Attributed)
	causes  *attribution.Attributor
	summary Summary

	processes *proctable.Table
	agents    []*Agent
	byAgent   map[string]*Agent
	turns     []*Turn
	calls     []*Call
	byCall    map[string]*Call
}

// New returns a Story that passes every event to emit, in order, with its
// Attribution filled in. An event whose cause depends on what comes next is held
// back for at most cause.HoldBack. emit may be nil.
func New(options Options, emit func(*event.Attributed)) *Story {
	s := &Story{
		options: options,
		emit:    emit,
		byAgent: map[string]*Agent{},
		byCall:  map[string]*Call{},
	}
	if options.Cost == nil {
		if table, err := prices(); err != nil {
			s.summary.PriceError = err.Error()
		} else {
			s.options.Cost = table.Cost
		}
	}
	s.causes = attribution.New(s.tell)
	s.processes = s.causes.ProcessTable()
	return s
}

// Add takes the run's next event. The Story sets the event's Host
// where that is learnt later, so the caller must not share it.
func (s *Story) Add(e *event.Event) { s.causes.Add(e) }

// Advance promises that no event older than now will follow, which releases
// those that have waited long enough.
func (s *Story) Advance(now event.Time) { s.causes.Advance(now) }

// Close emits all that is still held back.
func (s *Story) Close() { s.causes.Flush() }

// tell takes an attributed event into the story and passes it on.
func (s *Story) tell(e *event.Attributed) {
	s.summary.count(e)
	s.tellAgent(e)
	switch e.Kind {
	case event.Process:
		s.observeProcess(e)
	case event.Model:
		s.tellModel(e)
	}
	if s.emit != nil {
		s.emit(e)
	}
}

// ProcessTable returns the run's process table, which the Story keeps up to date.
func (s *Story) ProcessTable() *proctable.Table { return s.processes }

// Process returns the process with that number, or nil.
func (s *Story) Process(proc int) *proctable.Process { return s.processes.Get(proc) }

// Processes lists the processes in the order in which they began.
func (s *Story) Processes() []*proctable.Process { return s.processes.All() }

// Agent returns the agent with that id, or nil.
func (s *Story) Agent(id string) *Agent { return s.byAgent[id] }

// Agents lists the agents in the order in which they first acted or spoke.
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
func (s *Story) Call(id string) *Call { return s.byCall[id] }

// Calls lists the tool calls in the order in which the models made them.
func (s *Story) Calls() []*Call { return s.calls }
