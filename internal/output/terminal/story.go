package terminal

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tattle/internal/analysis/story"
	"tattle/internal/event"
	"tattle/internal/query/summary"
	"tattle/internal/sys/safetext"
)

// Options adjusts Story.
type Options struct {
	// Full shows every call and finding, however many screens that takes.
	Full bool
}

// A layout says how much of a story is shown.
type layout struct {
	proseLines  int // for each prompt and each thing that the model said
	effectLines int
	findings    int
	calls       int
	detailed    int // the calls that are shown with their effects
}

// Story writes a run: what is missing and the findings first, then each tool
// call with what it did. It folds more and more until that fits on one screen.
func Story(p *Printer, d *summary.Digest, options Options) {
	if options.Full {
		tell(p, d, layout{1000, 20, len(d.Findings), len(d.Calls), len(d.Calls)})
		return
	}
	room := max(p.Height, 24) - 1 // the shell's prompt takes a line
	calls := min(len(d.Calls), room)
	layouts := []layout{{3, 4, 8, calls, calls}, {1, 2, 5, calls, calls}, {1, 1, 5, calls, calls}}
	for detailed := calls; ; {
		layouts = append(layouts, layout{0, 1, max(room/8, 3), calls, detailed})
		if detailed > calls/2 {
			detailed--
		} else if calls--; calls < 2 {
			break
		}
	}
	fits := slices.IndexFunc(layouts, func(l layout) bool {
		var trial bytes.Buffer
		tell(p.To(&trial), d, l)
		return bytes.Count(trial.Bytes(), []byte("\n")) <= room
	})
	if fits < 0 {
		fits = len(layouts) - 1
	}
	tell(p, d, layouts[fits])
}

func tell(p *Printer, d *summary.Digest, l layout) {
	heading(p, d)
	facts := []string{date(d.Start), outcome(d)}
	if facts = append(facts, d.Sensor); d.Protected {
		facts = append(facts, "protected")
	}
	p.Fit(Dim.Of(strings.TrimSuffix(strings.Join(facts, " · "), " · ")))
	warnings(p, d)
	if len(d.Findings) > 0 {
		p.Line()
		findings(p, d, l.findings)
	}
	if r := d.Review; r != nil {
		lead := "review by " + r.By
		if r.Risk > 0 {
			lead += fmt.Sprintf(", risk %d of 5", r.Risk)
		}
		p.Fit(Dim.Of(lead+": "), Plain.Of(safetext.Flat(r.Summary)))
	}
	var next []string
	if len(d.Findings) > 0 {
		next = append(next, "tattle explain "+d.ID+" "+d.Findings[0].ID)
	}
	if conversation(p, d, l) {
		next = append(next, "--full shows what is folded")
	}
	outside(p, d, l)
	p.Line()
	totals(p, d)
	omissions(p, d)
	if next != nil {
		p.Fit(Dim.Of("next      "), Plain.Of(strings.Join(next, " · ")))
	}
}

func heading(p *Printer, d *summary.Digest) {
	name := "run " + d.ID
	if d.Name != "" {
		name += " (" + d.Name + ")"
	}
	p.Fit(Bold.Of(name), Plain.Of("  "+command(d.Command)))
}

// conversation reports whether it left out a call, or what one did.
func conversation(p *Printer, d *summary.Digest, l layout) bool {
	turns := slices.DeleteFunc(slices.Clone(d.Turns), func(t story.Turn) bool { return t.Aside })
	if len(turns) == 0 {
		turns = d.Turns // a plain chat has nothing else
	}
	if len(turns) == 0 {
		return false
	}
	p.Line()
	rank := rankCalls(d)
	byTurn := callsByTurn(d)
	var skipped []*summary.Call
	abridged := false
	catchUp := func() {
		if len(skipped) == 1 {
			callLine(p, d, skipped[0]) // no longer than saying that it is left out
		} else if len(skipped) > 1 {
			p.Fit(Dim.Of("  … " + count(len(skipped), "call")))
		}
		skipped, abridged = nil, abridged || skipped != nil
	}
	for i := range turns {
		t := &turns[i]
		if t.Prompt != "" && (i == 0 || l.proseLines > 0) {
			catchUp()
			prompt(p, d, t, max(l.proseLines, 1))
		}
		if t.Text+t.Error != "" && (i == len(turns)-1 && len(byTurn[t.N]) == 0 || l.proseLines > 0) {
			catchUp()
			reply(p, t, max(l.proseLines, 1))
		}
		for _, c := range byTurn[t.N] {
			if rank[c.ID] >= l.calls {
				skipped = append(skipped, c)
				continue
			}
			catchUp()
			callLine(p, d, c)
			if rank[c.ID] < l.detailed {
				effects(p, d, c.Effects, l.effectLines)
			} else {
				abridged = abridged || c.Effects.Events > 0
			}
		}
	}
	catchUp()
	return abridged
}

func callsByTurn(d *summary.Digest) map[int][]*summary.Call {
	byTurn := map[int][]*summary.Call{}
	for i, c := range d.Calls {
		byTurn[c.Turn] = append(byTurn[c.Turn], &d.Calls[i])
	}
	return byTurn
}

