// Package loops finds an agent that keeps making a call which keeps failing in
// the same way.
package loops

import (
	"cmp"
	"fmt"
	"slices"

	"tattle/internal/analysis/findings"
	"tattle/internal/analysis/story"
	"tattle/internal/event"
)

const (
	defaultRepeats = 3
	maxCycle       = 3 // calls
)

// Rules describes the one finding.
var Rules = []findings.Rule{{
	ID: "loop", Title: "Repeated a call that fails in the same way", Severity: event.Medium, Category: "loop",
	Definition: "The same or nearly the same call fails with the same result loops.repeats times, with at most two other calls between tries.",
}}

// A streak is the tries of one call that have failed alike.
type streak struct {
	attempt
	calls  []*story.Call // the first few
	count  int
	began  int // the places of its first and latest try among the agent's calls
	latest int
	turn   int    // of its latest try
	first  string // what its first tries had cost when it was reported
	echo   bool   // it is part of a cycle that another streak reported
	spent  story.Bill
}

// An agent is what is remembered of one conversation.
type agent struct {
	calls   int
	streaks []*streak
}

type judgement struct {
	*findings.Docket
	repeats int
	agents  map[string]*agent
}

// New returns the judgement.
func New(d *findings.Docket) (findings.Judgement, error) {
	j := &judgement{d, cmp.Or(d.Config.Loops.Repeats, defaultRepeats), map[string]*agent{}}
	if d.Start.Content == "none" {
		d.Skip("loops", "the run kept no calls or results (--content none)")
		j.agents = nil
	}
	return j, nil
}

func (j *judgement) Observe(e *event.Attributed) {
	if e.Kind != event.Model || j.agents == nil {
		return
	}
	for _, m := range e.Messages {
		if c := j.Story.Call(m.Call); c != nil && c.ResultSeq == e.Seq {
			j.finished(c)
		}
	}
}

func (j *judgement) finished(c *story.Call) {
	a := j.agents[c.Agent]
	if a == nil {
		a = new(agent)
		j.agents[c.Agent] = a
	}
	a.calls++
	try := newAttempt(c)
	// A streak ends when it is left alone, or when its call comes out differently.
	a.streaks = slices.DeleteFunc(a.streaks, func(s *streak) bool {
		return a.calls-s.latest > maxCycle || s.text == try.text && s.outcome != try.outcome
	})
	if !c.Failed {
		return
	}
	i := slices.IndexFunc(a.streaks, func(s *streak) bool { return s.repeatedBy(try) })
	if i < 0 {
		i = len(a.streaks)
		a.streaks = append(a.streaks, &streak{attempt: try, began: a.calls, turn: c.Turn - 1})
	}
	s := a.streaks[i]
	s.attempt, s.latest = try, a.calls
	if s.turn == c.Turn {
		return // the model had not yet seen the other try fail
	}
	for s.turn < c.Turn {
		s.turn++
		if t := j.Story.Turn(s.turn); t != nil && t.Agent == c.Agent {
			s.spent.Add(t.Usage)
		}
	}
	if s.count++; len(s.calls) < max(j.repeats, findings.MaxEvents) {
		s.calls = append(s.calls, c)
	}
	if s.count == j.repeats {
		s.echo = slices.ContainsFunc(a.streaks, func(other *streak) bool { return other.first != "" && other.latest > s.began })
	}
	if s.count >= j.repeats && !s.echo {
		j.report(s)
	}
}

func (j *judgement) report(s *streak) {
	decisive := s.calls[j.repeats-1]
	c := Rules[0].Charge(&event.Attributed{Event: &event.Event{Target: describe(s.calls[0])}})
	c.Call, c.Cause, c.Events = decisive.ID, s.calls[0].ID, nil
	for _, call := range s.calls {
		c.Events = append(c.Events, call.Seq)
	}
	spent := s.spent.Total()
	if s.first == "" {
		s.first = fmt.Sprintf("%s failed %d times in the same way, for %s", c.Target, s.count, describeCost(spent))
		c.Detail, c.Usage = s.first, &spent
	} else {
		c.Detail = fmt.Sprintf("%s; it went on to %d times and %s", s.first, s.count, describeCost(spent))
	}
	j.Revise(c)
}

func (j *judgement) Close() {}

func describeCost(u event.Usage) string {
	if u.CostUSD == nil {
		return fmt.Sprintf("%d tokens", u.Input+u.Output)
	}
	return fmt.Sprintf("%d tokens ($%.4f)", u.Input+u.Output, *u.CostUSD)
}
