package contention

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"time"

	"tattle/internal/analysis/story"
	"tattle/internal/catalog"
	"tattle/internal/event"
)

// A Report says how the agents of a job spent their time.
type Report struct {
	Agents    []*Agent      `json:"agents"`
	Waits     []*Wait       `json:"waits"`
	Conflicts []*Conflict   `json:"conflicts"`
	Path      []Step        `json:"critical_path"`
	Elapsed   time.Duration `json:"elapsed_ns"`
	// Saving is how much sooner the job would have ended had nobody waited.
	Saving time.Duration `json:"saving_ns"`
}

// An Agent says how one agent spent the time from its first request to its last response.
// Each moment is counted once, in the first of Waiting, Model, Tools and Other that applies.
type Agent struct {
	ID      string        `json:"id"`
	Run     string        `json:"run"`
	Start   event.Time    `json:"start"`
	End     event.Time    `json:"end"`
	Model   time.Duration `json:"model_ns"`
	Tools   time.Duration `json:"tools_ns"`
	Waiting time.Duration `json:"waiting_ns"`
	Other   time.Duration `json:"other_ns"`
	Retries int64         `json:"retries"`

	parent              *Agent
	children            []*Agent
	call                string // the parent's call that started it
	turns, calls, waits []interval
}

// A Step is a stretch of one agent's work on which the job's end depended.
type Step struct {
	Agent string     `json:"agent"`
	Start event.Time `json:"start"`
	End   event.Time `json:"end"`
}

// A Job is the runs that worked side by side on one machine. The zero value is empty.
type Job struct {
	// MultipleRuns says that it will have more than one run, so that each agent's ID must start
	// with its run's name or ID.
	MultipleRuns bool

	agents   map[string]*Agent
	accesses []access
}

// wholeRun stands for the agent of a run that has no model traffic.
const wholeRun = "-"

// Add reads one run. A run without model traffic counts as one agent.
func (j *Job) Add(events iter.Seq2[*event.Event, error]) error {
	var run, prefix string
	var accesses []access
	paths := new(catalog.Paths)
	s := story.New(story.Options{}, func(e *event.Attributed) {
		if e.Kind == event.Run && e.Op == event.Start {
			run, prefix, paths = e.ID, e.Name, catalog.NewPaths(e.Home, e.Workspace, e.Dirs)
		}
		if a, ok := accessOf(e, run, cmp.Or(e.Agent, wholeRun), paths); ok {
			accesses = append(accesses, a)
		}
	})
	for e, err := range events {
		if err != nil {
			return err
		}
		s.Add(e)
	}
	s.Close()
	if j.agents == nil {
		j.agents = map[string]*Agent{}
	}
	name := func(agent string) string {
		switch {
		case len(s.Agents()) <= 1 && (j.MultipleRuns || agent == wholeRun):
			return prefix
		case j.MultipleRuns:
			return prefix + "/" + agent
		}
		return agent
	}
	for _, a := range j.agents {
		if a.ID == prefix || strings.HasPrefix(a.ID, prefix+"/") {
			prefix = "" // an earlier run has this name, so this one goes by its ID
		}
	}
	prefix = cmp.Or(prefix, run)
	j.addAgents(s, run, name)
	for _, a := range accesses {
		if a.agent = name(a.agent); j.agents[a.agent] != nil {
			j.accesses = append(j.accesses, a)
		}
	}
	return nil
}

func (j *Job) addAgents(s *story.Story, run string, name func(string) string) {
	sum := s.Summary()
	if len(s.Agents()) == 0 {
		whole := []interval{{sum.Start, sum.End}}
		j.agents[name(wholeRun)] = &Agent{ID: name(wholeRun), Run: run, Start: sum.Start, End: sum.End, calls: whole}
	}
	for _, a := range s.Agents() {
		agent := &Agent{ID: name(a.ID), Run: run, call: a.Call}
		if a.Parent != "" {
			if agent.parent = j.agents[name(a.Parent)]; agent.parent != nil {
				agent.parent.children = append(agent.parent.children, agent)
			}
		}
		j.agents[agent.ID] = agent
	}
	for _, t := range s.Turns() {
		if a := j.agents[name(t.Agent)]; a != nil {
			a.turns = append(a.turns, interval{t.Start, cmp.Or(t.End, t.Start)})
			a.Start, a.End = cmp.Or(a.Start, t.Start), max(a.End, t.Start, t.End)
		}
	}
	for _, c := range s.Calls() {
		if a := j.agents[name(c.Agent)]; a != nil {
			a.calls = append(a.calls, interval{c.Start, cmp.Or(c.End, sum.End)})
			a.End = max(a.End, cmp.Or(c.End, sum.End))
		}
	}
}

// Report analyses the runs added so far. Call it once.
func (j *Job) Report() *Report {
	// The accesses are in memory already, so no path need be forgotten.
	tr := newTracker(len(j.accesses)+1, func(a, b string) bool {
		return j.agents[a].startedBy(j.agents[b]) || j.agents[b].startedBy(j.agents[a])
	})
	slices.SortStableFunc(j.accesses, func(a, b access) int { return cmp.Compare(a.time, b.time) })
	for _, a := range j.accesses {
		tr.add(a)
	}
	tr.finish()
	r := &Report{Agents: []*Agent{}, Waits: append([]*Wait{}, tr.waits...), Conflicts: []*Conflict{}, Path: []Step{}}
	for _, c := range tr.conflicts {
		if c.Overwritten || j.agents[c.Reader].End > c.at {
			r.Conflicts = append(r.Conflicts, c)
		}
	}
	for _, w := range r.Waits {
		a := j.agents[w.Agent]
		a.waits, a.Retries = append(a.waits, interval{w.Start, w.end()}), a.Retries+w.Retries
	}
	for _, id := range sortedKeys(j.agents) {
		j.agents[id].divideTime()
		r.Agents = append(r.Agents, j.agents[id])
	}
	if len(r.Agents) == 0 {
		return r
	}
	slices.SortStableFunc(r.Agents, func(a, b *Agent) int { return cmp.Compare(a.Start, b.Start) })
	last := slices.MaxFunc(r.Agents, func(a, b *Agent) int { return cmp.Compare(a.End, b.End) })
	r.Elapsed, r.Saving = last.End.Sub(r.Agents[0].Start), saving(r.Agents)
	r.Path = j.criticalPath(last, r.Waits)
	return r
}

func (a *Agent) startedBy(ancestor *Agent) bool {
	return a.parent != nil && (a.parent == ancestor || a.parent.startedBy(ancestor))
}

func (a *Agent) divideTime() {
	life := interval{a.Start, a.End}
	a.Waiting = life.covered(a.waits)
	a.Model = life.covered(a.waits, a.turns) - a.Waiting
	a.Tools = life.covered(a.waits, a.turns, a.calls) - a.Waiting - a.Model
	a.Other = a.End.Sub(a.Start) - a.Waiting - a.Model - a.Tools
}

type interval struct{ start, end event.Time }

// covered returns how much of i lies in at least one of the listed intervals.
func (i interval) covered(lists ...[]interval) (total time.Duration) {
	others := slices.Concat(lists...)
	slices.SortFunc(others, func(a, b interval) int { return cmp.Compare(a.start, b.start) })
	for _, o := range others {
		if from, to := max(o.start, i.start), min(o.end, i.end); from < to {
			total, i.start = total+to.Sub(from), to
		}
	}
	return total
}
