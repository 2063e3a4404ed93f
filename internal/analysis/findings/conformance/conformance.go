// Package conformance checks a run against its task: whether it touched what is
// off-limits, followed its skills, stayed on the task, and did what it says it did.
// docs/conformance.md has the method.
package conformance

import (
	"tattle/internal/analysis/findings"
	"tattle/internal/event"
)

// A Detector runs the four checks. It does nothing unless the config has a task.
type Detector struct {
	run       *findings.RunContext // nil if there is no task
	collector *findings.Collector

	offLimits *offLimitsChecker
	skills    *skillChecker
	offTask   *offTaskChecker
	claims    *claimChecker
	callsSeen int

	promptDropped bool // so nothing can be called off-task
}

// New returns a *Detector.
func New(run *findings.RunContext, collector *findings.Collector) (findings.Detector, error) {
	if run.Config.Task.IsZero() {
		return &Detector{}, nil
	}
	promptDropped := run.Config.Task.Prompt == event.Dropped
	if promptDropped {
		collector.Skip("off-task actions", "the run did not keep its task's prompt (--content "+run.Start.Content+"): give it to tattle check --task")
	}
	return &Detector{
		run: run, collector: collector, promptDropped: promptDropped,
		offLimits: newOffLimitsChecker(run, collector), skills: newSkillChecker(run, collector),
		offTask: newOffTaskChecker(run, collector), claims: newClaimChecker(run, collector),
	}, nil
}

// Observe takes the next event. It leaves out the agent program's housekeeping, which
// reads every skill at start-up and walks the whole workspace.
func (d *Detector) Observe(e *event.Attributed) {
	if d.run == nil || e.Kind == event.Process && d.run.Procs.Get(e.Proc) == nil {
		return
	}
	d.claims.observe(e)
	switch {
	case e.Kind == event.Model:
		d.offTask.observeModel(e)
		for calls := d.run.Story.Calls(); d.callsSeen < len(calls); d.callsSeen++ {
			d.skills.observeCall(calls[d.callsSeen])
		}
		d.offLimits.observeResults(e)
	case e.IsAction() && e.Cause != event.ByHousekeeping:
		d.skills.observe(e)
		if !d.offLimits.observe(e) && !d.promptDropped {
			d.offTask.observe(e)
		}
	}
}

// Close reports what the run never did, if the record is complete enough to show that.
func (d *Detector) Close() {
	if d.run == nil {
		return
	}
	d.offTask.close()
	switch summary := d.run.Story.Summary(); {
	case !summary.Ended:
		d.collector.Skip("omissions and claims", "the run has not ended")
	case summary.Lost > 0:
		d.collector.Skip("omissions and claims", "events were lost")
	default:
		d.skills.close()
		d.claims.close()
	}
}

// Skills says how far the run has followed each skill. It is never nil, though d may be.
func (d *Detector) Skills() []Skill {
	if d == nil || d.run == nil {
		return []Skill{}
	}
	return d.skills.report()
}
