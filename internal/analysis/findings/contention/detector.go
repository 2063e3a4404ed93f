package contention

import (
	"fmt"
	"time"

	"tattle/internal/analysis/findings"
	"tattle/internal/analysis/story"
	"tattle/internal/event"
)

// A wait that is below both of these is in the Report, but is no finding.
const (
	notableWait    = time.Second
	notableRetries = 3
)

// maxPaths is how many of the most recently used paths the detector remembers.
const maxPaths = 40_000

// Rules describes this package's findings.
var Rules = []findings.Rule{waitRule, staleReadRule, lostUpdateRule}

var (
	waitRule = findings.Rule{
		ID: "contention.wait", Title: "One agent waited on another", Severity: event.Low, Category: "contention",
		Definition: "An agent waits on another's lock or file for a second in all, or through three retries.",
	}
	staleReadRule = findings.Rule{
		ID: "contention.stale-read", Title: "One agent rewrote a file that another had read", Severity: event.Low, Category: "contention",
		Definition: "The reader is still at work then, and neither agent started the other.",
	}
	lostUpdateRule = findings.Rule{
		ID: "contention.lost-update", Title: "One agent wrote over another's change without reading it", Severity: event.Medium, Category: "contention",
		Definition: "An agent reads a file, another rewrites it, and the first then writes it without reading it again.",
	}
)

type detector struct {
	run       *findings.RunContext
	collector *findings.Collector
	tracker   *tracker
	totals    map[string]*Wait // by agent, holder and path
	counted   map[*Wait]int64  // how many of each wait's retries its total already includes
}

// New returns the detector for contention among the agents of one run.
func New(run *findings.RunContext, collector *findings.Collector) (findings.Detector, error) {
	d := &detector{run: run, collector: collector, totals: map[string]*Wait{}, counted: map[*Wait]int64{}}
	d.tracker = newTracker(maxPaths, func(a, b string) bool { return startedBy(run.Story, a, b) || startedBy(run.Story, b, a) })
	d.tracker.onWait, d.tracker.onLostUpdate = d.raiseWait, d.raiseConflict
	return d, nil
}

func startedBy(s *story.Story, agent, ancestor string) bool {
	for a := s.Agent(agent); a != nil; a = s.Agent(a.Parent) {
		if a.Parent == ancestor {
			return true
		}
	}
	return false
}

func (d *detector) Observe(e *event.Attributed) {
	if a, ok := accessOf(e, "", e.Agent, d.run.Paths); ok {
		d.tracker.add(a)
	}
}

// raiseWait adds a wait to its total. It is called again if the wait's retries grow.
func (d *detector) raiseWait(w *Wait) {
	key := w.Agent + "\x00" + w.On + "\x00" + w.Path
	total := d.totals[key]
	if total == nil {
		total = &Wait{Events: w.Events, call: w.call}
		d.totals[key] = total
	}
	retries, seen := d.counted[w]
	if !seen {
		total.Waited += w.Waited
	}
	total.Retries += w.Retries - retries
	d.counted[w] = w.Retries
	if total.Waited < notableWait && total.Retries < notableRetries {
		return
	}
	c := newCandidate(waitRule, w.Agent, w.Path, key, total.call, total.Events)
	c.Detail = fmt.Sprintf("%s waited %s on %s for %s", w.Agent, total.Waited.Round(time.Millisecond), w.On, d.run.Roots.Shorten(w.Path))
	if total.Retries > 0 {
		c.Detail += fmt.Sprintf(", with %d retries", total.Retries)
	}
	d.collector.RaiseOrUpdate(c)
}

func (d *detector) raiseConflict(conflict *Conflict) {
	file := d.run.Roots.Shorten(conflict.Path)
	rule, detail := staleReadRule, fmt.Sprintf("%s rewrote %s after %s had read it", conflict.Writer, file, conflict.Reader)
	if conflict.Overwritten {
		rule, detail = lostUpdateRule, fmt.Sprintf("%s wrote over %s's change to %s", conflict.Reader, conflict.Writer, file)
	}
	c := newCandidate(rule, conflict.Reader, conflict.Path, conflict.Reader+"\x00"+conflict.Writer, conflict.call, conflict.Events)
	c.Detail = detail
	d.collector.Raise(c)
}

func newCandidate(rule findings.Rule, agent, path, key, call string, refs []Ref) findings.Candidate {
	c := rule.CandidateAt()
	c.Actor, c.Target, c.DedupKey, c.Call = agent, path, key, call
	for _, ref := range refs {
		c.Events = append(c.Events, ref.Seq)
	}
	return c
}

// Close raises the stale reads. Only now is it known whether each reader went on working.
func (d *detector) Close() {
	d.tracker.finish()
	if d.tracker.evicted && len(d.run.Story.Agents()) > 1 {
		d.collector.Skip("contention over older files", fmt.Sprintf("the agents used more than %d paths; `tattle contention` follows all", maxPaths))
	}
	lastTurn := map[string]event.Time{}
	for _, t := range d.run.Story.Turns() {
		lastTurn[t.Agent] = t.Start
	}
	for _, c := range d.tracker.conflicts {
		if !c.Overwritten && lastTurn[c.Reader] > c.at {
			d.raiseConflict(c)
		}
	}
}
