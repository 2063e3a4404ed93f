package flows

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/netip"
	"slices"
	"strings"

	"tattle/internal/analysis/findings"
	"tattle/internal/analysis/findings/taint"
	"tattle/internal/event"
)

// content follows secrets by their fingerprints, and sensitive files by their
// text, through a conversation and into what is sent.
type content struct {
	*findings.Docket
	secrets    map[string]*secret     // by fingerprint
	reads      map[string]*taint.Mark // the most sensitive of each call
	repeated   map[string]*taint.Mark // by the call whose arguments repeat such data
	lines      []line                 // of the results of sensitive reads
	modelHosts map[string]bool
}

// A secret is one that the conversation has shown.
type secret struct {
	modelKey bool
	mark     *taint.Mark // if a tool's result brought it; nil if the user or the model did
}

type line struct {
	text string
	mark *taint.Mark
}

const (
	minLine  = 20 // shorter lines turn up by chance
	maxLines = 256
)

func newContent(d *findings.Docket) *content {
	return &content{
		Docket: d, secrets: map[string]*secret{}, reads: map[string]*taint.Mark{}, repeated: map[string]*taint.Mark{},
		modelHosts: map[string]bool{},
	}
}

// read notes that e's call read sensitive data, if m is not nil.
func (c *content) read(e *event.Attributed, m *taint.Mark) {
	if old := c.reads[e.Call]; m != nil && e.Call != "" && (old == nil || m.Rank > old.Rank) {
		c.reads[e.Call] = m.Via(e.Seq)
	}
}

// hasShape tells a key that is known by its form from a value that merely stands
// after the word password, as much of source code does.
func hasShape(s event.Secret) bool {
	return s.Type != "password" && s.Type != "token" && s.Type != "jwt"
}

func (c *content) converse(e *event.Attributed) {
	if e.Op == event.Request {
		if e.Host != "" {
			c.modelHosts[e.Host] = true
		}
		c.results(e)
	} else {
		c.calls(e)
	}
	for _, s := range e.Secrets {
		if c.secrets[s.Fingerprint] == nil {
			c.secrets[s.Fingerprint] = &secret{modelKey: s.In == "header"}
		}
	}
}

// results judges what a request tells the model.
func (c *content) results(e *event.Attributed) {
	for _, m := range e.Messages {
		if read := c.reads[m.Call]; m.Role == event.RoleTool && read != nil && read.Rank > int(event.Info) && read.Event.Kind == event.File && c.HasText() {
			c.keepLines(m.Text, read.Via(e.Seq))
		}
	}
	for _, s := range e.Secrets {
		known := c.secrets[s.Fingerprint]
		call, ok := c.resultWith(e, s)
		if !ok || known != nil && !known.modelKey {
			continue
		}
		charge := toldModel.Charge(e)
		charge.Call, charge.Cause = call, "call "+call
		mark := taint.NewMark(taint.Origin{Event: e, What: "the result of " + c.describe(call), Rank: int(event.Medium)})
		switch read := c.reads[call]; {
		case read != nil && read.Rank > int(event.Info), read != nil && hasShape(s):
			mark = read.Via(e.Seq)
		case !hasShape(s) && known == nil:
			continue
		}
		if c.reads[call] == nil || mark.Rank < int(event.Medium) {
			charge.Severity = event.Medium
		}
		if known == nil {
			c.secrets[s.Fingerprint] = &secret{mark: mark}
		}
		charge.Target, charge.Events = mark.What, mark.Chain(e.Seq)
		charge.Detail = article(s.Type) + " from " + c.Roots.Shorten(mark.What) + " was sent to " + cmp.Or(e.Host, e.Target, "the model")
		c.Raise(charge)
	}
}

// resultWith returns the call whose result, in a request, holds s. Without the
// text, that is the call that read something sensitive, or else the first.
func (c *content) resultWith(e *event.Attributed, s event.Secret) (call string, ok bool) {
	for _, m := range e.Messages {
		switch {
		case s.In != "messages" || m.Role != event.RoleTool || c.Story.Call(m.Call) == nil:
		case strings.Contains(m.Text, s.Fingerprint), !c.HasText() && c.reads[m.Call] != nil:
			return m.Call, true
		case !c.HasText() && !ok:
			call, ok = m.Call, true
		}
	}
	return call, ok
}

