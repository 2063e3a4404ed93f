package terminal

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"tattle/internal/analysis/findings/contention"
	"tattle/internal/policy"
)

// maxRows is the most entries in one list of a contention report or a comparison.
const maxRows = 12

// Contention writes how a job's agents spent their time.
func Contention(p *Printer, r *contention.Report, roots policy.Roots) {
	plain := Plain.Of
	rows := [][]Span{Header("AGENT", "TIME", "MODEL", "TOOLS", "WAITING", "RETRIES")}
	for _, a := range r.Agents {
		total := max(a.End.Sub(a.Start), 1)
		share := func(d time.Duration) Span {
			return plain(fmt.Sprintf("%s %.0f%%", duration(d), 100*d.Seconds()/total.Seconds()))
		}
		rows = append(rows, []Span{Bold.Of(a.ID), plain(duration(total)), share(a.Model), share(a.Tools), share(a.Waiting), plain(fmt.Sprint(a.Retries))})
	}
	p.Table(rows)

	section := func(title string, lines []string) {
		if len(lines) == 0 {
			return
		}
		p.Line()
		p.Line(Bold.Of(title))
		for _, line := range lines[:min(len(lines), maxRows)] {
			p.Fit(plain("  " + line))
		}
		if len(lines) > maxRows {
			p.Line(Dim.Of(fmt.Sprintf("  and %d more; --json lists all", len(lines)-maxRows)))
		}
	}
	var waits, conflicts, path []string
	for _, w := range slices.SortedStableFunc(slices.Values(r.Waits), func(a, b *contention.Wait) int { return cmp.Compare(b.Waited, a.Waited) }) {
		line := fmt.Sprintf("%s waited %s on %s for the %s %s", w.Agent, duration(w.Waited), w.On, w.Kind, roots.Shorten(w.Path))
		if w.Retries > 0 {
			line += fmt.Sprintf(", with %d retries", w.Retries)
		}
		waits = append(waits, line)
	}
	for _, c := range r.Conflicts {
		line := fmt.Sprintf("%s rewrote %s after %s had read it", c.Writer, roots.Shorten(c.Path), c.Reader)
		if c.Overwritten {
			line += fmt.Sprintf(", and %s then wrote over that", c.Reader)
		}
		conflicts = append(conflicts, line)
	}
	for _, step := range r.Path {
		path = append(path, fmt.Sprintf("%6s  %s", duration(step.End.Sub(step.Start)), step.Agent))
	}
	section("Waits", waits)
	section("Stale reads", conflicts)
	section("Critical path", path)
	p.Line()
	if len(r.Waits) == 0 {
		p.Line(plain("The job took " + duration(r.Elapsed) + ", and no agent waited on another."))
	} else {
		p.Line(plain("The job took " + duration(r.Elapsed) + ". Without the waits it would have ended " + duration(r.Saving) + " sooner."))
	}
}
