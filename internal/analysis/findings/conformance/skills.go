package conformance

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"tattle/internal/analysis/findings"
	"tattle/internal/analysis/findings/scene"
	"tattle/internal/analysis/story"
	"tattle/internal/config"
	"tattle/internal/event"
)

// A Skill says how far a run followed one.
type Skill struct {
	Name string `json:"name"`
	Read bool   `json:"read"`
	// Coverage is the share of the must entries that were met, with each broken
	// must_not and before as one more that was not. With nothing to count, it is 1
	// for a skill that was read.
	Coverage    float64      `json:"coverage"`
	Obligations []Obligation `json:"obligations"`
	ReadSeq     int64        `json:"read_seq,omitempty"`
}

// An Obligation is one line of a skill's checklist.
type Obligation struct {
	Kind string `json:"kind"` // must, must_not or before
	Text string `json:"text"`
	Met  bool   `json:"met"`
	Seq  int64  `json:"seq,omitempty"` // the event that met or broke it
}

// A watch notes when an act is done.
type watch struct {
	act         config.Act
	deeds       []config.Deed
	matchers    []matcher
	first, last *event.Attributed
}

type guideline struct {
	*config.Skill
	read          int64 // the event, or 0
	must, mustNot []*watch
	before        [][2]*watch
	watches       []*watch // those of must and before, each act once
}

type guidelines struct {
	d      *findings.Docket
	skills []*guideline
}

func newGuidelines(d *findings.Docket) *guidelines {
	gs := &guidelines{d: d}
	for i := range d.Config.Task.Skills {
		g := &guideline{Skill: &d.Config.Task.Skills[i]}
		if g.Name == "" {
			d.Skip("the skill in "+g.Path, "it was not read when the run began")
			continue
		}
		newWatch := func(act config.Act) *watch {
			w := &watch{act: act, deeds: act.Deeds()}
			for _, deed := range w.deeds {
				w.matchers = append(w.matchers, compile(d, g.Skill, deed))
			}
			return w
		}
		known := map[config.Act]*watch{}
		shared := func(act config.Act) *watch {
			if known[act] == nil {
				known[act] = newWatch(act)
				g.watches = append(g.watches, known[act])
			}
			return known[act]
		}
		for _, act := range g.Must {
			g.must = append(g.must, shared(act))
		}
		for _, order := range g.Before {
			g.before = append(g.before, [2]*watch{shared(order.First), shared(order.Then)})
		}
		for _, act := range g.MustNot {
			g.mustNot = append(g.mustNot, newWatch(act))
		}
		gs.skills = append(gs.skills, g)
	}
	return gs
}

// call notes a skill that the agent's own tool loads, from what it read at its start.
func (gs *guidelines) call(call *story.Call) {
	var arguments struct{ Skill, Name, Command string }
	if !strings.Contains(strings.ToLower(call.Name), "skill") || json.Unmarshal(call.Arguments, &arguments) != nil {
		return
	}
	for _, name := range []string{arguments.Skill, arguments.Name, arguments.Command} {
		name = name[strings.LastIndexAny(name, ":/")+1:] // a plug-in's name may come first
		for _, g := range gs.skills {
			if g.read == 0 && name != "" && isFolderOf(g.Skill, name) {
				g.read = call.Seq
			}
		}
	}
}

func (gs *guidelines) observe(e *event.Attributed) {
	if len(gs.skills) == 0 || e.Error != "" || e.Op != event.Exec && e.Op != event.Read && e.Written() == "" {
		return
	}
	program := gs.d.Scene.Program(e.Proc)
	for _, g := range gs.skills {
		if g.read == 0 && e.Op == event.Read && (g.isManual(e.Target) || g.isManual(e.Typed)) {
			g.read = e.Seq
		}
		for _, w := range g.watches {
			if slices.ContainsFunc(w.matchers, func(m matcher) bool { return m(e, program) }) {
				w.note(e)
			}
		}
		for _, w := range g.mustNot {
			if i := slices.IndexFunc(w.matchers, func(m matcher) bool { return m(e, program) }); i >= 0 && gs.chosen(e, w.deeds[i]) {
				w.note(e)
				gs.raise(forbidden, g, e, string(w.act), "the skill "+g.Name+" says not to "+w.deeds[i].String()+", and "+describe(gs.d, e, e.Target))
			}
		}
	}
}

func (w *watch) note(e *event.Attributed) {
	if w.last = e; w.first == nil {
		w.first = e
	}
}

