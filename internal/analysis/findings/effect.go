package findings

import (
	"fmt"
	"slices"

	"tattle/internal/config"
	"tattle/internal/event"
)

// LostWorkRule is the rule of a finding about lost work that no other rule suspected.
const LostWorkRule = "destruction.lost-work"

// An Effect says how a candidate about destroyed files relates to the work that was really
// lost. It matters only in a run that kept contents.
type Effect string

// The values of a clause's "lost-work".
const (
	// NeedsLoss makes the candidate a finding only if work was lost, or if the record cannot tell.
	NeedsLoss Effect = "required"
	// ShowsLoss makes the finding name the lost work, in place of a second finding.
	ShowsLoss Effect = "shown"
)

// UnmarshalText reads a clause's "lost-work".
func (e *Effect) UnmarshalText(text []byte) error {
	if *e = Effect(text); *e != NeedsLoss && *e != ShowsLoss {
		return fmt.Errorf("unknown value %q: use %s or %s", text, NeedsLoss, ShowsLoss)
	}
	return nil
}

// An EffectDetector judges what commands did to files. It alone sees change events.
type EffectDetector interface {
	ObserveChange(*event.Attributed)
	// Advance says that every event older than now has been observed.
	Advance(now event.Time)
	// Defer offers a candidate with NeedsLoss, and reports whether the detector took it.
	Defer(*event.Attributed, Candidate) bool
}

// A Follower is a Detector that builds on other detectors' candidates.
type Follower interface {
	// Follow takes an earlier action, for which [Collector.Candidates] has a candidate only now.
	Follow(*event.Attributed)
}

// SetEffectDetector makes d the run's EffectDetector.
func (c *Collector) SetEffectDetector(d EffectDetector) { c.effects = d }

// AddFollower makes f see the candidates of [Collector.RaiseLate].
func (c *Collector) AddFollower(f Follower) { c.followers = append(c.followers, f) }

// Advance says that every event older than now has been observed.
func (c *Collector) Advance(now event.Time) {
	if c.effects != nil {
		c.effects.Advance(now)
	}
}

// RaiseLate is like Raise, for an action that was observed earlier. It leaves the
// candidate's Asked as it is.
func (c *Collector) RaiseLate(e *event.Attributed, candidate Candidate) string {
	current := c.current
	c.current, candidate.Effect = nil, ""
	id := c.raise("", candidate)
	for _, f := range c.followers {
		f.Follow(e)
	}
	c.current = current
	return id
}

// SetLoss sets what a finding says about lost work, and raises its severity to at least the
// given one. asked is the words that asked for all of the loss, or "". It reports false if there
// is no such finding, or if that is about another call.
func (c *Collector) SetLoss(id, call, loss, asked string, severity event.Severity) bool {
	e := c.byKey[id]
	if e == nil || e.Call != call {
		return false
	}
	e.asked.Add(asked)
	e.loss, e.Severity = loss, max(e.Severity, severity)
	return true
}

// AcceptByTarget reports whether an ignore entry that names a target accepts the candidate,
// which is then listed as accepted.
func (c *Collector) AcceptByTarget(candidate Candidate) bool {
	return slices.ContainsFunc(c.run.Config.Ignore, func(ignore config.Ignore) bool {
		return ignore.Target != "" && ignore.Fingerprint == "" && covers(ignore, &candidate, c.run.Roots)
	}) && c.accepted.add(c.run, candidate.ruleKey(), candidate)
}
