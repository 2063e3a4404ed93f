package attribution

import (
	"path"
	"slices"
	"strings"

	"tattle/internal/event"
)

// A call is a tool call, from the end of its block in the response.
type call struct {
	Request
	id, name string
	turn     *Turn
	commands []*command
	// searches says that its tool walks a folder.
	searches bool
	// delegates says that its tool starts a sub-agent, which has yet to speak.
	delegates bool
	// vague says that the arguments do not tell what the tool will do, so that
	// time is the only evidence to be had.
	vague  bool
	served bool // an MCP server has taken it
	claims int  // processes that the agent started for it
}

func (a *Attributor) openCall(t *Turn, made event.Call) {
	if a.calls[made.ID] != nil {
		return
	}
	g := t.program
	c := &call{Request: ReadArguments(made.Arguments), id: made.ID, name: made.Name, turn: t}
	for _, text := range c.Commands {
		c.commands = append(c.commands, newCommand(text))
	}
	withheld := (a.content == "none" || a.content == "hashes") && len(c.Commands)+len(c.Paths) == 0
	c.vague = c.computed || withheld || g.profile == nil && len(c.Commands) == 0
	if g.profile != nil {
		c.searches, c.delegates = slices.Contains(g.profile.Searches, c.name), slices.Contains(g.profile.Delegates, c.name)
	}
	a.calls[c.id], t.calls, t.HasTools = c, append(t.calls, c), true
	g.openCall(c)
}

// mention places an event that is about c, without being an action.
func (c *call) mention() event.Attribution {
	return event.Attribution{Call: c.id, Agent: c.turn.agent.ID, Turn: c.turn.n}
}

// echoedIn returns the length of the longest of c's strings that shows in e.
func (c *call) echoedIn(e *event.Attributed) (longest int) {
	if e == nil {
		return 0
	}
	shown := append([]string{e.Target, e.Dest, e.Host}, e.Argv...)
	if e.Op == event.Exec {
		shown = e.Argv
	}
	for _, list := range [][]string{c.Paths, c.texts, c.Commands} {
		for _, text := range list {
			const tooCommon = 2 // characters
			text = strings.TrimPrefix(text, "./")
			if len(text) > max(longest, tooCommon) && slices.ContainsFunc(shown, func(s string) bool { return strings.Contains(s, text) }) {
				longest = len(text)
			}
		}
	}
	return longest
}

// The sets of evidence. Events share them.
var (
	byLineage = []event.Evidence{event.ByLineage}
	byTime    = []event.Evidence{event.ByTime}
	byContent = []event.Evidence{event.ByContent}
	byBoth    = []event.Evidence{event.ByTime, event.ByContent}
	// byHearsay is descent from a process that only time ties to the call.
	byHearsay = []event.Evidence{event.ByLineage, event.ByTime}
)

// A link ties an action to a call. The zero link ties it to none.
type link struct {
	call     *call
	evidence []event.Evidence
	command  *command // the one that matched, if any
}

func (l link) attribution() event.Attribution {
	why := l.call.mention()
	why.Cause, why.Evidence = event.ByCall, l.evidence
	return why
}

// inherited returns the link of all that a process tied by l goes on to do.
func (l link) inherited() link {
	if slices.Contains(l.evidence, event.ByContent) {
		return link{call: l.call, evidence: byLineage}
	}
	return link{call: l.call, evidence: byHearsay}
}

// claim notes that a process was started for l, so that the next one like it
// goes to another call that asks the same. Only the agent's own children count:
// a shell starts many for one command.
func (l link) claim(byAgent bool) {
	if l.call == nil || !byAgent {
		return
	}
	l.call.claims++
	if l.command != nil {
		l.command.claims++
	}
}

// likeliest picks among the calls that pass the filter: the one that e echoes,
// else the oldest of those with the fewest processes. e may be nil.
func likeliest(calls []*call, e *event.Attributed, filter func(*call) bool) (l link) {
	longest := 0
	for _, c := range calls {
		if !filter(c) {
			continue
		}
		if n := c.echoedIn(e); n > longest {
			l, longest = link{call: c, evidence: byBoth}, n
		} else if longest == 0 && (l.call == nil || c.claims < l.call.claims) {
			l = link{call: c, evidence: byTime}
		}
	}
	return l
}

// startedFor returns the call for which the agent started exec.
func (a *Attributor) startedFor(g *program, exec *event.Attributed, isChore bool) link {
	if l := matchCommand(g, exec, isChore); l.call != nil {
		return l
	}
	if l := likeliest(g.open, exec, func(c *call) bool { return c.searches }); l.call != nil && isSearch(exec) {
		if !isChore || slices.Contains(l.evidence, event.ByContent) {
			return l
		}
	}
	if isChore || readsCommands(exec) {
		return link{}
	}
	return likeliest(g.open, exec, func(c *call) bool { return c.vague })
}

func isSearch(exec *event.Attributed) bool {
	if len(exec.Argv) == 0 {
		return false
	}
	name := path.Base(exec.Argv[0])
	return slices.Contains([]string{"rg", "grep", "ugrep", "find", "fd", "bfs"}, name) || name == "git" && slices.Contains(exec.Argv, "grep")
}
