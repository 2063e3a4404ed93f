package summary

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"tattle/internal/analysis/story"
	"tattle/internal/catalog"
	"tattle/internal/event"
	"tattle/internal/sys/safetext"
)

// A builder accumulates a run's summary from its attributed events.
type builder struct {
	run     *runState
	calls   map[string]*accumulator      // by call id
	outside map[event.Cause]*accumulator // for the actions that no call caused
	total   *accumulator
	// creators maps a created file to the accumulator that counted its creation, for as
	// long as the file may turn out to be temporary.
	creators    *simplelru.LRU[string, *accumulator]
	gaps        map[Gap]*Gap // the key has no Seq or Count
	unreadModel int64        // the story's count at the latest gap event
	review      *Review
}

func newBuilder() *builder {
	run := &runState{paths: new(catalog.Paths), agentFiles: newPathCache[struct{}]()}
	return &builder{
		run:      run,
		calls:    map[string]*accumulator{},
		outside:  map[event.Cause]*accumulator{},
		total:    &accumulator{run: run},
		creators: newPathCache[*accumulator](),
		gaps:     map[Gap]*Gap{},
	}
}

func newPathCache[V any]() *simplelru.LRU[string, V] {
	cache, _ := simplelru.NewLRU[string, V](maxTracked, nil) // fails only for a size below 1
	return cache
}

// add counts e, which must be the event that s has just emitted.
func (b *builder) add(s *story.Story, e *event.Attributed) {
	switch {
	case e.IsAction():
		b.addAction(e)
	case e.Kind == event.Run && e.Op == event.Start:
		b.run.paths = catalog.NewPaths(e.Home, e.Workspace, e.Dirs)
	case e.Kind == event.Note && e.Op == event.Review:
		var verdict struct{ Risk int }
		_ = json.Unmarshal(e.Arguments, &verdict) // a review note need not have a risk
		b.review = &Review{e.Seq, e.Target, verdict.Risk, safetext.Excerpt(cmp.Or(e.Error, e.Text), maxExcerpt)}
	case e.Kind == event.Gap:
		unreadModel := s.Summary().UnreadModel
		key := Gap{Op: e.Op, Target: e.Target, Host: e.Host, Reason: e.Reason, Remedy: e.Remedy, Model: unreadModel > b.unreadModel}
		if b.unreadModel = unreadModel; b.gaps[key] == nil {
			b.gaps[key] = new(key)
			b.gaps[key].Seq = e.Seq
		}
		b.gaps[key].Count += e.Weight()
	}
}

func (b *builder) addAction(e *event.Attributed) {
	var acc *accumulator
	if e.Call != "" && e.Cause == event.ByCall {
		acc = accumulatorFor(b.calls, e.Call, b.run)
	} else {
		acc = accumulatorFor(b.outside, e.Cause, b.run)
	}
	acc.add(e.Event)
	housekeeping := e.Cause == event.ByHousekeeping
	if !housekeeping || e.Kind == event.Net || e.Kind == event.HTTP {
		b.total.add(e.Event)
	}
	if e.Kind != event.File || e.Error != "" {
		return
	}
	// The keys are cloned because an event's strings may share memory with its whole line.
	if housekeeping && (e.Created || e.Op == event.Rename) {
		b.run.agentFiles.Add(strings.Clone(e.Written()), struct{}{})
	}
	switch {
	case e.Created && !housekeeping && b.run.paths.GeneratedDir(e.Target) == "":
		b.creators.Add(strings.Clone(e.Target), acc)
	case e.Op == event.Delete || e.Op == event.Rename:
		// Some agents make a call's shell write a file, which the agent then reads and
		// deletes. Counting that deletion against the call makes the file temporary.
		if creator, ok := b.creators.Peek(e.Target); ok && e.Op == event.Delete && housekeeping {
			creator.add(e.Event)
			b.total.add(e.Event)
		}
		b.creators.Remove(e.Target)
	}
}

// accumulatorFor returns m[key], and creates it if it is missing.
func accumulatorFor[K comparable](m map[K]*accumulator, key K, run *runState) *accumulator {
	if m[key] == nil {
		m[key] = &accumulator{run: run}
	}
	return m[key]
}

// summary returns a snapshot of what has been added so far.
func (b *builder) summary(s *story.Story, findings []event.Finding) *Run {
	sum := &Run{
		Summary:  s.Summary(),
		Findings: append([]event.Finding{}, findings...), Review: b.review,
		Gaps: []Gap{}, Agents: []story.Agent{}, Turns: []story.Turn{}, Calls: []Call{},
		Outside: map[event.Cause]Effects{}, Total: b.total.effects(),
	}
	slices.SortStableFunc(sum.Findings, func(a, b event.Finding) int { return cmp.Compare(b.Severity, a.Severity) })
	for _, gap := range slices.SortedFunc(maps.Values(b.gaps), func(a, b *Gap) int {
		return cmp.Or(trueFirst(a.Model, b.Model), cmp.Compare(a.Seq, b.Seq))
	}) {
		sum.Gaps = append(sum.Gaps, *gap)
	}
	for _, agent := range s.Agents() {
		sum.Agents = append(sum.Agents, *agent)
	}
	for _, t := range s.Turns() {
		turn := *t
		turn.Messages, turn.Calls, turn.Thinking = nil, nil, safetext.Excerpt(t.Thinking, maxExcerpt)
		sum.Turns = append(sum.Turns, turn)
	}
	for _, c := range s.Calls() {
		call := Call{*c, sum.describeCall(c), accumulatorFor(b.calls, c.ID, b.run).effects()}
		call.Result = safetext.Excerpt(c.Result, maxExcerpt)
		sum.Calls = append(sum.Calls, call)
	}
	for cause, acc := range b.outside {
		sum.Outside[cause] = acc.effects()
	}
	return sum
}

// trueFirst orders true before false.
func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