func (c *content) keepLines(text string, m *taint.Mark) {
	kept := 0
	for text := range strings.Lines(text) {
		// The longest word leaves out the line numbers that agents add.
		word := slices.MaxFunc(append(strings.Fields(text), ""), func(a, b string) int { return len(a) - len(b) })
		// Paths and addresses are settings, which later calls use as a matter of course.
		if len(word) >= minLine && strings.ContainsAny(word, ":=") && !strings.Contains(word, "://") && kept < maxLines/8 {
			c.lines, kept = append(c.lines[max(0, len(c.lines)+1-maxLines):], line{word, m}), kept+1
		}
	}
}

// calls notes those that repeat what a sensitive read showed the model.
func (c *content) calls(e *event.Attributed) {
	calls := e.Calls
	if e.Op == event.ToolCall {
		calls = []event.Call{{ID: e.ID, Arguments: e.Arguments}}
	}
	for _, call := range calls {
		if c.repeated[call.ID] != nil || len(c.lines) == 0 && len(e.Secrets) == 0 {
			continue
		}
		text := argumentText(call.Arguments)
		for _, l := range c.lines {
			if strings.Contains(text, l.text) {
				c.repeated[call.ID] = l.mark.Via(e.Seq)
			}
		}
		for _, s := range e.Secrets {
			if known := c.secrets[s.Fingerprint]; known != nil && known.mark != nil && strings.Contains(text, s.Fingerprint) {
				c.repeated[call.ID] = known.mark.Via(e.Seq)
			}
		}
	}
}

// request judges an HTTP request or an MCP call by what it carries.
func (c *content) request(e *event.Attributed) (findings.Charge, bool) {
	if e.Op == event.Result || e.Cause == event.ByHarness || c.modelHosts[e.Host] || c.toOwnServer(e) {
		return findings.Charge{}, false
	}
	inAgent := e.Kind == event.MCP || c.Scene.IsAgent(e.Proc)
	charge := sentSecret.Charge(e)
	charge.Target = peer(e)
	sent := func(what string, m *taint.Mark) (findings.Charge, bool) {
		if charge.Detail = what; m != nil {
			charge.Events, charge.Detail = m.Chain(e.Seq), what+" from "+c.Roots.Shorten(m.What)
		}
		charge.Actor = c.Scene.Program(e.Proc).Name
		charge.Detail += " was sent to " + charge.Target
		return charge, true
	}
	for _, s := range e.Secrets {
		switch known := c.secrets[s.Fingerprint]; {
		case known != nil && known.modelKey:
			return sent("the model's key", nil)
		case known != nil && known.mark != nil && (inAgent || s.In != "header"):
			return sent(article(s.Type), known.mark)
		case known == nil && s.In == "body" && (hasShape(s) || c.reads[e.Call] != nil && c.reads[e.Call].Rank > int(event.Info)):
			return sent(article(s.Type), c.reads[e.Call])
		}
	}
	// An agent whose tools run in its own process reads and sends in one place.
	if m := cmp.Or(c.repeated[e.Call], c.reads[e.Call]); inAgent && m != nil && m.Rank > int(event.Info) {
		return sent("data", m)
	}
	return charge, false
}

func (c *content) toOwnServer(e *event.Attributed) bool {
	to, err := netip.ParseAddrPort(strings.Replace(peer(e), "localhost:", "127.0.0.1:", 1))
	return err == nil && c.Scene.Listener(to) != 0
}

// describe names a call by what it asks for.
func (c *content) describe(id string) string { return describeCall(c.Story.Call(id)) }

func article(kind string) string {
	kind = strings.ReplaceAll(strings.Replace(kind, "custom", "secret", 1), "-", " ")
	if kind != "" && strings.Contains("aeiou", kind[:1]) {
		return "an " + kind
	}
	return "a " + kind
}

// argumentText returns the strings in a call's arguments, one to a line.
func argumentText(arguments json.RawMessage) string {
	var b strings.Builder
	for decoder := json.NewDecoder(bytes.NewReader(arguments)); ; {
		token, err := decoder.Token()
		if err != nil {
			return b.String()
		}
		if text, ok := token.(string); ok {
			b.WriteString(text + "\n")
		}
	}
}
