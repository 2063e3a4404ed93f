// Package explain finds the chain of causes behind a finding, an event, a path
// or a host: from the prompt, through the tool call and its processes, to the action.
package explain

import (
	"cmp"
	"slices"
	"strings"

	"tattle/internal/event"
	"tattle/internal/query/index"
	"tattle/internal/query/summary"
	"tattle/internal/sys/safetext"
	"tattle/internal/sys/shell"
)

// An Explanation is the JSON of `tattle explain`.
type Explanation struct {
	Run     string         `json:"run"`
	Subject string         `json:"subject"`
	Finding *event.Finding `json:"finding,omitempty"`
	Steps   []Step         `json:"steps"`
	// Omitted counts the events about the subject that have no step.
	Omitted int `json:"omitted,omitempty"`
}

// A Step is one link of a chain. Its cause is the nearest step before it of a
// lower Depth.
type Step struct {
	Type  Type   `json:"type"`
	Depth int    `json:"depth"`
	Seq   int64  `json:"seq,omitempty"`
	Label string `json:"label"` // a tool's name, a program's, or an op
	Text  string `json:"text"`
	Note  string `json:"note,omitempty"`

	Turn  int               `json:"turn,omitempty"`
	Call  string            `json:"call,omitempty"`
	Proc  int               `json:"proc,omitempty"`
	Event *event.Attributed `json:"event,omitempty"` // of an action
}

// Type says what a Step is.
type Type string

// The types of step.
const (
	Prompt  Type = "prompt"
	Call    Type = "call"
	NoCall  Type = "cause" // stands where no call is the cause, and names what is
	Process Type = "process"
	Action  Type = "action"
	Result  Type = "result" // a call's result reaches the model
)

// maxText bounds a step's text.
const maxText = 2000

// Finding explains f, which may come from another judging of the index's run.
func Finding(ix *index.Index, f event.Finding) (*Explanation, error) {
	events, err := ix.Collect(index.Filter{Seqs: append([]int64{}, f.Events...)})
	if err != nil {
		return nil, err
	}
	x, err := chain(ix, f.ID, events)
	if err == nil {
		x.Finding = &f
	}
	return x, err
}

// maxEvents is the most that a chain shows. It keeps the first and the last.
const maxEvents = 12

// chain merges the paths to events into one tree.
func chain(ix *index.Index, subject string, events []*event.Attributed) (*Explanation, error) {
	d := ix.Digest()
	x := &Explanation{Run: d.ID, Subject: subject, Steps: []Step{}}
	if len(events) > maxEvents {
		x.Omitted = len(events) - maxEvents
		events = slices.Concat(events[:maxEvents/2], events[len(events)-maxEvents/2:])
	}
	var paths [][]Step
	for _, e := range events {
		path, err := pathTo(ix, d, e)
		if err != nil {
			return nil, err
		}
		// A program that was only started so far is shown once, where it acts.
		paths = slices.DeleteFunc(paths, func(start []Step) bool {
			last := len(start) - 1
			leadsHere := start[last].Type == Process && sharedSteps(start, path) == len(start)
			if leadsHere {
				path[last].Event = start[last].Event
			}
			return leadsHere
		})
		paths = append(paths, path)
	}
	var previous []Step
	for _, path := range paths {
		shared := sharedSteps(path, previous)
		for depth, step := range path[shared:] {
			step.Depth, step.Text = shared+depth, safetext.Excerpt(step.Text, maxText)
			x.Steps = append(x.Steps, step)
		}
		if shared < len(path) {
			previous = path
		}
	}
	return x, nil
}

// sharedSteps returns the length of the start that two paths have in common.
func sharedSteps(a, b []Step) (n int) {
	for n < min(len(a), len(b)) && a[n].Type == b[n].Type && a[n].Seq == b[n].Seq && a[n].Label == b[n].Label {
		n++
	}
	return n
}

