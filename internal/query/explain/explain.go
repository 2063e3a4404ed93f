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
)

// An Explanation is the JSON of `tattle explain`.
type Explanation struct {
	Run     string         `json:"run"`
	Subject string         `json:"subject"`
	Finding *event.Finding `json:"finding,omitempty"`
	Line    *Line          `json:"line,omitempty"`
	Call    *summary.Call  `json:"call,omitempty"` // if the subject is one
	Steps   []Step         `json:"steps"`
	// Changes has the net change to the subject, if that is a path that changed.
	Changes []summary.Change `json:"changes,omitempty"`
	// Omitted counts the events about the subject that Steps leaves out.
	Omitted int `json:"omitted,omitempty"`
}

// A Step is one node of the tree of causes, which Steps lists depth first. Its parent is
// the nearest earlier step with a lower Depth.
type Step struct {
	Type  Type   `json:"type"`
	Depth int    `json:"depth"`
	Seq   int64  `json:"seq,omitempty"`
	Label string `json:"label"` // a tool's name, a program's, or an op
	Text  string `json:"text"`
	Note  string `json:"note,omitempty"`
	// Quoted says that Text is the finding's excerpt, which must be shown whole.
	Quoted bool `json:"quoted,omitempty"`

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
	NoCall  Type = "cause" // the root of an action that no tool call caused
	Process Type = "process"
	Action  Type = "action"
	Result  Type = "result" // a call's result reaches the model
)

// maxText bounds a step's text.
const maxText = 2000

// Finding explains f, which may come from a separate analysis of the index's run.
func Finding(ix *index.Index, f event.Finding) (*Explanation, error) {
	events, err := ix.Collect(index.Filter{Seqs: append([]int64{}, f.Events...)})
	if err != nil {
		return nil, err
	}
	x, err := buildTree(ix, f.ID, events)
	if err == nil {
		x.Finding = &f
		x.quoteSource()
	}
	return x, err
}

// maxEvents is the most events that one explanation shows. Those in the middle are
// dropped.
const maxEvents = 12

