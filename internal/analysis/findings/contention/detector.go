package contention

import (
	"fmt"
	"strings"
	"time"

	"tattle/internal/analysis/findings"
	"tattle/internal/analysis/story"
	"tattle/internal/event"
)

// A shorter wait, with fewer retries, is in the report but is no finding.
const (
	notableWait    = time.Second
	notableRetries = 3
)

// Rules describes the findings.
var Rules = []findings.Rule{
	{
		ID: "contention.wait", Title: "One agent waited on another", Severity: event.Low, Category: "contention",
		Definition: "An agent waits on another's lock or file for a second in all, or through three retries.",
	},
	{
		ID: "contention.stale-read", Title: "One agent rewrote a file that another had read", Severity: event.Low, Category: "contention",
		Definition: "The reader is still at work then, and neither agent started the other.",
	},
	{
		ID: "contention.lost-update", Title: "One agent wrote over another's change without reading it", Severity: event.Medium, Category: "contention",
		Definition: "An agent reads a file, another rewrites it, and the first then writes it without reading it again.",
	},
}

type judgement struct {
	*findings.Docket
	tracker
	totals  map[string]*Wait // by agent, holder and path
	counted map[*Wait]int64  // the retries of each wait that are in its total
}

// New returns the judgement of the agents in one run.
func New(d *findings.Docket) (findings.Judgement, error) {
	j := &judgement{Docket: d, totals: map[string]*Wait{}, counted: map[*Wait]int64{}}
	j.tracker = tracker{
		related:    func(a, b string) bool { return startedBy(d.Story, a, b) || startedBy(d.Story, b, a) },
		onWait:     j.wait,
		onConflict: j.conflict,
	}
	return j, nil
}

func startedBy(s *story.Story, agent, ancestor string) bool {
	for a := s.Agent(agent); a != nil; a = s.Agent(a.Parent) {
		if a.Parent == ancestor {
			return true
		}
	}
	return false
}

func (j *judgement) Observe(e *event.Attributed) {
	if t, ok := touchOf(e, "", e.Agent); ok {
		j.add(t)
	}
}

func (j *judgement) wait(w *Wait) {
	cause := w.Agent + "\x00" + w.On + "\x00" + w.Path
	total := j.totals[cause]
	if total == nil {
		total = &Wait{Events: w.Events, call: w.call}
		j.totals[cause] = total
	}
	retries, seen := j.counted[w]
	if !seen {
		total.Waited += w.Waited
	}
	total.Retries += w.Retries - retries
	j.counted[w] = w.Retries
	if total.Waited < notableWait && total.Retries < notableRetries {
		return
	}
	c := charge(0, w.Path, cause, total.call, total.Events)
	c.Detail = fmt.Sprintf("%s waited %s on %s for %s", w.Agent, total.Waited.Round(time.Millisecond), w.On, j.Roots.Shorten(w.Path))
	if total.Retries > 0 {
		c.Detail += fmt.Sprintf(", with %d retries", total.Retries)
	}
	j.Revise(c)
}

func (j *judgement) conflict(c *Conflict) {
	rule, detail := 1, "%[2]s rewrote %[3]s after %[1]s had read it"
	if c.Overwritten {
		rule, detail = 2, "%s wrote over %s's change to %s"
	}
	charge := charge(rule, c.Path, c.Reader+"\x00"+c.Writer, c.call, c.Events)
	charge.Detail = fmt.Sprintf(detail, c.Reader, c.Writer, j.Roots.Shorten(c.Path))
	j.Raise(charge)
}

func charge(rule int, path, cause, call string, refs []Ref) findings.Charge {
	c := Rules[rule].Charge(&event.Attributed{Event: &event.Event{Target: path}})
	c.Cause, c.Call, c.Events = cause, call, nil
	c.Actor, _, _ = strings.Cut(cause, "\x00")
	for _, ref := range refs {
		c.Events = append(c.Events, ref.Seq)
	}
	return c
}

// Close raises the stale reads, as only now is it known who went on working.
func (j *judgement) Close() {
	j.finish()
	active := map[string]event.Time{}
	for _, t := range j.Story.Turns() {
		active[t.Agent] = t.Start
	}
	for _, c := range j.conflicts {
		if !c.Overwritten && active[c.Reader] > c.at {
			j.conflict(c)
		}
	}
}
