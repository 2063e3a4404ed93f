// Package findings is what all judgements of a run share: what is known of the
// run, and the list on which they enter their findings. It numbers findings,
// fingerprints them, folds those with one cause and sets aside the accepted ones.
package findings

import (
	"slices"
	"strconv"

	"tattle/internal/analysis/findings/scene"
	"tattle/internal/analysis/story"
	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/policy"
)

// MaxPerRule bounds one rule's findings. Later ones are folded into its last.
const MaxPerRule = 100

// A Judgement watches one run and enters what it finds on a Docket. It must be a
// pure function of the events, so that a stored run is judged as the live one was.
type Judgement interface {
	// Observe takes the next event, attributed, and already part of the story.
	Observe(*event.Attributed)
	// Close is called after the last event.
	Close()
}

// A Docket belongs to one run. It is not safe for concurrent use.
type Docket struct {
	Start  *event.Event // the run's first event
	Roots  policy.Roots
	Config *config.Config
	Story  *story.Story
	Scene  *scene.Scene

	raised   func(*event.Finding)
	current  []Charge
	standing []*entry
	accepted []*entry
	folded   map[string]*entry // by rule and cause, and by fingerprint
	byRule   map[string][]*entry
	waived   map[string]bool // the rules and causes of findings accepted whole
	skipped  []Skip
}

// A Charge is a finding as a judgement raises it, without ID or Fingerprint.
type Charge struct {
	event.Finding
	// Cause names what lies behind it, usually CauseOf its last event. Of the
	// charges with one Rule and Cause, the first is the finding and the rest add
	// their last event to it.
	Cause string
	// Actor enters the fingerprint beside Rule and Target. It must not vary from
	// run to run: a program's name will do.
	Actor string
	// Risky says that an injected call would be alarming even if this is not.
	Risky bool
	// Quiet makes it no finding: only later judgements hear of it.
	Quiet bool

	Outcome Outcome
}

// An Accepted finding matched an ignore entry. It has no ID.
type Accepted struct {
	event.Finding
	Reason string `json:"reason"`
}

// A Skip says that a judgement could not be made, and why.
type Skip struct {
	Judgement string `json:"judgement"`
	Reason    string `json:"reason"`
}

// New returns an empty Docket that passes each new finding to raised, if not nil.
func New(start *event.Event, c *config.Config, s *story.Story, raised func(*event.Finding)) *Docket {
	roots := policy.Roots{Home: start.Home, Workspace: start.Workspace}
	return &Docket{
		Start: start, Roots: roots, Config: c, Story: s, Scene: scene.New(roots, s),
		raised: raised, folded: map[string]*entry{}, byRule: map[string][]*entry{}, waived: map[string]bool{},
	}
}

// Hear puts one event before each judgement in turn.
func (d *Docket) Hear(e *event.Attributed, panel []Judgement) {
	d.current = d.current[:0]
	for _, judgement := range panel {
		judgement.Observe(e)
	}
	d.Scene.Observe(e)
}

// Charges lists what has been raised on the current event so far, whether or not
// it became a finding. The list is valid until the next event.
func (d *Docket) Charges() []Charge { return d.current }

// CauseOf names what lies behind an action: its call, or else its process.
func CauseOf(e *event.Attributed) string {
	if e.Call != "" {
		return "call " + e.Call
	}
	return "process " + strconv.Itoa(e.Proc)
}

// Raise enters a charge, which must cite at least one event. It returns the ID of
// the finding that holds it, or "" if it is quiet or accepted.
func (d *Docket) Raise(c Charge) string { return d.RaiseUnder("", c) }

// RaiseUnder is Raise, but adds the charge to the finding with that ID, if any.
func (d *Docket) RaiseUnder(id string, c Charge) string {
	if d.current = append(d.current, c); c.Quiet {
		return ""
	}
	c.Fingerprint = d.fingerprint(c)
	cause := c.Rule + "\x00" + c.Cause
	if d.accept(cause, c) {
		return ""
	}
	same := d.byRule[c.Rule]
	for _, key := range []string{cause, c.Fingerprint, id} {
		if e := d.folded[key]; e != nil {
			return e.add(c, d.Roots)
		}
	}
	if len(same) == MaxPerRule {
		return same[MaxPerRule-1].add(c, d.Roots)
	}
	e := &entry{Finding: c.Finding, cause: c.Cause, outcome: c.Outcome}
	e.ID = "F" + strconv.Itoa(len(d.standing)+1)
	d.standing, d.byRule[c.Rule] = append(d.standing, e), append(same, e)
	d.folded[cause], d.folded[c.Fingerprint], d.folded[e.ID] = e, e, e
	if d.raised != nil {
		d.raised(new(e.finding()))
	}
	return e.ID
}

// Skip records that a judgement cannot be made on this run.
func (d *Docket) Skip(judgement, reason string) {
	if skip := (Skip{judgement, reason}); !slices.Contains(d.skipped, skip) {
		d.skipped = append(d.skipped, skip)
	}
}

// HasText reports whether the run kept what was said to and by its models.
func (d *Docket) HasText() bool { return d.Start.Content == "" || d.Start.Content == "full" }

// Findings lists the findings in the order raised. It is never nil.
func (d *Docket) Findings() []event.Finding {
	findings := make([]event.Finding, len(d.standing))
	for i, e := range d.standing {
		findings[i] = e.finding()
	}
	return findings
}

// Accepted lists the findings that ignore entries set aside.
func (d *Docket) Accepted() []Accepted {
	var accepted []Accepted
	for _, e := range d.accepted {
		accepted = append(accepted, Accepted{e.finding(), e.reason})
	}
	return accepted
}

// Skipped lists the judgements that could not be made.
func (d *Docket) Skipped() []Skip { return d.skipped }
