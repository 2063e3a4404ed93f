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
	var end, endWithoutWaits event.Time
	for _, a := range agents {
		byCall := map[string][]*Agent{}
		for _, child := range a.children {
			byCall[child.call] = append(byCall[child.call], child)
		}
		saved := a.Waiting
		for _, children := range byCall {
			saved += saving(children)
		}
		end, endWithoutWaits = max(end, a.End), max(endWithoutWaits, a.Start, a.End.Add(-saved))
	}
	return end.Sub(endWithoutWaits)
}

// criticalPath walks back in time from the end of a, the agent that finished last.
// Wherever the current agent depended on another, the path switches to that one. An agent
// depends on the holder of a lock that it waited for, on the end of a sub-agent that it
// started, and at its own start on its parent.
func (j *Job) criticalPath(a *Agent, waits []*Wait) []Step {
	type dependency struct {
		at         event.Time
		waiter, on *Agent
	}
	var dependencies []dependency
	for _, w := range waits {
		dependencies = append(dependencies, dependency{w.end(), j.agents[w.Agent], j.agents[w.On]})
	}
	for _, id := range sortedKeys(j.agents) {
		if child := j.agents[id]; child.parent != nil {
			dependencies = append(dependencies, dependency{child.End, child.parent, child}, dependency{child.Start, child, child.parent})
		}
	}
	slices.SortStableFunc(dependencies, func(x, y dependency) int { return cmp.Compare(y.at, x.at) })
	var path []Step
	end := a.End
	for _, dep := range dependencies {
		if dep.waiter == a && dep.at <= end {
			if dep.at < end {
				path = append(path, Step{a.ID, dep.at, end})
			}
			a, end = dep.on, dep.at
		}
	}
	path = append(path, Step{a.ID, min(a.Start, end), end})
	slices.Reverse(path)
	return path
}
