package attribution

import (
	"cmp"
	"fmt"
	"slices"

	"tattle/internal/catalog/profile"
	"tattle/internal/event"
)

const (
	// maxOpen bounds the calls that an action is compared with. Past it, the
	// oldest counts as closed.
	maxOpen = 256
	// maxRecent is how many closed calls can still start a command or a sub-agent.
	maxRecent = 32
)

// An Agent is one that holds a conversation: a program, or a sub-agent in it.
type Agent struct {
	ID, Name string
	Parent   string // the agent whose call started it
	Call     string
}

// Agent describes an agent that a released event names.
func (a *Attributor) Agent(id string) Agent { return *a.agents[id] }

// A program is one running agent program, with its sub-agents.
type program struct {
	profile *profile.Profile // nil for an unknown one
	name    string
	// under is the call that started it, if any. All that its own calls do not
	// claim belongs to that one.
	under  link
	main   *Agent     // nil until an event names it
	selves []*process // those that are the program itself and have executed it

	open, recent []*call
	named        map[string]*call // the files that calls made it touch
	turn         int              // its latest
	blind        bool             // its model's connection went unread
}

// becomeAgent makes p the first process of an agent program.
func (p *process) becomeAgent() {
	g := &program{profile: p.kin, name: cmp.Or(p.name, "agent"), named: map[string]*call{}, selves: []*process{p}}
	if p.kin != nil {
		g.name = p.kin.Name
	}
	if p.role == tool {
		g.under = p.by
	}
	p.role, p.program, p.prompt = self, g, false
}

// lastSaid returns when the program last sends a request, the queue included.
func (g *program) lastSaid() (t event.Time) {
	for _, p := range g.selves {
		t = max(t, p.lastSaid)
	}
	return t
}

// adopt counts p among the processes that may speak for the program.
func (g *program) adopt(p *process) {
	g.selves = append(slices.DeleteFunc(g.selves, func(q *process) bool { return q == p || q.exits != 0 && q.lastSaid == 0 }), p)
}

func (a *Attributor) mainAgent(g *program) *Agent {
	if g.main == nil {
		g.main = a.newAgent(g.name, g.under.call)
	}
	return g.main
}

func (a *Attributor) newAgent(name string, by *call) *Agent {
	agent := &Agent{ID: name, Name: name}
	for a.namesakes[name]++; a.agents[agent.ID] != nil; {
		if agent.ID = fmt.Sprintf("%s-%d", name, a.namesakes[name]); a.agents[agent.ID] != nil {
			a.namesakes[name]++
		}
	}
	if by != nil {
		agent.Parent, agent.Call = by.turn.agent.ID, by.id
	}
	a.agents[agent.ID] = agent
	return agent
}

func (a *Attributor) housekeeping(g *program) event.Attribution {
	if g.under.call != nil {
		return g.under.attribution()
	}
	return event.Attribution{Cause: event.ByHarness, Agent: a.mainAgent(g).ID, Turn: g.turn}
}

// unexplained labels what is neither a call's nor housekeeping. Where the
// conversation was not read, a call may well have asked for it.
func (a *Attributor) unexplained(g *program) event.Attribution {
	why := a.housekeeping(g)
	switch {
	case why.Cause == event.ByCall:
	case g.blind || g.lastSaid() == 0:
		why.Cause = event.Unknown
	default:
		why.Cause = event.Unexplained
	}
	return why
}

// untilHeard waits to learn whether the program's conversation can be read.
func (a *Attributor) untilHeard(g *program) wait {
	return a.until(func() bool { return g.blind || g.under.call != nil || g.lastSaid() != 0 })
}

func (g *program) openCall(c *call) {
	if len(g.open) == maxOpen {
		g.closeCall(g.open[0])
	}
	g.open = append(g.open, c)
}

func (g *program) closeCall(c *call) {
	i := slices.Index(g.open, c)
	if i < 0 {
		return
	}
	g.open = slices.Delete(g.open, i, i+1)
	if len(g.recent) == maxRecent {
		g.recent[0].Request, g.recent[0].commands = Request{}, nil
		g.recent = slices.Delete(g.recent, 0, 1)
	}
	g.recent = append(g.recent, c)
}
