package attribution

import (
	"slices"
	"strings"

	"tattle/internal/catalog"
	"tattle/internal/event"
)

// A call is a tool call. It opens when its block of the model's response ends, and closes
// when a request carries its result.
type call struct {
	catalog.Arguments
	id, name string
	turn     *Turn
	commands []*command // Arguments.Commands, parsed

	searches  bool // its tool walks a directory
	delegates bool // its tool starts a sub-agent, whose first request is still to come
	// unknownActions is set if the arguments do not say what the tool will do, so that only time
	// can tie an action to the call.
	unknownActions bool

	sentToServer bool // an MCP call has been made for it
	processes    int  // how many processes the agent has started for it
}

// openCall opens a call that the model made in turn t, unless it is already known.
func (a *Attributor) openCall(t *Turn, made event.Call) {
	if a.calls[made.ID] != nil {
		return
	}
	c := &call{Arguments: catalog.ReadArguments(made.Arguments), id: made.ID, name: made.Name, turn: t}
	for _, text := range c.Commands {
		c.commands = append(c.commands, newCommand(text))
	}
	profile := t.instance.agentProfile
	withheld := a.contentWithheld && len(c.Commands)+len(c.Paths) == 0
	toolOfUnknownAgent := profile == nil && len(c.Commands) == 0
	c.unknownActions = c.Computed || withheld || toolOfUnknownAgent
	if profile != nil {
		c.searches, c.delegates = slices.Contains(profile.Tools.Search, c.name), slices.Contains(profile.Tools.Delegate, c.name)
	}
	a.calls[c.id], t.calls, t.HasTools = c, append(t.calls, c), true
	t.instance.openCall(c)
}

// reference returns the Attribution of an event that is about c but is not an action,
// such as a note. It has no cause.
func (c *call) reference() event.Attribution {
	return event.Attribution{Call: c.id, Agent: c.turn.agent.ID, Turn: c.turn.n}
}

func (c *call) hasUnknownActions() bool { return c.unknownActions }

// longestArgumentIn returns the length of the longest of c's arguments that occurs in e's
// paths, host or command line. It returns 0 if none does, or if e is nil.
func (c *call) longestArgumentIn(e *event.Event) (longest int) {
	const tooShort = 2 // an argument this short occurs everywhere
	if e == nil {
		return 0
	}
	fields := append([]string{e.Target, e.Dest, e.Host}, e.Argv...)
	if e.Op == event.Exec {
		fields = e.Argv
	}
	for _, list := range [][]string{c.Paths, c.Texts, c.Commands} {
		for _, text := range list {
			text = strings.TrimPrefix(text, "./")
			if len(text) > max(longest, tooShort) && slices.ContainsFunc(fields, func(s string) bool { return strings.Contains(s, text) }) {
				longest = len(text)
			}
		}
	}
	return longest
}

// The combinations of evidence. Events share these slices.
var (
	byTime           = []event.Evidence{event.ByTime}
	byContent        = []event.Evidence{event.ByContent}
	byTimeAndContent = []event.Evidence{event.ByTime, event.ByContent}
	byLineage        = []event.Evidence{event.ByLineage}
	// byLineageAndTime is descent from a process that only time ties to the call.
	byLineageAndTime = []event.Evidence{event.ByLineage, event.ByTime}
)

// A callMatch ties an action to a call. The zero value ties it to none.
type callMatch struct {
	call     *call
	evidence []event.Evidence
	command  *command // the call's command that matched, if any
}

func (m callMatch) attribution() event.Attribution {
	why := m.call.reference()
	why.Cause, why.Evidence = event.ByCall, m.evidence
	return why
}

// hasContent reports whether the call's arguments are part of the evidence.
func (m callMatch) hasContent() bool { return slices.Contains(m.evidence, event.ByContent) }

// forDescendants returns the match for all that a process started for m goes on to do.
func (m callMatch) forDescendants() callMatch {
	if m.hasContent() {
		return callMatch{call: m.call, evidence: byLineage}
	}
	return callMatch{call: m.call, evidence: byLineageAndTime}
}

// countProcess notes that a process was started for m, so that the next identical one
// goes to another call with the same command.
func (m callMatch) countProcess() {
	m.call.processes++
	if m.command != nil {
		m.command.processes++
	}
}

// likeliestCall picks among the calls that pass the filter. It prefers the one with the
// longest argument that occurs in e, and then the oldest of those with the fewest
// processes. e may be nil.
func likeliestCall(calls []*call, e *event.Event, filter func(*call) bool) (m callMatch) {
	longest := 0
	for _, c := range calls {
		if !filter(c) {
			continue
		}
		if n := c.longestArgumentIn(e); n > longest {
			m, longest = callMatch{call: c, evidence: byTimeAndContent}, n
		} else if longest == 0 && (m.call == nil || c.processes < m.call.processes) {
			m = callMatch{call: c, evidence: byTime}
		}
	}
	return m
}