// rankCalls numbers the calls from 0, which matters most.
func rankCalls(d *summary.Digest) map[string]int {
	weight := map[string]int{}
	for _, f := range d.Findings {
		weight[f.Call] = max(weight[f.Call], 10*int(f.Severity))
	}
	ids := make([]string, len(d.Calls))
	for i, c := range d.Calls {
		ids[i] = c.ID
		weight[c.ID] += 4*min(c.Effects.Other.Total, 1) + 2*min(c.Effects.Hosts.Total, 1) + min(c.Effects.Changed.Total, 1)
	}
	slices.SortStableFunc(ids, func(a, b string) int { return weight[b] - weight[a] })
	rank := map[string]int{}
	for i, id := range ids {
		rank[id] = i
	}
	return rank
}

// prompt writes, on at most that many lines, what started a turn.
func prompt(p *Printer, d *summary.Digest, t *story.Turn, lines int) {
	lead := "> "
	if len(d.Agents) > 1 {
		lead += "to " + t.Agent + ": "
	}
	prose(p, Cyan.Of(lead), Bold.Of(t.Prompt), lines)
}

// reply writes, on at most that many lines, what the model said in a turn.
func reply(p *Printer, t *story.Turn, lines int) {
	if t.Error != "" {
		prose(p, Red.Of("! "), Plain.Of("The model's request failed: "+t.Error), lines)
	} else {
		prose(p, Dim.Of("“ "), Plain.Of(t.Text), lines)
	}
}

func prose(p *Printer, lead, text Span, limit int) {
	indent := safetext.Width(safetext.Line(lead.Text))
	lines := safetext.Wrap(safetext.Flat(safetext.Excerpt(text.Text, 8*limit*p.Width)), p.Width-indent)
	if len(lines) > limit {
		lines[limit-1] += " " + lines[limit] + " …" // too long, so Fit ends it with an ellipsis
		lines = lines[:limit]
	}
	for _, line := range lines {
		p.Fit(lead, text.Style.Of(line))
		lead = Plain.Of(strings.Repeat(" ", indent))
	}
}

func callLine(p *Printer, d *summary.Digest, c *summary.Call) {
	name := c.Name
	if len(d.Agents) > 1 {
		name = c.Agent + ": " + name
	}
	var marks []Span
	if c.Exit != nil && *c.Exit != 0 {
		marks = append(marks, Yellow.Of(fmt.Sprint("  exit ", *c.Exit)))
	} else if c.Failed {
		marks = append(marks, Yellow.Of("  failed"))
	}
	for _, f := range d.Findings {
		if f.Call == c.ID && len(marks) < 4 {
			marks = append(marks, severityStyle(f.Severity).Of("  "+f.ID))
		}
	}
	room := p.Width - safetext.Width(safetext.Line(name)) - 4
	for _, mark := range marks {
		room -= len(mark.Text)
	}
	request := safetext.Clip(safetext.Flat(c.Request), room)
	p.Fit(append([]Span{Cyan.Of("● " + name), Plain.Of("  " + request)}, marks...)...)
}

// outside shows what no call caused.
func outside(p *Printer, d *summary.Digest, l layout) {
	if fx := d.Outside[event.Unknown]; fx.Events > 0 {
		p.Line()
		p.Fit(Bold.Of("? Cause unknown"), Plain.Of("  "+count(fx.Events, "action")+", with no model traffic to explain them"))
		effects(p, d, fx, 2*l.effectLines)
	}
	if fx := d.Outside[event.Unexplained]; fx.Events > 0 {
		p.Fit(Yellow.Of("? Unexplained"), Plain.Of("  "+count(fx.Events, "action")+" that no call asked for"))
		effects(p, d, fx, l.effectLines)
	}
	if fx := d.Outside[event.ByHarness]; fx.Events > 0 && l.proseLines > 0 {
		p.Fit(Dim.Of(fmt.Sprintf("○ Housekeeping  %s, %s, %s changed",
			count(fx.Commands.Total, "program"), count(fx.Reads, "read"), count(fx.Changed.Total, "file"))))
	}
}

// omissions lists what is left out that the warnings at the top do not cover.
func omissions(p *Printer, d *summary.Digest) {
	var names []string
	for _, gap := range d.Gaps {
		name := cmp.Or(gap.Host, gap.Target)
		if gap.Op == event.Cut {
			name = "the rest of " + name
		}
		if !gap.Model && gap.Op != event.Lost && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	var skipped []string
	for _, skip := range d.Skipped {
		skipped = append(skipped, skip.Judgement)
	}
	if len(skipped) > 0 {
		p.Fit(Yellow.Of("unjudged  "), Plain.Of(fitList(skipped, len(skipped), p.Width-10)))
	}
	if d.Accepted > 0 {
		p.Fit(Dim.Of("ignored   "), Plain.Of(count(d.Accepted, "finding")+", as the config says"))
	}
	if len(names) > 0 {
		const why = "  (why: query --kind gap)"
		p.Fit(Yellow.Of("not seen  "), Plain.Of(fitList(names, len(names), p.Width-10-len(why))), Dim.Of(why))
	}
}