// buildTree merges the paths of causes that lead to events into one tree.
func buildTree(ix *index.Index, subject string, events []*event.Attributed) (*Explanation, error) {
	sum := ix.Summary()
	x := &Explanation{Run: sum.ID, Subject: subject, Steps: []Step{}}
	if len(events) > maxEvents {
		x.Omitted = len(events) - maxEvents
		events = slices.Concat(events[:maxEvents/2], events[len(events)-maxEvents/2:])
	}
	var paths [][]Step
	for _, e := range events {
		path, err := pathTo(ix, sum, e)
		if err != nil {
			return nil, err
		}
		// An earlier path that ends at a process's exec, and is a prefix of this one, is
		// dropped, so that the process is shown once.
		paths = slices.DeleteFunc(paths, func(earlier []Step) bool {
			last := len(earlier) - 1
			isPrefix := earlier[last].Type == Process && sharedSteps(earlier, path) == len(earlier)
			if isPrefix {
				path[last].Event = earlier[last].Event
			}
			return isPrefix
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

// sharedSteps returns the length of the common prefix of two paths.
func sharedSteps(a, b []Step) (n int) {
	for n < min(len(a), len(b)) && a[n].Type == b[n].Type && a[n].Seq == b[n].Seq && a[n].Label == b[n].Label {
		n++
	}
	return n
}

// pathTo returns the steps from the root cause of e down to e.
func pathTo(ix *index.Index, sum *summary.Run, e *event.Attributed) ([]Step, error) {
	if e.Kind == event.Model {
		if path := conversationPath(sum, e); path != nil {
			return path, nil
		}
	}
	lineage, err := ix.Lineage(e.Proc)
	if err != nil {
		return nil, err
	}
	setProgramsAt(lineage, e.Seq)
	var path []Step
	if call := sum.Call(e.Call); call != nil {
		path = callPath(sum, call, len(sum.Agents))
		// The ancestors of the call's first process belong to the agent, and are left out.
		first := slices.IndexFunc(lineage, func(p index.Process) bool { return p.Call == e.Call })
		if first < 0 {
			first = max(len(lineage)-1, 0)
		}
		lineage = lineage[first:]
	} else if e.IsAction() || e.Kind == event.Change {
		path = []Step{{Type: NoCall, Label: string(e.Cause), Text: noCallText[e.Cause]}}
	}
	for _, p := range lineage {
		// A fork without an exec, such as a subshell, gets no step.
		if last := len(path) - 1; last < 0 || path[last].Type != Process || path[last].Seq != p.ExecSeq {
			path = append(path, processStep(p))
		}
	}
	if last := len(path) - 1; e.Op == event.Exec && last >= 0 && path[last].Seq == e.Seq {
		path[last].Event = e
		return path, nil
	}
	return append(path, actionStep(sum, e)), nil
}

// setProgramsAt sets each process's Program to the one that it was running when it
// forked the next process, and the last one's to what it was running at seq. The final
// program would mislead, since a shell often execs its last command.
func setProgramsAt(lineage []index.Process, seq int64) {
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

var noCallText = map[event.Cause]string{
	event.ByHousekeeping: "the agent program's own housekeeping",
	event.Unexplained:    "no tool call asked for this",
	event.Unknown:        "no model traffic was read, so the cause is unknown",
}

// callPath returns the steps from a prompt to c. If c is a sub-agent's, they start with
// the calls that started that sub-agent, at most nesting of them.
func callPath(sum *summary.Run, c *summary.Call, nesting int) []Step {
	var path []Step
	for _, agent := range sum.Agents {
		if parent := sum.Call(agent.Call); agent.ID == c.Agent && parent != nil && nesting > 0 {
			path = callPath(sum, parent, nesting-1)
		}
	}
	step := Step{Type: Call, Seq: c.Seq, Label: c.Name, Text: c.Request, Turn: c.Turn, Call: c.ID}
	if t := sum.Turn(c.Turn); t != nil {
		step.Note = safetext.Excerpt(t.Text, maxText)
	}
	return slices.Concat(path, promptPath(sum, c.Turn), []Step{step})
}

// promptPath returns the step of the prompt that a turn continues, or nil if there is none.
func promptPath(sum *summary.Run, turn int) []Step {
	t := sum.Turn(turn)
	for t != nil && t.Prompt == "" {
		t = sum.Turn(t.Follows)
	}
	if t == nil {
		return nil
	}
	return []Step{{Type: Prompt, Seq: t.Seq, Label: "prompt", Text: t.Prompt, Turn: t.N}}
}

// conversationPath returns the steps to the call that a model event makes or answers, or
// to the prompt that it carries. It returns nil for any other model event.
func conversationPath(sum *summary.Run, e *event.Attributed) []Step {
	var answered []*summary.Call
	for i, c := range sum.Calls {
		if c.Seq == e.Seq {
			return callPath(sum, &sum.Calls[i], len(sum.Agents))
		}
		if c.ResultSeq == e.Seq {
			answered = append(answered, &sum.Calls[i])
		}
	}
	if len(answered) != 1 {
		if path := promptPath(sum, e.Turn); path != nil && path[0].Seq == e.Seq {
			return path
		} else if len(answered) == 0 {
			return nil
		}
		var texts []string
		for _, c := range answered {
			texts = append(texts, c.Result)
		}
		return append(promptPath(sum, e.Turn), Step{Type: Result, Seq: e.Seq, Label: "results", Text: strings.Join(texts, "\n"), Turn: e.Turn})
	}
	c := answered[0]
	return append(callPath(sum, c, len(sum.Agents)), Step{Type: Result, Seq: e.Seq, Label: "result", Text: c.Result, Turn: e.Turn, Call: c.ID})
}

func processStep(p index.Process) Step {
	return Step{
		Type: Process, Seq: p.ExecSeq, Label: summary.Program(p.Exe, p.Script, p.Argv),
		Text: summary.Arguments(p.Argv), Call: p.Call, Proc: p.Proc,
	}
}

func actionStep(sum *summary.Run, e *event.Attributed) Step {
	step := Step{
		Type: Action, Seq: e.Seq, Label: string(e.Op), Text: sum.Short(summary.Object(e.Event)),
		Note: strings.Join(summary.Remarks(e.Event), ", "), Turn: e.Turn, Call: e.Call, Proc: e.Proc, Event: e,
	}
	if e.Op == event.Before {
		step.Label, step.Note = "change", ""
	}
	if e.Dest != "" {
		step.Text += " → " + sum.Short(e.Dest)
	}
	step.Text = cmp.Or(step.Text, string(e.Kind))
	return step
}
