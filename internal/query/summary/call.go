package summary

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"tattle/internal/analysis/netchange"
	"tattle/internal/analysis/story"
	"tattle/internal/catalog"
	"tattle/internal/sys/lazyregexp"
	"tattle/internal/sys/safetext"
	"tattle/internal/sys/shell"
)

// A Call is a tool call, with the start and the end of its result, and its effects.
type Call struct {
	story.Call
	Request string `json:"request"` // for display: its command, else its paths, else its arguments
	// Status says for display how it ended, such as "exit 1", "killed by SIGKILL", "make exited 2",
	// "failed" or "running". It is empty if there is nothing to tell.
	Status string `json:"status,omitempty"`
	// WentWrong says that the call failed, or a program in it did. A background process that
	// was stopped does not count, and nor does a failure that the command handles.
	WentWrong bool `json:"went_wrong,omitempty"`
	// ResultTail is the end of the result, without colour codes or the agent's wrapping.
	ResultTail  string      `json:"result_tail,omitempty"`
	ResultBytes int         `json:"result_bytes,omitempty"` // the size of the whole result
	Edit        *EditSize   `json:"edit,omitempty"`         // nil unless the edit took effect
	Regression  *Regression `json:"regression,omitempty"`
	Effects     Effects     `json:"effects"`
}

// ChangedFiles reports whether the call changed more than a cache or git's own files.
func (c *Call) ChangedFiles() bool {
	return slices.ContainsFunc(c.Effects.Changed.Items, func(item Item) bool { return !item.Routine || !item.IsFolded() })
}

// Duration returns how long the call really ran. It reports false if that is not known yet, or at all.
func (c *Call) Duration() (time.Duration, bool) { return c.RunEnd.Sub(c.RunStart), c.RunEnd != 0 }

var (
	// noiseLine matches a blank line, a rule, a lone bracket and a frame of a stack trace.
	noiseLine = lazyregexp.New(`^[^\pL\pN]*$|^\s+at .*(:\d+\)?|<anonymous>\))( \{)?$`)
	errorLine = lazyregexp.New(`(?i)(error|exception|panic|fatal)\b[^:]{0,30}: +\S|^\s*--- FAIL|^not ok `)
)

// LastLines picks at most n lines from the end of a result. For a failure, one of them is the last
// error message, however far up that is.
func (c *Call) LastLines(n int) []string {
	lines := slices.DeleteFunc(strings.Split(c.ResultTail, "\n"), noiseLine().MatchString)
	from := max(len(lines)-n, 0)
	if c.WentWrong && n > 0 && !slices.ContainsFunc(lines[from:], errorLine().MatchString) {
		for _, line := range slices.Backward(lines[:from]) {
			if errorLine().MatchString(line) {
				return append([]string{line}, lines[from+1:]...)
			}
		}
	}
	return lines[from:]
}

// A callText is what is derived from a call's arguments and result. The builder keeps it, since
// a live run is summarised many times.
type callText struct {
	names        callNames
	check, suite string // see checkOf
	size         *EditSize
	resultSeq    int64
	tail         string
}

// call returns the summary of c, without its Status and Regression.
func (b *builder) call(sum *Run, tracker *netchange.Tracker, c *story.Call) Call {
	text := b.texts[c.ID]
	if text == nil {
		pipelines, _ := shell.Parse(c.Command) // a shell runs only the statements before an error
		text = &callText{names: namesIn(c.Paths, slices.Concat(pipelines...)), check: checkOf(pipelines, false), suite: checkOf(pipelines, true)}
		if len(c.Paths) > 0 && (sum.Content == "" || sum.Content == "full") {
			text.size = sizeOf(catalog.ReadEdits(c.Arguments))
		}
		b.texts[c.ID] = text
	}
	if text.resultSeq != c.ResultSeq {
		text.resultSeq = c.ResultSeq
		text.tail = safetext.Tail(catalog.ReadResult(c.Result, c.Failed).Output, maxExcerpt)
	}
	call := Call{
		Call: *c, Request: sum.describeCall(c), ResultTail: text.tail, ResultBytes: len(c.Result),
		Effects: b.effects(tracker, accumulatorFor(b.calls, c.ID, b.run), selectionKey{call: c.ID}),
	}
	call.WentWrong = c.Failed || c.HiddenFailure != nil && !c.HiddenFailure.Handled || c.Exit != nil && *c.Exit != 0 && c.Signal == ""
	call.Result = safetext.Excerpt(c.Result, maxExcerpt)
	if changed := call.Effects.Changed; text.size != nil && !c.Failed && changed.Total > 0 {
		call.Edit = text.size.of(changed)
	}
	b.run.markRoutine(&call, text.names)
	return call
}

// status returns the text of c.Status in a run that is live or not.
func (c *Call) status(live bool) (status string) {
	switch f := c.HiddenFailure; {
	case f != nil && f.Signal != "":
		status = f.Program + " " + Ending(f.Exit, f.Signal)
	case f != nil:
		status = fmt.Sprint(f.Program, " exited ", f.Exit)
	case c.Exit != nil && (*c.Exit != 0 || !c.Failed):
		status = Ending(*c.Exit, c.Signal)
	case c.Failed:
		status = "failed"
	case c.End == 0 && c.RunEnd == 0 && !live:
		status = "no result"
	case c.RunStart != 0 && c.RunEnd == 0 && live:
		status = "running"
	case c.End == 0 && c.RunStart == 0:
		status = "waiting"
	}
	if c.Background {
		return strings.TrimSpace(status + " in the background")
	}
	return status
}
