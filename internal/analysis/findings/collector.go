package findings

import (
	"cmp"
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
	classify  func(*event.Attributed) *Refusal

	effects   EffectDetector // nil in a run that kept no contents
	followers []Follower
	prompts   PromptMatcher

	event    *event.Attributed  // the current one
	current  []Candidate        // raised on the current event
	refusal  *Refusal           // of the current event, if it was refused
	refused  []refusedCandidate // raised on the current event, and not yet in a finding
	byClaim  map[claim][]*entry
	byConn   map[int64][]connectRef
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
		run: run, onFinding: onFinding, classify: func(*event.Attributed) *Refusal { return nil }, byClaim: map[claim][]*entry{},
		byKey: map[string]*entry{}, byRule: map[string][]*entry{}, byConn: map[int64][]connectRef{},
		accepted: acceptedSet{byKey: map[string]*entry{}, whole: map[string]bool{}},
	}
}

// Observe passes one event to each detector in turn. It updates the RunContext last, so
// that detectors see the run as it was before the action: a file that this event
// creates has not been created yet. Only the EffectDetector sees a change event.
func (c *Collector) Observe(e *event.Attributed, detectors []Detector) {
	c.Advance(e.Time)
	if e.Kind == event.Change {
		if c.effects != nil && e.Detail != event.DetailTakeBack && e.Detail != event.DetailUnlisted {
			c.effects.ObserveChange(e)
		}
		return
	}
	c.event, c.current, c.refusal = e, c.current[:0], nil
	if e.Blocked && len(detectors) > 0 {
		c.refusal = c.classify(e)
	}
	for _, d := range detectors {
		d.Observe(e)
	}
	c.flushRefused()
	if e.Op == event.Rename && e.Error == "" {
		c.followRename(e)
	}
	if e.Kind == event.Net && e.Op == event.Close {
		c.observeClose(e.Event)
	}
	c.run.observe(e)
}

// Candidates lists what has been raised on the current event so far, whether or not it
// became a finding, so that a detector can build on those before it. The list is valid
// until the next event.
func (c *Collector) Candidates() []Candidate { return c.current }

// Raise makes a finding of the candidate, or merges it into the finding that it
// duplicates. It returns that finding's ID, or "" if the candidate is quiet, accepted,
// about a refusal, or deferred until its effect is known.
func (c *Collector) Raise(candidate Candidate) string { return c.RaiseInto("", candidate) }

// RaiseInto is like Raise, but merges a candidate that is no duplicate into the finding
// with that ID, if there is one.
func (c *Collector) RaiseInto(id string, candidate Candidate) string {
	if !candidate.Quiet && c.prompts != nil {
		candidate.Asked = c.prompts.Candidate(&candidate)
	}
	return c.raise(id, candidate)
}

// raise is RaiseInto for a candidate whose Asked has been set.
func (c *Collector) raise(id string, candidate Candidate) string {
	if !candidate.Quiet {
		candidate.Fingerprint = candidate.fingerprint(c.run.Roots)
		switch r := c.refusalOf(&candidate); {
		case r != nil && r.Excuse != "", c.run.buildsMounts(candidate.Action):
			return ""
		case r != nil:
			candidate.Effect, candidate.Outcome = "", Blocked
			c.refused = append(c.refused, refusedCandidate{candidate, r})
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
	var e *entry
	if candidate.Loss == "" {
		e = cmp.Or(c.byKey[ruleKey], c.byKey[candidate.Fingerprint], c.byKey[id])
	}
	e = cmp.Or(e, c.lastIfFull(candidate.Rule))
	isFirst := e == nil
	if !isFirst {
		e.merge(candidate, c.run.Roots)
	} else {
		e = newEntry(candidate)
		c.register(e, candidate.Rule)
		c.byKey[ruleKey], c.byKey[candidate.Fingerprint] = e, e
		c.announce(e)
	}
	c.noteClaim(e, &candidate)
	c.noteConnect(e, &candidate, isFirst)
	e.noteForm(c.run, &candidate)
	return e.ID
}

// lastIfFull returns the last finding of a rule that has MaxPerRule, or else nil. A rule's refusals
// are counted apart, so that many of them cannot hide an action that went through.
func (c *Collector) lastIfFull(rule string) *entry {
	if ofRule := c.byRule[rule]; len(ofRule) == MaxPerRule {
		return ofRule[MaxPerRule-1]
	}
	return nil
}

// register gives a new finding its ID.
func (c *Collector) register(e *entry, rule string) {
	e.ID = "F" + strconv.Itoa(len(c.entries)+1)
	c.entries, c.byRule[rule], c.byKey[e.ID] = append(c.entries, e), append(c.byRule[rule], e), e
}

func (c *Collector) announce(e *entry) {
	if c.onFinding != nil {
		c.onFinding(new(e.finding()))
	}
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
	findings := make([]event.Finding, 0, len(c.entries))
	for _, e := range c.entries {
		if !e.replaced {
			findings = append(findings, e.finding())
		}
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
