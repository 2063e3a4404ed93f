// Package summary folds a judged run into what a person reads first: the
// conversation, what each tool call really did, the findings, and what was
// missed. It is the JSON of `tattle view`.
package summary

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"tattle/internal/analysis/findings"
	"tattle/internal/analysis/findings/conformance"
	"tattle/internal/analysis/story"
	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/sys/safetext"
)

// A Digest grows with a run's conversation, not with its events. It shares
// nothing that its Reader will change.
type Digest struct {
	story.Summary
	State     journal.State `json:"state"`
	Protected bool          `json:"protected"`

	Findings []event.Finding     `json:"findings"`           // the worst first
	Accepted int                 `json:"accepted,omitempty"` // findings that the config ignores
	Skipped  []findings.Skip     `json:"skipped,omitempty"`
	Skills   []conformance.Skill `json:"skills,omitempty"` // of its task
	Gaps     []Gap               `json:"gaps"`             // an unread model first
	Review   *Review             `json:"review,omitempty"` // the latest
	Agents   []story.Agent       `json:"agents"`
	Turns    []story.Turn        `json:"turns"`
	Calls    []Call              `json:"calls"`

	// Outside holds what no call caused, by its cause.
	Outside map[event.Cause]Effects `json:"outside"`
	// Total is the net effect of the run. Of the agent program's housekeeping it
	// counts only the hosts.
	Total Effects `json:"total"`
}

// A Call is a tool call, with the start of its result and what it did.
type Call struct {
	story.Call
	Request string  `json:"request"` // what it asks for, in the form that tells most
	Effects Effects `json:"effects"`
}

// A Gap stands for the gap events that differ only in their count.
type Gap struct {
	Seq    int64    `json:"seq"` // of the first
	Op     event.Op `json:"op"`
	Target string   `json:"target"`
	Host   string   `json:"host,omitempty"`
	Reason string   `json:"reason,omitempty"`
	Remedy string   `json:"remedy,omitempty"`
	Count  int64    `json:"count"`
	Model  bool     `json:"model,omitempty"` // it hid a conversation with a model
}

// A Review is a second model's opinion, from a note outside the seal.
type Review struct {
	Seq     int64  `json:"seq"`
	By      string `json:"by"`
	Risk    int    `json:"risk,omitempty"`
	Summary string `json:"summary"`
}

// maxExcerpt bounds a call's result and a turn's thinking. The events have them whole.
const maxExcerpt = 2000

type builder struct {
	place   *place
	calls   map[string]*tally
	outside map[event.Cause]*tally
	total   *tally
	// makers holds who created each file, for as long as it may prove temporary.
	makers      map[string]*tally
	gaps        map[Gap]*Gap
	unreadModel int64
	review      *Review
}

func newBuilder() *builder {
	where := &place{agents: map[string]bool{}}
	return &builder{
		place:   where,
		calls:   map[string]*tally{},
		outside: map[event.Cause]*tally{},
		total:   &tally{place: where},
		makers:  map[string]*tally{},
		gaps:    map[Gap]*Gap{},
	}
}

// add takes the event that s has just emitted.
func (b *builder) add(s *story.Story, e *event.Attributed) {
	switch {
	case e.IsAction():
		b.addAction(e)
	case e.Kind == event.Run && e.Op == event.Start:
		b.place.home, b.place.workspace = e.Home, e.Workspace
	case e.Kind == event.Note && e.Op == event.Review:
		var verdict struct{ Risk int }
		_ = json.Unmarshal(e.Arguments, &verdict) // a note need not have one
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
	var t *tally
	if e.Call != "" && e.Cause == event.ByCall {
		t = entry(b.calls, e.Call, b.place)
	} else {
		t = entry(b.outside, e.Cause, b.place)
	}
	t.add(e)
	if e.Cause != event.ByHarness || e.Kind == event.Net || e.Kind == event.HTTP {
		b.total.add(e)
	}
	if e.Kind != event.File || e.Error != "" {
		return
	}
	if e.Cause == event.ByHarness && (e.Created || e.Op == event.Rename) {
		remember(b.place.agents, e.Written(), true)
	}
	switch {
	case e.Created && e.Cause != event.ByHarness && b.place.bookkeeping(e.Target) == "":
		remember(b.makers, e.Target, t)
	case e.Op == event.Delete || e.Op == event.Rename:
		// Agent programs have a call's shell leave them a file, which they remove.
		if maker := b.makers[e.Target]; maker != nil && e.Op == event.Delete && e.Cause == event.ByHarness {
			maker.add(e)
			b.total.add(e)
		}
		delete(b.makers, e.Target)
	}
}

// remember adds to a table that starts afresh when it is full.
func remember[V any](table map[string]V, path string, value V) {
	if len(table) >= maxRemembered {
		clear(table)
	}
	table[strings.Clone(path)] = value
}

func entry[K comparable](m map[K]*tally, key K, where *place) *tally {
	if m[key] == nil {
		m[key] = &tally{place: where}
	}
	return m[key]
}

func (b *builder) digest(s *story.Story, findings []event.Finding) *Digest {
	d := &Digest{
		Summary:  s.Summary(),
		Findings: append([]event.Finding{}, findings...), Review: b.review,
		Gaps: []Gap{}, Agents: []story.Agent{}, Turns: []story.Turn{}, Calls: []Call{},
		Outside: map[event.Cause]Effects{}, Total: b.total.effects(),
	}
	slices.SortStableFunc(d.Findings, func(a, b event.Finding) int { return cmp.Compare(b.Severity, a.Severity) })
	for _, gap := range slices.SortedFunc(maps.Values(b.gaps), func(a, b *Gap) int {
		return cmp.Or(firstIf(a.Model, b.Model), cmp.Compare(a.Seq, b.Seq))
	}) {
		d.Gaps = append(d.Gaps, *gap)
	}
	for _, agent := range s.Agents() {
		d.Agents = append(d.Agents, *agent)
	}
	for _, t := range s.Turns() {
		turn := *t
		turn.Messages, turn.Calls, turn.Thinking = nil, nil, safetext.Excerpt(t.Thinking, maxExcerpt)
		d.Turns = append(d.Turns, turn)
	}
	for _, c := range s.Calls() {
		call := Call{*c, d.request(c), entry(b.calls, c.ID, b.place).effects()}
		call.Result = safetext.Excerpt(c.Result, maxExcerpt)
		d.Calls = append(d.Calls, call)
	}
	for cause, t := range b.outside {
		d.Outside[cause] = t.effects()
	}
	return d
}

// firstIf orders true before false.
func firstIf(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// Call returns the call with that id, or nil.
func (d *Digest) Call(id string) *Call {
	for i := range d.Calls {
		if d.Calls[i].ID == id {
			return &d.Calls[i]
		}
	}
	return nil
}

// Finding returns the finding with that id, in any letter case, or fingerprint, or nil.
func (d *Digest) Finding(id string) *event.Finding {
	for i, f := range d.Findings {
		if strings.EqualFold(f.ID, id) || f.Fingerprint == id {
			return &d.Findings[i]
		}
	}
	return nil
}

// Turn returns the turn with that number, or nil.
func (d *Digest) Turn(n int) *story.Turn {
	if n < 1 || n > len(d.Turns) {
		return nil
	}
	return &d.Turns[n-1]
}
