package attribution

import (
	"tattle/internal/event"
	"tattle/internal/sys/glob"
)

// maxCompared is how many of a process's queued events are compared with a before event.
// Only its other threads can put any between that event and the sensor's.
const maxCompared = 64

// decideBefore gives a before event the cause of the held call that it reports. Where the
// process's role does not settle that, the cause depends on the op and on both paths of a
// rename, so the event waits for the sensor's own event of that call.
func (a *Attributor) decideBefore(e *event.Attributed) wait {
	p := a.process(e.Proc)
	if p.is(decidedByRole) && !p.persistentShell {
		e.Attribution = a.byRole(p)
		return nil
	}
	if w := a.until(func() bool { return p.heldAction(e.Event) != nil || a.queuedAfters[e.Target] > e.Seq }); w != nil {
		return w
	}
	action := event.Event{Kind: event.File, Op: event.Write, Proc: e.Proc, PID: e.PID, Target: e.Target}
	if held := p.heldAction(e.Event); held != nil {
		action = *held
	} else if e.Links > 1 && len(p.ahead.queuedWrites) > 0 { // the call names another link to the file
		action = *p.ahead.queuedWrites[0]
	}
	action.Count = 0 // a repeat is recorded late, but the before event is not
	decided := event.Attributed{Event: &action}
	a.standIn = true
	w := a.decideAction(&decided)
	a.standIn, e.Attribution = false, decided.Attribution
	return w
}

// heldAction returns p's first queued file event that changes the path of before, or nil.
func (p *process) heldAction(before *event.Event) *event.Event {
	queued := p.ahead.queuedWrites
	for _, e := range queued[:min(len(queued), maxCompared)] {
		moves := e.Op == event.Rename && (glob.Within(before.Target, e.Target) || glob.Within(before.Target, e.Dest))
		if moves || e.Target == before.Target || e.Dest == before.Target {
			return e
		}
	}
	return nil
}
