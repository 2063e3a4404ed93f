package findings

import (
	"slices"
	"strconv"
	"strings"

	"tattle/internal/event"
)

// MaxPerRule bounds one rule's findings. Later candidates are merged into its last finding.
const MaxPerRule = 100

// A Detector watches one run and raises candidates on a [Collector]. It must be a pure
// function of the events, so that a stored run gives the same findings as the live one.
type Detector interface {
	// Observe takes the next event. The run's story already includes it.
	Observe(*event.Attributed)
	// Close is called after the last event.
	Close()
}

// A Collector turns one run's candidates into findings. It is not safe for concurrent
// use. The zero value has no findings, and cannot take any.
type Collector struct {
	run       *RunContext
	onFinding func(*event.Finding)

	effects   EffectDetector // nil in a run that kept no contents
	followers []Follower

	event    *event.Attributed // the current one
	current  []Candidate       // raised on the current event
	entries  []*entry          // the findings, in the order raised
	byKey    map[string]*entry // the same, by ruleKey, by fingerprint and by ID
	byRule   map[string][]*entry
	accepted acceptedSet
	skipped  []Skip
}

// A Skip says that something could not be checked in this run, and why.
type Skip struct {
	Detector string `json:"judgement"` // the detector, or the part of one, that did not run
	Reason   string `json:"reason"`
}

// NewCollector returns an empty Collector. It passes each new finding to onFinding,
// unless that is nil.
func NewCollector(run *RunContext, onFinding func(*event.Finding)) *Collector {
	return &Collector{
		run: run, onFinding: onFinding, byKey: map[string]*entry{}, byRule: map[string][]*entry{},
		accepted: acceptedSet{byKey: map[string]*entry{}, whole: map[string]bool{}},
	}
}

// Observe passes one event to each detector in turn. It updates the RunContext last, so
// that detectors see the run as it was before the action: a file that this event
// creates has not been created yet. Only the EffectDetector sees a change event.
func (c *Collector) Observe(e *event.Attributed, detectors []Detector) {
	c.Advance(e.Time)
	if e.Kind == event.Change {
		if c.effects != nil {
			c.effects.ObserveChange(e)
		}
		return
	}
	c.event, c.current = e, c.current[:0]
	for _, d := range detectors {
		d.Observe(e)
	}
	c.run.observe(e)
}

// Candidates lists what has been raised on the current event so far, whether or not it
// became a finding, so that a detector can build on those before it. The list is valid
// until the next event.
func (c *Collector) Candidates() []Candidate { return c.current }

// Raise makes a finding of the candidate, or merges it into the finding that it
// duplicates. It returns that finding's ID, or "" if the candidate is quiet, accepted or
// deferred until its effect is known.
func (c *Collector) Raise(candidate Candidate) string { return c.RaiseInto("", candidate) }

// RaiseInto is like Raise, but merges a candidate that is no duplicate into the finding
// with that ID, if there is one.
func (c *Collector) RaiseInto(id string, candidate Candidate) string {
	if !candidate.Quiet {
		candidate.Fingerprint = candidate.fingerprint(c.run.Roots)
		switch {
		case c.accepted.add(c.run, candidate.ruleKey(), candidate):
		case candidate.Effect == NeedsLoss && c.effects != nil && c.effects.Defer(c.event, candidate):
			return ""
		default:
			candidate.ID = c.add(id, candidate)
		}
	}
	c.current = append(c.current, candidate)
	return candidate.ID
}

// add returns the ID of the finding that the candidate makes, or is merged into.
func (c *Collector) add(id string, candidate Candidate) string {
	ruleKey := candidate.ruleKey()
	for _, key := range []string{ruleKey, candidate.Fingerprint, id} {
		if e := c.byKey[key]; e != nil && candidate.Loss == "" {
			e.merge(candidate, c.run.Roots)
			return e.ID
		}
	}
	ofRule := c.byRule[candidate.Rule]
	if len(ofRule) == MaxPerRule {
		last := ofRule[MaxPerRule-1]
		last.merge(candidate, c.run.Roots)
		return last.ID
	}
	e := newEntry(candidate)
	e.ID = "F" + strconv.Itoa(len(c.entries)+1)
	c.entries, c.byRule[candidate.Rule] = append(c.entries, e), append(ofRule, e)
	c.byKey[ruleKey], c.byKey[candidate.Fingerprint], c.byKey[e.ID] = e, e, e
	if c.onFinding != nil {
		c.onFinding(new(e.finding()))
	}
	return e.ID
}

// RaiseOrUpdate is like Raise, for something that goes on, such as a loop. If the
// finding exists, the candidate's Detail and Events replace the finding's.
func (c *Collector) RaiseOrUpdate(candidate Candidate) {
	e := c.byKey[candidate.ruleKey()]
	if e == nil {
		c.Raise(candidate)
		return
	}
	e.Detail, e.Events = candidate.Detail, candidate.Events[:min(len(candidate.Events), MaxEvents)]
}

// Skip records that something cannot be checked in this run.
func (c *Collector) Skip(what, reason string) {
	if skip := (Skip{what, reason}); !slices.Contains(c.skipped, skip) {
		c.skipped = append(c.skipped, skip)
	}
}

// Findings lists the findings in the order raised. It is never nil.
func (c *Collector) Findings() []event.Finding {
	findings := make([]event.Finding, len(c.entries))
	for i, e := range c.entries {
		findings[i] = e.finding()
	}
	return findings
}

// Accepted lists the findings that the config's ignore entries set aside.
func (c *Collector) Accepted() []Accepted {
	var accepted []Accepted
	for _, e := range c.accepted.entries {
		accepted = append(accepted, Accepted{e.finding(), e.acceptedFor})
	}
	return accepted
}

// Skipped lists what could not be checked.
func (c *Collector) Skipped() []Skip { return c.skipped }

const rulePrefix = "rule "

// SkipRule records that one of the config's rules could not be evaluated on some events.
func (c *Collector) SkipRule(id, reason string) { c.Skip(rulePrefix+id, reason) }

// IsRule reports whether s is about one of the config's rules, which may therefore have
// missed a finding.
func (s Skip) IsRule() bool { return strings.HasPrefix(s.Detector, rulePrefix) }
