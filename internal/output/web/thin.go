package web

import (
	"fmt"
	"iter"
	"strings"

	"tattle/internal/catalog"
	"tattle/internal/event"
	"tattle/internal/query/summary"
)

// A priority says how much an event matters to a reader of an exported page.
type priority int

const (
	routineRead priority = iota // of a library or a cache, by housekeeping, or of a file that does not exist
	otherRead
	lifecycle // a fork, an exit, a lock, or a connection's byte count
	otherAction
	essential // not an action, or one that the story or a finding links to
)

// A thinner picks the events of a run that is too large for one page. It leaves out whole
// priorities, from the lowest, until the rest fits. If that is not enough, it keeps the first
// actions that do.
type thinner struct {
	sum     *summary.Run
	linked  map[int64]bool
	lowest  priority // that is kept
	room    int      // for events that are not essential
	omitted [essential]int
	cutAt   int64 // the first otherAction that was left out
}

// newThinner returns a thinner that keeps at most limit of the events, or else just the essential ones.
func newThinner(sum *summary.Run, events iter.Seq2[*event.Attributed, error], limit int) (*thinner, error) {
	t := &thinner{sum: sum, linked: linkedEvents(sum), room: limit}
	if sum.Events <= int64(limit) {
		return t, nil
	}
	var counts [essential + 1]int
	total := 0
	for e, err := range events {
		if err != nil {
			return nil, err
		}
		counts[t.priorityOf(e)]++
		total++
	}
	for ; total > limit && t.lowest < otherAction; t.lowest++ {
		total -= counts[t.lowest]
	}
	t.room -= counts[essential]
	return t, nil
}

// linkedEvents returns the numbers of the events that findings and lists of effects refer to.
func linkedEvents(sum *summary.Run) map[int64]bool {
	linked := map[int64]bool{}
	for _, f := range sum.Findings {
		for _, seq := range f.Events {
			linked[seq] = true
		}
	}
	add := func(effects summary.Effects) {
		for _, list := range []summary.List{effects.Commands, effects.Changed, effects.Read, effects.Hosts, effects.Other} {
			for _, item := range list.Items {
				linked[item.Seq] = true
			}
		}
	}
	for _, c := range sum.Calls {
		add(c.Effects)
	}
	for _, effects := range sum.Outside {
		add(effects)
	}
	add(sum.Total)
	return linked
}

func (t *thinner) priorityOf(e *event.Attributed) priority {
	switch {
	case e.IsByteCount() && !t.linked[e.Seq]:
		return lifecycle
	case !e.IsAction() || t.linked[e.Seq]:
		return essential
	case e.Blocked:
		return otherAction
	case e.Op == event.Read || e.Op == event.List:
		if e.Error == "ENOENT" || e.Cause == event.ByHousekeeping || catalog.IsRoutineRead(e.Target, t.sum.Home, t.sum.Workspace) {
			return routineRead
		}
		return otherRead
	case e.Op == event.Fork || e.Op == event.Exit || e.Op == event.Close || e.Op == event.Lock:
		return lifecycle
	}
	return otherAction
}

// keeps reports whether the page gets the run's next event.
func (t *thinner) keeps(e *event.Attributed) bool {
	p := t.priorityOf(e)
	switch {
	case p == essential:
		return true
	case p >= t.lowest && t.room > 0:
		t.room--
		return true
	case p == otherAction && t.cutAt == 0:
		t.cutAt = e.Seq
	}
	t.omitted[p]++
	return false
}

// describe says what keeps has left out, or returns "" if nothing.
func (t *thinner) describe() string {
	names := [essential]string{
		routineRead: "routine reads", otherRead: "other reads", lifecycle: "forks, exits, locks and byte counts",
		otherAction: fmt.Sprintf("other actions from event #%d on", t.cutAt),
	}
	var parts []string
	for p, n := range t.omitted {
		if n > 0 {
			parts = append(parts, fmt.Sprintf("%s (%d)", names[p], n))
		}
	}
	if parts == nil {
		return ""
	}
	return "The run is too large for one page, so its log leaves out " + strings.Join(parts, "; ") +
		". The other views count every event, and a JSON Lines export has them all."
}
