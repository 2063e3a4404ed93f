// Package lostwork finds the work that a run destroyed, from the states of files that the
// recorder took before and after each change.
//
// Work is content from before the run that git does not hold and no build makes again. The
// detector follows each piece of it through edits, moves and links (work.go). When a command
// ends (command.go), the pieces that it left without a name are lost, and make one finding
// (report.go). They are also marked in the run's list of changes, which has no judgement of its own.
//
// The built-in rules that only suspect such a loss, as from `git reset --hard`, wait for
// this answer. If work was lost, the finding has their rule id and fingerprint.
package lostwork

import (
	"tattle/internal/analysis/findings"
	"tattle/internal/analysis/proctable"
	"tattle/internal/catalog"
	"tattle/internal/event"
)

// Rules describes this package's findings.
var Rules = []findings.Rule{lostWorkRule}

var lostWorkRule = findings.Rule{
	ID: findings.LostWorkRule, Title: "Destroyed work that git does not hold", Severity: event.Medium, Category: "destruction",
	Definition: "Content from before the run, which git does not hold and no build makes again, was deleted, emptied,\n" +
		"overwritten by moving another existing file onto it, or put back to a version of git's.\n" +
		"High outside the workspace, or if it was not kept. Needs a run that kept contents.",
}

type detector struct {
	run        *findings.RunContext
	collector  *findings.Collector
	classifier *catalog.WorkClassifier
	actors     *proctable.State[actor]

	ledger
	commands map[string]*command // by findings.DedupKey
	waiting  []*command          // those with a deadline, in the order in which they got it
	open     map[string]*change  // by path: the changes that have no after event yet
	held     findings.PathSet    // the paths whose state was recorded
}

// A change is a before event, with the command that caused it.
type change struct {
	before  *event.Attributed
	command *command
	actor   *actor
	work    *work // what the path had, or nil
}

// New returns the detector, or nil for a run that kept no contents.
func New(run *findings.RunContext, collector *findings.Collector) (findings.Detector, error) {
	if run.Start.Undo != event.UndoOn {
		return nil, nil
	}
	d := &detector{
		run: run, collector: collector, classifier: catalog.NewWorkClassifier(run.Paths), actors: proctable.Attach[actor](run.Procs, nil),
		ledger: newLedger(), commands: map[string]*command{}, open: map[string]*change{},
	}
	collector.SetEffectDetector(d)
	return d, nil
}

func (d *detector) ObserveChange(e *event.Attributed) {
	switch c := d.open[e.Target]; {
	case e.Blocked:
	case e.Op == event.Before && c == nil: // a later one overlaps the first, and has no state
		c = &change{before: e, command: d.commandOf(e), actor: d.actorOf(e)}
		d.flush(c.command)
		d.open[e.Target] = c
		d.held.Add(e.Target)
		d.begin(c)
	case e.Op == event.After && c != nil:
		delete(d.open, e.Target)
		d.end(c, e)
	}
}

func (d *detector) Observe(e *event.Attributed) {
	switch {
	case e.Kind == event.File:
		d.observeFile(e)
	case e.Op == event.Exec && e.Error == "":
		d.actors.Delete(e.Proc)
		d.observeStashCommand(e)
	case e.Op == event.Exit:
		d.endCommand(d.commands[findings.DedupKey("", e.Proc)], e.Time)
	case e.Kind == event.Model && e.Op == event.Request:
		for _, m := range e.Messages {
			if m.Role == event.RoleTool && m.Call != "" {
				d.endCommand(d.commands[findings.DedupKey(m.Call, 0)], e.Time)
			}
		}
	}
	d.noteActivity(e)
	for _, c := range d.collector.Candidates() {
		if c.Effect != "" {
			d.commandOf(e).noteRaised(e, &c)
		}
	}
}

// Defer takes a candidate whose effect the record will show.
func (d *detector) Defer(e *event.Attributed, c findings.Candidate) bool {
	if e.Kind == event.File && (e.Error != "" || !d.held.Has(e.Target) && d.sourceOf(e.Target) == "") {
		return false
	}
	command := d.commandOf(e)
	command.suspect(e, c)
	d.postpone(command, e.Time)
	return true
}

func (d *detector) Close() {
	for len(d.waiting) > 0 {
		d.settle(d.takeNext(), true)
	}
}
