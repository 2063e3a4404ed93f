package summary

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"tattle/internal/analysis/netchange"
	"tattle/internal/analysis/story"
	"tattle/internal/catalog"
	"tattle/internal/event"
	"tattle/internal/query/hosts"
	"tattle/internal/sys/safetext"
)

// A builder accumulates a run's summary from its attributed events.
type builder struct {
	run     *runState
	calls   map[string]*accumulator      // by call id
	outside map[event.Cause]*accumulator // for the actions that no call caused
	total   *accumulator
	hosts   *hosts.Table
	texts   map[string]*callText // by call id
	undo    Undo
	// changes and changed hold what was derived from the tracker at revision.
	revision    int64
	changes     []Change
	changed     map[selectionKey]List
	gaps        map[Gap]*Gap // the key has no Seq or Count
	unreadModel int64        // the story's count at the latest gap event
	review      *Review
}

func newBuilder() *builder {
	agentFiles, _ := simplelru.NewLRU[string, struct{}](maxTracked, nil) // fails only for a size below 1
	ownPrograms, _ := simplelru.NewLRU[string, struct{}](MaxItems, nil)
	run := &runState{paths: new(catalog.Paths), agentFiles: agentFiles, ownPrograms: ownPrograms, reads: map[string]readClass{}}
	return &builder{
		run:     run,
		calls:   map[string]*accumulator{},
		outside: map[event.Cause]*accumulator{},
		total:   &accumulator{run: run},
		hosts:   hosts.New(maxTracked),
		texts:   map[string]*callText{},
		gaps:    map[Gap]*Gap{},
	}
}

// add counts e, which must be the event that s has just emitted.
func (b *builder) add(s *story.Story, e *event.Attributed) {
	b.hosts.Add(e)
	switch {
	case e.IsAction():
		b.addAction(e)
	case e.Kind == event.Run && e.Op == event.Start:
		b.run.paths = catalog.NewPaths(e.Home, e.Workspace, e.Dirs)
		b.undo = Undo{State: e.Undo, Reason: e.Reason, Remedy: e.Remedy}
	case e.Kind == event.Note && e.Op == event.Review:
		var verdict struct{ Risk int }
		_ = json.Unmarshal(e.Arguments, &verdict) // a review note need not have a risk
		b.review = &Review{e.Seq, e.Target, verdict.Risk, safetext.Excerpt(cmp.Or(e.Error, e.Text), maxExcerpt)}
	case e.Kind == event.Gap && !e.IsSnapshotGap():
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
		acc.unexplained = e.Cause == event.Unexplained
	}
	acc.add(e.Event)
	housekeeping := e.Cause == event.ByHousekeeping
	if !housekeeping || e.Kind == event.Net || e.Kind == event.HTTP {
		b.total.add(e.Event)
	}
	if housekeeping && e.Op == event.Exec && e.Error == "" {
		b.run.noteOwnProgram(e.Target)
	}
	if housekeeping && e.Kind == event.File && e.Error == "" && (e.Created || e.Op == event.Rename) {
		// The key is cloned because an event's strings may share memory with its whole line.
		b.run.agentFiles.Add(strings.Clone(e.Written()), struct{}{})
	}
}

// A selectionKey names a call, the actions outside calls that have one cause, or if it is
// zero, the whole run.
type selectionKey struct {
	call  string
	cause event.Cause
}

// effects returns the Effects of acc, which holds the actions that key names.
func (b *builder) effects(tracker *netchange.Tracker, acc *accumulator, key selectionKey) Effects {
	if b.changed == nil || b.revision != tracker.Revision() {
		b.revision, b.changed = tracker.Revision(), map[selectionKey]List{}
	}
	selection := netchange.Selection{Call: key.call, Cause: key.cause}
	if whole, known := b.changed[selectionKey{}]; known && tracker.SelectsAll(selection) {
		b.changed[key] = whole
	} else if _, known := b.changed[key]; !known {
		changes, overflows := tracker.Changes(selection), tracker.Overflows(selection)
		entries := netchange.Folder{Paths: tracker.Paths()}.Fold(changes, overflows)
		list := listEntries(entries)
		list.Estimated = len(overflows) > 0
		for i := range list.Items {
			list.Items[i].Routine = b.run.isByproduct(&list.Items[i])
		}
		if b.changed[key] = list; key == (selectionKey{}) {
			b.changes = listChanges(changes, entries)
		}
	}
	fx := acc.effects(tracker)
	fx.Hosts = b.listHosts(key)
	fx.Changed, fx.Temporary = b.changed[key], tracker.Temporary(selection)
	fx.Changed.Items = slices.Clone(fx.Changed.Items) // each summary marks its own
	return fx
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
	tracker := s.Changes()
	sum := &Run{
		Summary:  s.Summary(),
		Findings: append([]event.Finding{}, findings...), Review: b.review,
		Gaps: []Gap{}, Agents: []story.Agent{}, Turns: []story.Turn{}, Calls: []Call{},
		Outside: map[event.Cause]Effects{}, Total: b.effects(tracker, b.total, selectionKey{}), Undo: b.undo,
	}
	sum.Changes = b.changes
	for _, o := range tracker.Overflows(netchange.Selection{}) {
		sum.ChangesOmitted += o.Count
	}
	slices.SortStableFunc(sum.Findings, event.CompareFindings)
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
	byCall := map[string][]event.Finding{}
	for _, f := range sum.Findings {
		byCall[f.Call] = append(byCall[f.Call], f)
	}
	for _, c := range s.Calls() {
		call := b.call(sum, tracker, c)
		call.Effects.markFindings(byCall[c.ID])
		sum.Calls = append(sum.Calls, call)
	}
	b.markRegressions(sum.Calls)
	for cause, acc := range b.outside {
		fx := b.effects(tracker, acc, selectionKey{cause: cause})
		for i := range fx.Commands.Items {
			fx.Commands.Items[i].Routine = false // no call names what these were a means to
		}
		fx.markFindings(byCall[""])
		sum.Outside[cause] = fx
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