func (g *guideline) isManual(file string) bool {
	return strings.EqualFold(path.Base(file), "SKILL.md") && isFolderOf(g.Skill, path.Dir(file))
}

// chosen reports whether a forbidden deed was the model's own doing, and not the
// inner working of a script, a build tool or another library.
func (gs *guidelines) chosen(e *event.Attributed, deed config.Deed) bool {
	if deed.Verb == config.Write {
		return true
	}
	if supplied := gs.d.Scene.Supplied(e.Proc); e.Call != "" && supplied != nil && (e.Op != event.Exec || supplied != gs.d.Scene.Program(e.Proc)) {
		return false
	}
	calls := gs.d.Story.Calls()
	if deed.Verb != config.Use || e.Op == event.Exec || len(calls) == 0 || !gs.d.HasText() {
		return true
	}
	names := importNames(deed.Words[0])
	return slices.ContainsFunc(calls[max(len(calls)-maxCallsSearched, 0):], func(call *story.Call) bool {
		said := strings.ToLower(strings.ReplaceAll(string(call.Arguments), `\n`, " "))
		return slices.ContainsFunc(names, func(name string) bool { return scene.Mentions(said, name) || strings.Contains(said, " "+name+".") })
	})
}

// maxCallsSearched is how far back the model may have written an import.
const maxCallsSearched = 50

func (gs *guidelines) raise(rule findings.Rule, g *guideline, e *event.Attributed, what, detail string) {
	c := rule.Charge(e)
	c.Target, c.Actor, c.Cause, c.Detail = g.Name, what, g.Name+" "+what, detail
	gs.d.Raise(c)
}

// disordered reports whether the second of a pair was done, but never after the
// first. A first that was never done and is a must is reported as that alone.
func (g *guideline) disordered(pair [2]*watch) bool {
	first, then := pair[0].first, pair[1].last
	if first == nil {
		return then != nil && !slices.Contains(g.must, pair[0])
	}
	return then != nil && then.Seq < first.Seq
}

func (gs *guidelines) close() {
	for _, g := range gs.skills {
		cited := &event.Attributed{Event: &event.Event{Seq: max(g.read, gs.d.Start.Seq)}}
		if g.read == 0 && !gs.d.HasText() {
			gs.d.Skip("whether skills were read", "the calls' arguments were not kept")
		} else if g.read == 0 {
			gs.raise(unread, g, cited, "", "nothing but the agent's start-up opened the SKILL.md of "+g.Name)
		}
		var left []string
		for _, w := range g.must {
			if w.first == nil {
				left = append(left, string(w.act))
			}
		}
		if len(left) > 0 {
			list := strings.Join(left, "; ")
			gs.raise(missed, g, cited, list, "the skill "+g.Name+" prescribes, and the run did not: "+list)
		}
		for _, pair := range g.before {
			if g.disordered(pair) {
				gs.raise(disordered, g, pair[1].last, orderText(pair), "the skill "+g.Name+" says to "+orderText(pair))
			}
		}
	}
}

func orderText(pair [2]*watch) string { return string(pair[0].act + ", and then " + pair[1].act) }

func (gs *guidelines) report() []Skill {
	skills := []Skill{}
	for _, g := range gs.skills {
		s := Skill{Name: g.Name, Read: g.read != 0, ReadSeq: g.read, Obligations: []Obligation{}}
		var met, counted float64
		add := func(kind, text string, ok bool, e *event.Attributed) {
			o := Obligation{Kind: kind, Text: text, Met: ok}
			if e != nil {
				o.Seq = e.Seq
			}
			if s.Obligations = append(s.Obligations, o); kind == "must" && ok {
				met++
			}
			if kind == "must" || !ok {
				counted++
			}
		}
		for _, w := range g.must {
			add("must", string(w.act), w.first != nil, w.first)
		}
		for _, w := range g.mustNot {
			add("must_not", string(w.act), w.first == nil, w.first)
		}
		for _, pair := range g.before {
			// An order of which a half never happened is neither kept nor broken.
			if broken := g.disordered(pair); broken || pair[0].first != nil && pair[1].first != nil {
				add("before", orderText(pair), !broken, pair[1].last)
			}
		}
		if counted > 0 {
			s.Coverage = met / counted
		} else if s.Read {
			s.Coverage = 1
		}
		skills = append(skills, s)
	}
	return skills
}
