package attribution

import (
	"path"
	"slices"
	"strings"
	"time"

	"tattle/internal/event"
	"tattle/internal/sys/shell"
)

// startUp is how long a helper may go on starting programs of its own, as npx
// and uvx do on the way to a server.
const startUp = 30 * time.Second

// A service is a helper with its descendants.
type service struct {
	since  event.Time
	jobs   []job
	tapped bool // its MCP calls are being read
}

// A job is an MCP call in progress.
type job struct {
	exchange int
	call     *call
}

// helperOrStray tells a process that the agent keeps at hand from one that it
// runs once, such as a hook: the first reads from the agent and is still there
// when the conversation goes on.
func (a *Attributor) helperOrStray(e *event.Attributed, p *process, g *program, exec *event.Attributed) (role, wait) {
	if g.under.call != nil {
		return helper, nil
	}
	if len(exec.Stdio) > 0 && isChannel(exec.Stdio[0]) {
		if w := a.until(func() bool { return p.exits != 0 || p.serves || g.lastSaid() > e.Time }); w != nil {
			return stray, w
		}
		if p.serves || p.exits == 0 || g.lastSaid() > e.Time && p.exits > g.lastSaid() {
			return helper, nil
		}
	}
	return stray, a.untilHeard(g)
}

func isChannel(file string) bool {
	return strings.HasPrefix(file, "pipe:") || strings.HasPrefix(file, "socket:") || strings.HasPrefix(file, "/dev/pts/")
}

// working returns the call that the service is doing e for. e may be nil.
func (s *service) working(g *program, e *event.Attributed) link {
	if s.tapped {
		calls := make([]*call, len(s.jobs))
		for i, j := range s.jobs {
			calls[i] = j.call
		}
		return likeliest(calls, e, func(*call) bool { return true })
	}
	return likeliest(g.open, e, func(c *call) bool {
		return !c.served && !c.searches && len(c.Commands) == 0 && (c.vague || strings.Contains(c.name, "mcp") || c.echoedIn(e) > 0)
	})
}

// decideMCP ties an MCP call to the model's call for that tool, and keeps its
// server busy with it until the result.
func (a *Attributor) decideMCP(e *event.Attributed) {
	p := a.process(e.Proc)
	if p.program == nil {
		return
	}
	if p.role == stray {
		p.role = helper
	}
	if p.service == nil { // it is an agent that reaches its server over HTTP, or a late discovery
		p.service = &service{since: e.Time}
	}
	s := p.service
	s.tapped = true
	if e.Op == event.Result {
		if i := slices.IndexFunc(s.jobs, func(j job) bool { return j.exchange == e.Exchange }); i >= 0 {
			e.Attribution, s.jobs = s.jobs[i].call.mention(), slices.Delete(s.jobs, i, i+1)
		}
		return
	}
	c := callForTool(p.program, e)
	if c == nil {
		return
	}
	c.served, e.Attribution = true, c.mention()
	s.jobs = append(s.jobs[max(0, len(s.jobs)-maxOpen):], job{e.Exchange, c})
}

// callForTool finds the open call behind an MCP call. Agents put the server's
// name before the tool's, and change its punctuation.
func callForTool(g *program, e *event.Attributed) (found *call) {
	plain := strings.NewReplacer("-", "_", ".", "_").Replace
	asked := ReadArguments(e.Arguments)
	var best []int
	for _, c := range g.open {
		if !c.program && (c.served || !strings.HasSuffix(plain(c.name), plain(e.Target))) {
			continue
		}
		shared := 0
		for _, text := range slices.Concat(asked.Commands, asked.Paths, asked.briefs, asked.texts) {
			if slices.Contains(slices.Concat(c.Commands, c.Paths, c.briefs, c.texts), text) {
				shared++
			}
		}
		if rank := []int{shared}; slices.Compare(rank, best) > 0 {
			found, best = c, rank
		}
	}
	return found
}

// typedInto returns the call whose command a persistent shell is carrying out as
// it does e, an exec or a redirection. e may be nil.
func (a *Attributor) typedInto(p *process, e *event.Attributed) link {
	// A call for which the agent started a process is not typed into a shell.
	typed := func(c *call) bool { return c.claims == 0 && len(c.commands) > 0 }
	for _, c := range p.program.open {
		for _, cmd := range c.commands {
			if typed(c) && e != nil && slices.ContainsFunc(cmd.simple, func(s shell.Command) bool { return accountsFor(s, e) }) {
				return link{call: c, evidence: byBoth}
			}
		}
	}
	if p.role == helper && e != nil && e.Op == event.Exec {
		return likeliest(p.program.open, nil, typed)
	}
	return link{}
}

func accountsFor(c shell.Command, e *event.Attributed) bool {
	if e.Op != event.Exec {
		return slices.ContainsFunc(c.Redirects, func(r shell.Redirect) bool {
			return path.Base(r.Target) == path.Base(e.Target)
		})
	}
	if len(c.Argv) > 0 && len(e.Argv) > 0 && (c.Dynamic || strings.ContainsAny(strings.Join(c.Argv[1:], ""), "*?[{~")) {
		return c.Name() == path.Base(e.Argv[0]) || c.Name() == path.Base(e.Script)
	}
	return sameArgv(c.Argv, e.Argv)
}
