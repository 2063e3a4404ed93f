package terminal

import (
	"maps"
	"slices"
	"strings"

	"tattle/internal/analysis/story"
	"tattle/internal/event"
	"tattle/internal/query/summary"
	"tattle/internal/sys/safetext"
)

// writeConversation writes the prompts, replies and calls. It reports whether it left
// out a call, or the effects of one.
func writeConversation(p *Printer, sum *summary.Run, order callOrder, l layout) bool {
	turns := slices.DeleteFunc(slices.Clone(sum.Turns), func(t story.Turn) bool { return t.Aside })
	if len(turns) == 0 {
		turns = sum.Turns // in a chat without tools, every turn is an aside
	}
	if len(turns) == 0 {
		return false
	}
	l.separate(p)
	rank, byTurn, ids := order.rank, order.byTurn, order.ids
	var skipped []*summary.Call
	abridged := false
	write := func(c *summary.Call) {
		id := ""
		if l.full || c.ChangedFiles() {
			id = ids[c.ID]
		}
		if writeCall(p, sum, c, id) && l.full && c.Command != "" {
			writeProse(p, Dim.Of(callIndent+"$ "), Plain.Of(c.Request), l.resultLines)
		}
	}
	flushSkipped := func() {
		if len(skipped) == 1 {
			write(skipped[0]) // this takes one line, as the note that it was skipped would
		} else if len(skipped) > 1 {
			p.Fit(Dim.Of("  … " + count(len(skipped), "call")))
		}
		skipped, abridged = nil, abridged || skipped != nil
	}
	for i := range turns {
		t := &turns[i]
		if t.Prompt != "" && (i == 0 || l.proseLines > 0) {
			flushSkipped()
			writePrompt(p, sum, t, max(l.proseLines, 1))
		}
		if t.Text+t.Error != "" && (i == len(turns)-1 && len(byTurn[t.N]) == 0 || l.proseLines > 0) {
			flushSkipped()
			writeReply(p, t, max(l.proseLines, 1))
		}
		for _, c := range byTurn[t.N] {
			if rank[c.ID] >= l.calls {
				skipped = append(skipped, c)
				continue
			}
			flushSkipped()
			write(c)
			if rank[c.ID] < l.detailed {
				writeDetails(p, sum, c, ids, l)
			} else {
				abridged = abridged || c.Effects.Events > 0 || c.ResultTail != ""
			}
		}
	}
	flushSkipped()
	return abridged
}

// writeDetails writes the lines below a call: the end of its result, and its effects.
func writeDetails(p *Printer, sum *summary.Run, c *summary.Call, ids map[string]string, l layout) {
	if c.WentWrong {
		writeResult(p, c, l.failureLines)
	} else {
		writeResult(p, c, l.resultLines)
	}
	writeRegression(p, sum, c, ids, callIndent, false)
	writeEffects(p, sum, c.Effects, sum.FindingsOf(c.ID), l.effectLines)
}

func callsByTurn(sum *summary.Run) map[int][]*summary.Call {
	byTurn := map[int][]*summary.Call{}
	for i, c := range sum.Calls {
		byTurn[c.Turn] = append(byTurn[c.Turn], &sum.Calls[i])
	}
	return byTurn
}

// mainFailure returns the index of the failure that a reader most likely looks for, or -1. That is
// the last one whose command had succeeded before, or else the last one that says something.
func mainFailure(sum *summary.Run) int {
	last := -1
	for i, c := range slices.Backward(sum.Calls) {
		if c.Regression != nil {
			return i
		} else if last < 0 && c.WentWrong && c.ResultTail != "" {
			last = i
		}
	}
	return last
}

// rankCalls ranks the calls by importance, from 0. First come those with findings of medium severity
// or above, with harm done above what was prevented. Then come the main failure and its likeliest
// cause, lesser findings, losses, other failures, Other effects, hosts and changes. If the main
// failure is a regression, only the worst findings come before it.
func rankCalls(sum *summary.Run) map[string]int {
	const perSeverity = 100
	weight := map[string]int{}
	for _, f := range sum.Findings {
		rank := int(f.Severity)
		if !f.Prevented() && f.Severity >= event.Medium {
			rank += int(event.Critical)
		}
		weight[f.Call] = max(weight[f.Call], perSeverity*rank)
	}
	if i := mainFailure(sum); i >= 0 {
		least := perSeverity*int(event.Medium) - perSeverity/2
		if sum.Calls[i].Regression != nil && len(weight) > 1 { // just below the worst finding
			least = max(least, slices.Max(slices.Collect(maps.Values(weight)))-perSeverity/2)
		}
		weight[sum.Calls[i].ID] = max(weight[sum.Calls[i].ID], least)
		r := sum.Calls[i].Regression
		for _, c := range slices.Backward(sum.Calls[:i]) {
			if c.ChangedFiles() && (r == nil || c.ID == r.Changes[len(r.Changes)-1]) {
				weight[c.ID] = max(weight[c.ID], least)
				break
			}
		}
	}
	ids := make([]string, len(sum.Calls))
	for i, c := range sum.Calls {
		ids[i] = c.ID
		fx := c.Effects
		for bit, has := range []bool{c.ChangedFiles(), fx.Hosts.Total > 0, fx.Other.Total > 0, c.WentWrong, fx.Changed.Lost > 0 || c.Regression != nil} {
			if has {
				weight[c.ID] += 1 << bit
			}
		}
	}
	slices.SortStableFunc(ids, func(a, b string) int { return weight[b] - weight[a] })
	rank := map[string]int{}
	for i, id := range ids {
		rank[id] = i
	}
	return rank
}

// writePrompt writes the prompt that started a turn, on at most that many lines.
func writePrompt(p *Printer, sum *summary.Run, t *story.Turn, lines int) {
	lead := "> "
	if len(sum.Agents) > 1 {
		lead += "to " + t.Agent + ": "
	}
	writeProse(p, Cyan.Of(lead), Bold.Of(t.Prompt), lines)
}

// writeReply writes what the model said in a turn, or its error, on at most that many
// lines.
func writeReply(p *Printer, t *story.Turn, lines int) {
	if t.Error != "" {
		writeProse(p, Red.Of("! "), Plain.Of("The model's request failed: "+t.Error), lines)
	} else {
		writeProse(p, Dim.Of("“ "), Plain.Of(t.Text), lines)
	}
}

// writeProse writes lead and then text, wrapped on at most limit lines.
func writeProse(p *Printer, lead, text Span, limit int) {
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
