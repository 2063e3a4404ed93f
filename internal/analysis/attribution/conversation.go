package attribution

import (
	"slices"
	"strings"

	"tattle/internal/event"
)

// A Turn is a request's place among the run's conversations.
type Turn struct {
	Follows  int  // the turn that it continues, or 0
	HasTools bool // its conversation offers the model some

	n        int
	agent    *Agent
	program  *program
	calls    []*call
	followed bool
}

// Turn describes a turn that a released event names.
func (a *Attributor) Turn(n int) Turn { return *a.turns[n-1] }

func (a *Attributor) decideModel(e *event.Attributed) {
	t := a.byExchange[e.Exchange]
	if t == nil || e.Op == event.Request {
		t = a.beginTurn(e)
	}
	e.Agent, e.Turn = t.agent.ID, t.n
	if e.Op == event.ToolCall {
		a.openCall(t, event.Call{ID: e.ID, Name: e.Name, Arguments: e.Arguments})
		e.Call = e.ID
	}
	for _, c := range e.Calls {
		a.openCall(t, c)
	}
}

func (a *Attributor) beginTurn(e *event.Attributed) *Turn {
	g := a.speaker(e)
	t := &Turn{HasTools: len(e.Tools) > 0, n: len(a.turns) + 1, agent: a.mainAgent(g), program: g}
	opens := true // it is the first of a conversation or of a fork, a warm-up aside
	if before := a.byExchange[e.Follows]; e.Follows != 0 && before != nil {
		opens, before.followed = before.followed || !before.HasTools, true
		t.Follows, t.HasTools = before.n, t.HasTools || before.HasTools
		if before.program == g {
			t.agent = before.agent
		}
		// The conversation has gone on, whether or not each call had its result.
		for _, c := range before.calls {
			before.program.closeCall(c)
		}
	}
	for _, m := range e.Messages {
		if c := a.calls[m.Call]; c != nil && m.Role == event.RoleTool {
			c.turn.program.closeCall(c)
		}
	}
	if c := briefedBy(g, e.Messages); c != nil && opens && t.HasTools {
		c.briefs, c.delegates = nil, false
		t.agent = a.newAgent(g.name, c)
	}
	a.turns, a.byExchange[e.Exchange] = append(a.turns, t), t
	g.turn, g.blind = t.n, false
	return t
}

// speaker returns the program that sent a request.
func (a *Attributor) speaker(e *event.Attributed) *program {
	p := a.process(e.Proc)
	if before := a.byExchange[e.Follows]; e.Proc == 0 && before != nil {
		return before.program
	}
	if p.role != self {
		p.becomeAgent()
	}
	p.program.adopt(p)
	return p.program
}

// briefedBy returns the call whose words open a new conversation, which makes
// that conversation a sub-agent's. Where the words are withheld or encrypted, a
// new conversation goes to a call that is waiting for one.
func briefedBy(g *program, messages []event.Message) (found *call) {
	longest := 0
	for _, c := range slices.Concat(g.open, g.recent) {
		answers := func(m event.Message) bool { return m.Role == event.RoleTool && m.Call == c.id }
		if found == nil && c.delegates && !slices.ContainsFunc(messages, answers) {
			found = c
		}
		for _, brief := range c.briefs {
			said := func(m event.Message) bool { return m.Role == event.RoleUser && strings.Contains(m.Text, brief) }
			if len(brief) > longest && slices.ContainsFunc(messages, said) {
				found, longest = c, len(brief)
			}
		}
	}
	return found
}
