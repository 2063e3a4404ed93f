package lostwork

import (
	"slices"
	"time"

	"tattle/internal/analysis/findings"
	"tattle/internal/event"
)

const (
	// A command that goes on is judged maxWait after it last touched work, which leaves it
	// time to put a file back. Outside a call its end may never come, so it is also judged
	// when it has done nothing for maxIdle.
	maxWait = 30 * time.Second
	maxIdle = 5 * time.Second
	// lateAfter is how long after a command's end the after events of its changes may come.
	lateAfter = time.Second

	// maxRemoved bounds the removals that wait for one command's end.
	maxRemoved  = 1 << 15
	maxSuspects = 64
)

// A command is a tool call or, outside calls, a process with its descendants.
type command struct {
	key, call string
	ended     bool
	deadline  event.Time // when it is judged; 0 unless it is in detector.waiting
	touched   event.Time // when it last touched work
	open      int        // its changes to work that have no after event yet

	removed  []*work
	flushAt  int              // the length of removed at which deletions are judged early
	parked   findings.PathSet // what it moved to a temporary directory
	suspects []suspect

	// The config's ignore entries accepted these paths, and all that these processes did.
	acceptedPaths findings.PathSet
	acceptedProcs []int

	finding string // the ID of its finding about destroyed files
	losses  losses
}

// A suspect is a built-in rule's candidate that waits for the command's effect.
type suspect struct {
	event     *event.Attributed
	candidate findings.Candidate
	// confirmed says that the record cannot show the effect, so the candidate stands.
	confirmed bool
}

func (d *detector) commandOf(e *event.Attributed) *command {
	root := 0
	if e.Call == "" {
		root = d.actorOf(e).root
	}
	key := findings.DedupKey(e.Call, root)
	c := d.commands[key]
	if c == nil {
		c = &command{key: key, call: e.Call, flushAt: maxRemoved}
		d.commands[key] = c
	}
	return c
}

func (c *command) suspect(e *event.Attributed, candidate findings.Candidate) {
	if len(c.suspects) < maxSuspects || !slices.ContainsFunc(c.suspects, func(s suspect) bool { return s.candidate.Rule == candidate.Rule }) {
		c.suspects = append(c.suspects, suspect{event: e, candidate: candidate})
	}
}

// confirm makes the suspicion of a process's command line stand.
func (c *command) confirm(proc int) {
	for i := range c.suspects {
		if s := &c.suspects[i]; s.event.Op == event.Exec && s.event.Proc == proc {
			s.confirmed = true
		}
	}
}

// noteRaised takes a built-in rule's candidate about destroyed files that was not deferred.
func (c *command) noteRaised(e *event.Attributed, candidate *findings.Candidate) {
	switch {
	case candidate.ID != "" && c.finding == "":
		c.finding = candidate.ID
	case candidate.ID != "":
	case e.Op == event.Exec:
		c.acceptedProcs = append(c.acceptedProcs, e.Proc)
	default:
		c.acceptedPaths.Add(candidate.Target)
	}
}

// postpone sets a command's deadline after it has touched work.
func (d *detector) postpone(c *command, now event.Time) {
	if c.deadline == 0 {
		d.waiting = append(d.waiting, c)
	}
	switch c.touched = now; {
	case c.ended:
		c.deadline = now.Add(lateAfter)
	case c.call != "":
		c.deadline = now.Add(maxWait)
	default:
		c.deadline = now.Add(maxIdle)
	}
}

// noteActivity extends the deadline of a command that is not idle.
func (d *detector) noteActivity(e *event.Attributed) {
	if len(d.waiting) == 0 || e.Call != "" || !e.IsAction() || e.Op == event.Exit {
		return
	}
	if c := d.commands[findings.DedupKey("", d.actorOf(e).root)]; c != nil && c.deadline != 0 && !c.ended {
		c.deadline = min(e.Time.Add(maxIdle), c.touched.Add(maxWait))
	}
}

// flush adds up a command's losses early if too many are waiting. It must not be called
// between the after events of one rename.
func (d *detector) flush(c *command) {
	if len(c.removed) >= c.flushAt {
		d.collect(c, false)
		c.flushAt = max(maxRemoved, 2*len(c.removed))
	}
}

func (d *detector) endCommand(c *command, now event.Time) {
	if c == nil || c.ended {
		return
	}
	c.ended = true
	switch {
	case c.open > 0:
		d.postpone(c, now)
	case c.deadline != 0:
		d.waiting = slices.DeleteFunc(d.waiting, func(other *command) bool { return other == c })
		d.settle(c, false)
	case c.call == "":
		delete(d.commands, c.key)
	}
}

// Advance judges the commands whose deadlines have passed.
func (d *detector) Advance(now event.Time) {
	for slices.ContainsFunc(d.waiting, func(c *command) bool { return c.deadline < now }) {
		d.settle(d.takeNext(), false)
	}
}

// takeNext removes the command with the first deadline from waiting.
func (d *detector) takeNext() *command {
	first := 0
	for i, c := range d.waiting {
		if c.deadline < d.waiting[first].deadline {
			first = i
		}
	}
	c := d.waiting[first]
	d.waiting = slices.Delete(d.waiting, first, first+1)
	return c
}

// settle judges a command.
func (d *detector) settle(c *command, runOver bool) {
	c.deadline = 0
	d.collect(c, runOver)
	d.report(c)
	c.suspects = slices.DeleteFunc(c.suspects, func(s suspect) bool {
		unfinished := c.open > 0 && runOver // the recorder died
		if (s.confirmed || unfinished) && c.finding == "" {
			c.finding = d.collector.RaiseLate(s.event, s.candidate)
		}
		process := d.run.Procs.Get(s.event.Proc)
		running := s.event.Op == event.Exec && process != nil && process.Exit == nil
		return runOver || s.confirmed || !running && c.open == 0 && len(c.removed) == 0
	})
	if len(c.removed) > 0 {
		return
	}
	if c.ended && c.open == 0 {
		c.parked = findings.PathSet{}
	}
	if c.call == "" {
		// What it destroys after a pause is a new finding, so that it is announced too.
		c.finding, c.losses = "", losses{}
	}
}
