package contention

import (
	"cmp"
	"slices"
	"time"

	"tattle/internal/event"
)

// saving returns how much sooner the last of the agents would have ended
// without waits: its own, and those of the agents that its calls started.
func saving(agents []*Agent) time.Duration {
	var end, ideal event.Time
	for _, a := range agents {
		byCall := map[string][]*Agent{}
		for _, child := range a.children {
			byCall[child.call] = append(byCall[child.call], child)
		}
		saved := a.Waiting
		for _, children := range byCall {
			saved += saving(children)
		}
		end, ideal = max(end, a.End), max(ideal, a.Start, a.End.Add(-saved))
	}
	return end.Sub(ideal)
}

// criticalPath walks back from the job's end. Wherever the agent in hand was
// held up, by a wait or by an agent that it started, the path goes over to that one.
func (j *Job) criticalPath(a *Agent, waits []*Wait) []Step {
	type handover struct {
		at       event.Time
		to, from *Agent
	}
	var handovers []handover
	for _, w := range waits {
		handovers = append(handovers, handover{w.end(), j.agents[w.Agent], j.agents[w.On]})
	}
	for _, id := range sortedKeys(j.agents) {
		if child := j.agents[id]; child.parent != nil {
			handovers = append(handovers, handover{child.End, child.parent, child}, handover{child.Start, child, child.parent})
		}
	}
	slices.SortStableFunc(handovers, func(x, y handover) int { return cmp.Compare(y.at, x.at) })
	var path []Step
	end := a.End
	for _, h := range handovers {
		if h.to == a && h.at <= end {
			if h.at < end {
				path = append(path, Step{a.ID, h.at, end})
			}
			a, end = h.from, h.at
		}
	}
	path = append(path, Step{a.ID, min(a.Start, end), end})
	slices.Reverse(path)
	return path
}
