package attribution

import (
	"slices"
	"strings"

	"tattle/internal/catalog"
	"tattle/internal/event"
)

// A server is the state that a process of roleServer shares with its descendants.
type server struct {
	started    event.Time
	mcpIsRead  bool // the tap reads its MCP calls
	inProgress []mcpCall
}

// An mcpCall is an MCP call that awaits its result.
type mcpCall struct {
	exchange int
	call     *call // the model's call behind it
}

// currentCall returns the call for which the server does e, which may be nil.
func (s *server) currentCall(inst *instance, e *event.Event) callMatch {
	if s.mcpIsRead {
		calls := make([]*call, len(s.inProgress))
		for i, m := range s.inProgress {
			calls[i] = m.call
		}
		return likeliestCall(calls, e, func(*call) bool { return true })
	}
	return likeliestCall(inst.open, e, func(c *call) bool {
		runsElsewhere := c.sentToServer || c.searches || len(c.Commands) > 0
		return !runsElsewhere && (c.unknownActions || strings.Contains(c.name, "mcp") || c.longestArgumentIn(e) > 0)
	})
}

// decideMCP ties an MCP call or its result to the model's call of that tool. Between the
// two, the server counts as working on that call.
func (a *Attributor) decideMCP(e *event.Attributed) {
	p := a.process(e.Proc)
	if p.role == roleOutside {
		return
	}
	a.applyMessage(onMCPMessage, e.Event, p)
	if p.server == nil { // p was not known to be a server, or is an agent that reaches one over HTTP
		p.server = &server{started: e.Time}
	}
	s := p.server
	s.mcpIsRead = true
	if e.Op == event.Result {
		if i := slices.IndexFunc(s.inProgress, func(m mcpCall) bool { return m.exchange == e.Exchange }); i >= 0 {
			e.Attribution, s.inProgress = s.inProgress[i].call.reference(), slices.Delete(s.inProgress, i, i+1)
		}
		return
	}
	if c := p.instance.callForMCP(e.Event); c != nil {
		c.sentToServer, e.Attribution = true, c.reference()
		s.inProgress = append(s.inProgress[max(0, len(s.inProgress)-maxOpenCalls):], mcpCall{e.Exchange, c})
	}
}

// callForMCP returns the open call behind an MCP call, or nil. Of the calls of that tool,
// and the scripts that may call any tool, it takes the oldest that shares the most arguments.
func (inst *instance) callForMCP(e *event.Event) (found *call) {
	// Agents put the server's name before the tool's, and change its punctuation.
	underscored := strings.NewReplacer("-", "_", ".", "_").Replace
	sent, most := allStrings(catalog.ReadArguments(e.Arguments)), -1
	for _, c := range inst.open {
		if !c.Script && (c.sentToServer || !strings.HasSuffix(underscored(c.name), underscored(e.Target))) {
			continue
		}
		shared, asked := 0, allStrings(c.Arguments)
		for _, text := range sent {
			if slices.Contains(asked, text) {
				shared++
			}
		}
		if shared > most {
			found, most = c, shared
		}
	}
	return found
}

func allStrings(args catalog.Arguments) []string {
	return slices.Concat(args.Commands, args.Paths, args.Prompts, args.Texts)
}
