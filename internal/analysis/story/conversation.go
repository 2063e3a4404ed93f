package story

import (
	"strings"

	"tattle/internal/analysis/price"
	"tattle/internal/catalog"
	"tattle/internal/event"
)

// An Agent is a program that talks to a model, or a sub-agent inside one.
type Agent struct {
	ID         string      `json:"id"`   // its Name, numbered from the second on: claude, claude-2
	Name       string      `json:"name"` // claude, codex, …, or the program's own
	Proc       int         `json:"proc"`
	Parent     string      `json:"parent,omitempty"` // the agent whose call started it
	Call       string      `json:"call,omitempty"`   // that call
	Usage      event.Usage `json:"usage"`
	usageTotal UsageTotal
	hasCalled  bool
}

// A Turn is one request to a model, with its response.
type Turn struct {
	N        int    `json:"turn"` // from 1, across all agents
	Agent    string `json:"agent"`
	Provider string `json:"provider,omitempty"`
	Model    string `json:"model,omitempty"`
	Follows  int    `json:"follows,omitempty"`  // the turn whose conversation it continues
	RetryOf  int    `json:"retry_of,omitempty"` // the failed or unanswered turn whose request it repeats
	// Aside marks a request that is not part of the agent's work, such as one for a
	// session title. Its conversation offers no tools.
	Aside bool `json:"aside,omitempty"`

	// Prompt is what the user said to start this turn, without what the agent
	// program adds. It is empty where the turn only carries results.
	Prompt   string          `json:"prompt,omitempty"`
	Messages []event.Message `json:"-"` // those that were new in the request
	Text     string          `json:"text,omitempty"`
	Thinking string          `json:"thinking,omitempty"`
	Calls    []*Call         `json:"-"`
	Stop     string          `json:"stop,omitempty"`
	Error    string          `json:"error,omitempty"`
	Usage    event.Usage     `json:"usage"` // with its cost, where the model has a price
	// UsageByModel splits Usage, if other models than Model took part. See [price.Func.ByModel].
	UsageByModel map[string]event.Usage `json:"-"`

	Seq         int64      `json:"seq"` // of the request
	ResponseSeq int64      `json:"response_seq,omitempty"`
	Start       event.Time `json:"start"`
	End         event.Time `json:"end,omitempty"`

	request  price.Request
	userTurn *Turn // see [Story.UserTurn]
}

// observeAgent adds an agent at the first event that names it.
func (s *Story) observeAgent(e *event.Attributed) {
	if e.Agent == "" {
		return
	}
	a := s.byAgent[e.Agent]
	if a == nil {
		known := s.attributor.Agent(e.Agent)
		a = &Agent{ID: known.ID, Name: known.Name, Proc: e.Proc, Parent: known.Parent, Call: known.Call}
		s.byAgent[a.ID], s.agents = a, append(s.agents, a)
	}
	if e.Kind == event.Model && e.Proc != 0 { // its first action may have been a wrapper script's
		a.Proc = e.Proc
	}
}

func (s *Story) observeModel(e *event.Attributed) {
	t := s.Turn(e.Turn)
	if t == nil {
		t = s.beginTurn(e)
	}
	if agent := s.byAgent[t.Agent]; agent != nil && s.byCall[agent.Call] != nil {
		s.byCall[agent.Call].noteActivity(e.Time)
	}
	switch e.Op {
	case event.Request:
		s.addResults(e)
	case event.ToolCall:
		s.addCall(t, e, event.Call{ID: e.ID, Name: e.Name, Arguments: e.Arguments})
	case event.Response:
		for _, c := range e.Calls {
			s.addCall(t, e, c)
		}
		s.endTurn(t, e)
	}
}

func (s *Story) beginTurn(e *event.Attributed) *Turn {
	attributed := s.attributor.Turn(e.Turn)
	prompt, by := userPrompt(e.Messages)
	t := &Turn{
		N: e.Turn, Agent: e.Agent, Provider: e.Provider, Model: e.Target, Follows: attributed.Follows,
		Aside: !attributed.HasTools, Prompt: prompt, Messages: e.Messages, Seq: e.Seq, Start: e.Time,
		request: price.NewRequest(e.Event),
	}
	// A retry may start before the failed response has ended.
	if before := s.Turn(t.Follows); before != nil && len(e.Messages)+len(before.Calls) == 0 && (before.Error != "" || before.Stop == "") {
		t.RetryOf = before.N
	}
	t.userTurn = s.findUserTurn(t, by)
	s.turns = append(s.turns, t)
	for _, id := range attributed.Closes {
		s.byCall[id].finish(e.Time, event.Message{})
	}
	return t
}

func (s *Story) endTurn(t *Turn, e *event.Attributed) {
	t.Text, t.Thinking, t.Stop, t.Error = e.Text, e.Thinking, e.Stop, e.Error
	t.ResponseSeq, t.End = e.Seq, e.Time
	if e.Target != "" {
		t.Model = e.Target
	}
	agent := s.byAgent[t.Agent]
	switch {
	case e.LacksUsage():
		agent.usageTotal.AddUncounted()
		s.summary.addUncounted()
	case e.Usage != nil:
		response := price.NewResponse(t.request, e.Event)
		cost := s.options.Cost(response)
		t.Usage, t.UsageByModel = cost.Apply(*e.Usage), s.options.Cost.ByModel(response)
		agent.usageTotal.Add(t.Usage)
		s.summary.addUsage(t.Usage, cost)
	default:
		return
	}
	agent.Usage = agent.usageTotal.Total()
}

// addCall adds a call to turn t. A call that was streamed appears again in the response,
// and is added only once.
func (s *Story) addCall(t *Turn, e *event.Attributed, c event.Call) {
	if s.byCall[c.ID] != nil {
		return
	}
	args := catalog.ReadArguments(c.Arguments)
	call := &Call{
		ID: c.ID, Name: c.Name, Arguments: c.Arguments, Agent: t.Agent, Turn: t.N,
		Command: strings.Join(args.Commands, "\n"), Paths: args.Paths, Seq: e.Seq, Start: e.Time,
	}
	s.byCall[c.ID], s.calls = &callState{Call: call, takesCommands: call.Command != "" || args.Script}, append(s.calls, call)
	t.Calls, t.Aside = append(t.Calls, call), false
	if agent := s.byAgent[t.Agent]; agent != nil {
		agent.hasCalled = true
	}
}

// addResults ends the calls whose results are in a request.
func (s *Story) addResults(request *event.Attributed) {
	for _, m := range request.Messages {
		if call := s.byCall[m.Call]; m.Role == event.RoleTool && call != nil && call.End == 0 {
			call.ResultSeq = request.Seq
			call.finish(request.Time, m)
		}
	}
}
