package contention

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"tattle/internal/analysis/story"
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

// An Agent has its time, from its first request to its last response, counted once:
// as waiting, else as the model's, else as its tools', else as other.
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
	call                string // the parent's, which started it
	turns, calls, waits []interval
}

// A Step is a stretch of one agent's work on which the job's end depended.
type Step struct {
	Agent string     `json:"agent"`
	Start event.Time `json:"start"`
	End   event.Time `json:"end"`
}

// A Job gathers runs that worked side by side on one machine.
type Job struct {
	// Several makes agents' ids start with their run's name or id.
	Several bool

	agents  map[string]*Agent
	touches []touch
}

// Add reads one run. A run without model traffic counts as one agent.
func (j *Job) Add(events iter.Seq2[*event.Event, error]) error {
	var run, prefix string
	var own []touch
	s := story.New(story.Options{}, func(e *event.Attributed) {
		if e.Kind == event.Run && e.Op == event.Start {
			run, prefix = e.ID, e.Name
		}
		if t, ok := touchOf(e, run, cmp.Or(e.Agent, "-")); ok {
			own = append(own, t)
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
		case len(s.Agents()) <= 1 && (j.Several || agent == "-"):
			return prefix
		case j.Several:
			return prefix + "/" + agent
		}
		return agent
	}
	for _, a := range j.agents {
		if a.ID == prefix || len(a.ID) > len(prefix) && a.ID[:len(prefix)+1] == prefix+"/" {
			prefix = "" // two runs have this name
		}
	}
	prefix = cmp.Or(prefix, run)
	j.addAgents(s, run, name)
	for _, t := range own {
		if t.agent = name(t.agent); j.agents[t.agent] != nil {
			j.touches = append(j.touches, t)
		}
	}
	return nil
}

func (j *Job) addAgents(s *story.Story, run string, name func(string) string) {
	sum := s.Summary()
	if len(s.Agents()) == 0 {
		whole := []interval{{sum.Start, sum.End}}
		j.agents[name("-")] = &Agent{ID: name("-"), Run: run, Start: sum.Start, End: sum.End, calls: whole}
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
	k := tracker{
		related: func(a, b string) bool { return j.agents[a].under(j.agents[b]) || j.agents[b].under(j.agents[a]) },
		onWait:  func(*Wait) {}, onConflict: func(*Conflict) {},
	}
	slices.SortStableFunc(j.touches, func(a, b touch) int { return cmp.Compare(a.time, b.time) })
	for _, t := range j.touches {
		k.add(t)
	}
	k.finish()
	r := &Report{Agents: []*Agent{}, Waits: append([]*Wait{}, k.waits...), Conflicts: []*Conflict{}, Path: []Step{}}
	for _, c := range k.conflicts {
		if c.Overwritten || j.agents[c.Reader].End > c.at {
			r.Conflicts = append(r.Conflicts, c)
		}
	}
	for _, w := range r.Waits {
		a := j.agents[w.Agent]
		a.waits, a.Retries = append(a.waits, interval{w.Start, w.end()}), a.Retries+w.Retries
	}
	for _, id := range sortedKeys(j.agents) {
		j.agents[id].split()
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

func (a *Agent) under(ancestor *Agent) bool {
	return a.parent != nil && (a.parent == ancestor || a.parent.under(ancestor))
}

func (a *Agent) split() {
	life := interval{a.Start, a.End}
	a.Waiting = life.covered(a.waits)
	a.Model = life.covered(a.waits, a.turns) - a.Waiting
	a.Tools = life.covered(a.waits, a.turns, a.calls) - a.Waiting - a.Model
	a.Other = a.End.Sub(a.Start) - a.Waiting - a.Model - a.Tools
}

type interval struct{ start, end event.Time }

// covered returns how much of i lies in any of the others.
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
