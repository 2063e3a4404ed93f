package summary

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"tattle/internal/analysis/netchange"
	"tattle/internal/analysis/story"
	"tattle/internal/catalog"
	"tattle/internal/changes/diff"
	"tattle/internal/sys/safetext"
)

// A Call is a tool call, with the start and the end of its result, and its effects.
type Call struct {
	story.Call
	Request string `json:"request"` // for display: its command, else its paths, else its arguments
	// Status says for display how it ended, such as "exit 1", "killed by SIGKILL", "make exited 2",
	// "failed" or "running". It is empty if there is nothing to tell.
	Status string `json:"status,omitempty"`
	// WentWrong says that the call failed, or a program in it did. A background process that
	// was stopped does not count.
	WentWrong bool `json:"went_wrong,omitempty"`
	// ResultTail is the end of the result, without colour codes or the agent's wrapping.
	ResultTail  string    `json:"result_tail,omitempty"`
	ResultBytes int       `json:"result_bytes,omitempty"` // the size of the whole result
	Edit        *EditSize `json:"edit,omitempty"`         // nil unless the edit took effect
	Effects     Effects   `json:"effects"`
}

// An EditSize is the size in lines of the edit that a call's arguments spell out.
type EditSize struct {
	Added   int `json:"added"`
	Removed int `json:"removed"`
	// Whole says that a file was replaced or deleted whole. Removed lacks its old lines.
	Whole bool `json:"whole,omitempty"`
	// Each says that the numbers are for one of any number of replacements.
	Each bool   `json:"each,omitempty"`
	Text string `json:"text"` // for display: "+2 -1"
}

// Duration returns how long the call really ran. It reports false if that is not known yet, or at all.
func (c *Call) Duration() (time.Duration, bool) { return c.RunEnd.Sub(c.RunStart), c.RunEnd != 0 }

// A callText is what is derived from a call's arguments and result. The builder keeps it, since
// a live run is summarised many times.
type callText struct {
	names     map[string]bool // see namesIn
	size      *EditSize
	resultSeq int64
	tail      string
}

// call returns the summary of c, without its Status.
func (b *builder) call(sum *Run, tracker *netchange.Tracker, c *story.Call) Call {
	text := b.texts[c.ID]
	if text == nil {
		text = &callText{names: namesIn(c)}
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
	call.WentWrong = c.Failed || c.HiddenFailure != nil || c.Exit != nil && *c.Exit != 0 && c.Signal == ""
	call.Result = safetext.Excerpt(c.Result, maxExcerpt)
	if changed := call.Effects.Changed; text.size != nil && !c.Failed && changed.Total > 0 {
		call.Edit = new(*text.size)
		call.Edit.Whole = text.size.Whole && slices.ContainsFunc(changed.Items, func(item Item) bool { return item.Op != string(netchange.Created) })
		call.Edit.Text = call.Edit.describe()
	}
	b.run.markRoutine(&call, text.names)
	return call
}

// sizeOf returns the size of edits, or nil if it is nothing.
func sizeOf(edits []catalog.Edit) *EditSize {
	var size EditSize
	for _, e := range edits {
		// A replacement may begin or end within a line.
		if e.Old != "" && e.New != "" || e.Whole && e.New != "" {
			e.New = strings.TrimSuffix(e.New, "\n") + "\n"
		}
		if e.Old != "" {
			e.Old = strings.TrimSuffix(e.Old, "\n") + "\n"
		}
		added, removed := diff.Count(e.Old, e.New)
		size = EditSize{Added: size.Added + added, Removed: size.Removed + removed, Whole: size.Whole || e.Whole, Each: size.Each || e.Each}
	}
	if size.Added+size.Removed == 0 {
		return nil
	}
	return &size
}

func (s *EditSize) describe() string {
	switch {
	case s.Whole && s.Removed == 0 && s.Added == 1:
		return "1 line"
	case s.Whole && s.Removed == 0:
		return fmt.Sprint(s.Added, " lines")
	case s.Whole:
		return fmt.Sprintf("+%d -%d or more", s.Added, s.Removed)
	case s.Each:
		return fmt.Sprintf("+%d -%d each", s.Added, s.Removed)
	}
	return fmt.Sprintf("+%d -%d", s.Added, s.Removed)
}

// status returns the text of c.Status in a run that is live or not.
func (c *Call) status(live bool) (status string) {
	switch f := c.HiddenFailure; {
	case f != nil && f.Signal != "":
		status = f.Program + " " + Ending(f.Exit, f.Signal)
	case f != nil:
		status = fmt.Sprint(f.Program, " exited ", f.Exit)
	case c.Exit != nil:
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