// pathTo returns the steps from the first cause of e down to e.
func pathTo(ix *index.Index, d *summary.Digest, e *event.Attributed) ([]Step, error) {
	if e.Kind == event.Model {
		if path := conversationPath(d, e); path != nil {
			return path, nil
		}
	}
	lineage, err := ix.Lineage(e.Proc)
	if err != nil {
		return nil, err
	}
	rewind(lineage, e.Seq)
	var path []Step
	if call := d.Call(e.Call); call != nil {
		path = callPath(d, call, len(d.Agents))
		// The processes above the call's own are the agent's.
		own := slices.IndexFunc(lineage, func(p index.Process) bool { return p.Call == e.Call })
		if own < 0 {
			own = max(len(lineage)-1, 0)
		}
		lineage = lineage[own:]
	} else if e.IsAction() {
		path = []Step{{Type: NoCall, Label: string(e.Cause), Text: noCall[e.Cause]}}
	}
	for _, p := range lineage {
		// A fork that runs nothing new, such as a subshell, tells nothing.
		if last := len(path) - 1; last < 0 || path[last].Type != Process || path[last].Seq != p.ExecSeq {
			path = append(path, processStep(p))
		}
	}
	if last := len(path) - 1; e.Op == event.Exec && last >= 0 && path[last].Seq == e.Seq {
		path[last].Event = e
		return path, nil
	}
	return append(path, actionStep(d, e)), nil
}

// rewind gives each process the program that it ran when it forked the next, and
// the last the one that it ran at seq. A shell often ends by becoming its last command.
func rewind(lineage []index.Process, seq int64) {
	for i := range lineage {
		p, at := &lineage[i], seq
		if i+1 < len(lineage) {
			at = lineage[i+1].Seq
		}
		if i > 0 {
			p.Program = lineage[i-1].Program
		}
		for _, program := range p.Execs {
			if program.ExecSeq <= at {
				p.Program = program
			}
		}
	}
}

var noCall = map[event.Cause]string{
	event.ByHarness:   "the agent program's own housekeeping",
	event.Unexplained: "no tool call asked for this",
	event.Unknown:     "no model traffic was read, so the cause is unknown",
}

// callPath leads to a call, through at most that many calls that started sub-agents.
func callPath(d *summary.Digest, c *summary.Call, nesting int) []Step {
	var path []Step
	for _, agent := range d.Agents {
		if parent := d.Call(agent.Call); agent.ID == c.Agent && parent != nil && nesting > 0 {
			path = callPath(d, parent, nesting-1)
		}
	}
	step := Step{Type: Call, Seq: c.Seq, Label: c.Name, Text: c.Request, Turn: c.Turn, Call: c.ID}
	if t := d.Turn(c.Turn); t != nil {
		step.Note = safetext.Excerpt(t.Text, maxText)
	}
	return slices.Concat(path, promptPath(d, c.Turn), []Step{step})
}

func promptPath(d *summary.Digest, turn int) []Step {
	t := d.Turn(turn)
	for t != nil && t.Prompt == "" {
		t = d.Turn(t.Follows)
	}
	if t == nil {
		return nil
	}
	return []Step{{Type: Prompt, Seq: t.Seq, Label: "prompt", Text: t.Prompt, Turn: t.N}}
}

// conversationPath leads to the call that a model event makes or answers, or to
// its prompt. It is nil for any other.
func conversationPath(d *summary.Digest, e *event.Attributed) []Step {
	var answered []*summary.Call
	for i, c := range d.Calls {
		if c.Seq == e.Seq {
			return callPath(d, &d.Calls[i], len(d.Agents))
		}
		if c.ResultSeq == e.Seq {
			answered = append(answered, &d.Calls[i])
		}
	}
	if len(answered) != 1 {
		if path := promptPath(d, e.Turn); path != nil && path[0].Seq == e.Seq {
			return path
		} else if len(answered) == 0 {
			return nil
		}
		var texts []string
		for _, c := range answered {
			texts = append(texts, c.Result)
		}
		return append(promptPath(d, e.Turn), Step{Type: Result, Seq: e.Seq, Label: "results", Text: strings.Join(texts, "\n"), Turn: e.Turn})
	}
	c := answered[0]
	return append(callPath(d, c, len(d.Agents)), Step{Type: Result, Seq: e.Seq, Label: "result", Text: c.Result, Turn: e.Turn, Call: c.ID})
}

func processStep(p index.Process) Step {
	return Step{
		Type: Process, Seq: p.ExecSeq, Label: summary.Program(p.Exe, p.Script, p.Argv),
		Text: shell.Join(p.Argv[min(len(p.Argv), 1):]), Call: p.Call, Proc: p.Proc,
	}
}

func actionStep(d *summary.Digest, e *event.Attributed) Step {
	step := Step{
		Type: Action, Seq: e.Seq, Label: string(e.Op), Text: d.Short(summary.Object(e)),
		Note: strings.Join(summary.Remarks(e), ", "), Turn: e.Turn, Call: e.Call, Proc: e.Proc, Event: e,
	}
	if e.Dest != "" {
		step.Text += " → " + d.Short(e.Dest)
	}
	step.Text = cmp.Or(step.Text, string(e.Kind))
	return step
}
