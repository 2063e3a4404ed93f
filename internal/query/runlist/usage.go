package runlist

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"tattle/internal/analysis/story"
	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/query/period"
	"tattle/internal/query/summary"
)

// A spend is what one model used in one turn.
type spend struct {
	Turn      int         `json:"turn"`
	Time      event.Time  `json:"time"` // of the request
	Agent     string      `json:"agent"`
	Model     string      `json:"model"`
	Usage     event.Usage `json:"usage"`
	Uncounted bool        `json:"uncounted,omitempty"` // the response stated no tokens
}

// spendingOf returns what the story has just counted for a response.
func spendingOf(s *story.Story, response *event.Attributed) (spending []spend) {
	t := s.Turn(response.Turn)
	if t == nil || response.Usage == nil && !response.LacksUsage() {
		return nil
	}
	whole := spend{Turn: t.N, Time: t.Start, Model: t.Model, Uncounted: response.LacksUsage()}
	if agent := s.Agent(t.Agent); agent != nil {
		whole.Agent = agent.Name
	}
	if whole.Uncounted {
		return []spend{whole}
	}
	byModel := t.UsageByModel
	if byModel == nil {
		byModel = map[string]event.Usage{t.Model: t.Usage}
	}
	for _, model := range slices.Sorted(maps.Keys(byModel)) {
		whole.Model, whole.Usage = model, byModel[model]
		whole.Usage.Parts = nil
		spending = append(spending, whole)
	}
	return spending
}

// A Grouping says what usage is totalled by.
type Grouping string

// The groupings. The empty one makes no groups.
const (
	ByDay    Grouping = "day"
	ByModel  Grouping = "model"
	ByAgent  Grouping = "agent"
	ByFolder Grouping = "folder"
)

// Groupings lists every Grouping.
var Groupings = []string{string(ByDay), string(ByModel), string(ByAgent), string(ByFolder)}

// Unknown is the name of the group for what cannot be placed in another.
const Unknown = "(unknown)"

// A Total is the usage of a group of turns. It is the JSON of `tattle usage`.
type Total struct {
	Name  string `json:"name"` // the day, model, agent or folder, or "total"
	Runs  int    `json:"runs"`
	Turns int    `json:"turns"`
	// Usage has a cost only if that is the whole cost.
	event.Usage
	// CostAtLeastUSD is the cost of the turns that were recorded and have a price.
	CostAtLeastUSD float64 `json:"cost_at_least_usd"`
	// Complete says that no tokens are missing. The next three fields say why some are.
	Complete       bool     `json:"complete"`
	UncountedTurns int      `json:"uncounted_turns,omitempty"`
	IncompleteRuns []string `json:"incomplete_runs,omitempty"` // see summary.Analysis.UsageIncomplete
	UnreadableRuns []string `json:"unreadable_runs,omitempty"`
	Unpriced       []string `json:"unpriced,omitempty"` // models
	Estimated      []string `json:"estimated,omitempty"`
	LiveRuns       int      `json:"live_runs,omitempty"`
}

// A Report is the usage of some runs in a period.
type Report struct {
	Groups     []Total // by day the oldest first, and otherwise the most expensive first
	Total      Total
	PriceError string // the error in the user's price file, if any
}

// A tally is a Total that is being built, one run after another.
type tally struct {
	Total
	sum                 story.UsageTotal
	unpriced, estimated map[string]bool
	lastRun             string
	lastTurn            int
}

func newTally(name string) *tally {
	return &tally{Total: Total{Name: name}, unpriced: map[string]bool{}, estimated: map[string]bool{}}
}

func (t *tally) addRun(info *summary.RunInfo) {
	if t.lastRun == info.ID {
		return
	}
	t.Runs, t.lastRun, t.lastTurn = t.Runs+1, info.ID, 0
	if info.State == journal.Live {
		t.LiveRuns++
	}
	if info.Error != "" {
		t.UnreadableRuns = append(t.UnreadableRuns, info.ID)
	} else if info.UsageIncomplete {
		t.IncompleteRuns = append(t.IncompleteRuns, info.ID)
	}
}

func (t *tally) addSpend(info *summary.RunInfo, s spend) {
	if t.addRun(info); t.lastTurn != s.Turn {
		t.Turns, t.lastTurn = t.Turns+1, s.Turn
	}
	switch t.sum.Add(s.Usage); {
	case s.Uncounted:
		t.UncountedTurns++
	case s.Usage.CostEstimated:
		t.estimated[cmp.Or(s.Model, Unknown)] = true
	case s.Usage.CostUSD == nil && s.Usage.Input+s.Usage.Output > 0:
		t.unpriced[cmp.Or(s.Model, Unknown)] = true
	}
}

func (t *tally) total() Total {
	total := t.Total
	total.Usage = t.sum.AtLeast()
	total.CostAtLeastUSD = math.Round(*total.CostUSD*1e10) / 1e10 // without the noise of summing
	total.CostUSD = new(total.CostAtLeastUSD)
	total.Unpriced, total.Estimated = slices.Sorted(maps.Keys(t.unpriced)), slices.Sorted(maps.Keys(t.estimated))
	if total.Complete = t.UncountedTurns+len(t.IncompleteRuns)+len(t.UnreadableRuns) == 0; !total.Complete || len(t.unpriced) > 0 {
		total.CostUSD = nil
	}
	return total
}

// Usage totals the turns that began in f's period, of the runs that f's other fields select. f must
// need no analysis. Days are those of zone.
func (l *Lister) Usage(ctx context.Context, runs []*journal.Run, f Filter, by Grouping, zone *time.Location) (Report, error) {
	var report Report
	all, groups := newTally("total"), map[string]*tally{}
	group := func(info *summary.RunInfo, s spend) *tally {
		name := cmp.Or(by.nameOf(info, s, zone), Unknown)
		if groups[name] == nil {
			groups[name] = newTally(name)
		}
		return groups[name]
	}
	for run, e := range inParallel(ctx, l.ongoing(ctx, f.candidates(runs), f), func(run *journal.Run) *entry { return l.load(run, spendingPart) }) {
		if e.deleted(run) {
			continue
		}
		info, counted := e.info(run), false
		report.PriceError = cmp.Or(report.PriceError, e.row.PriceError)
		for _, s := range e.spending {
			if f.Period.Overlaps(s.Time, s.Time) {
				all.addSpend(&info, s)
				group(&info, s).addSpend(&info, s)
				counted = true
			}
		}
		if info.Error == "" && !info.UsageIncomplete {
			continue
		}
		// The turns that the record lacks may belong to any day of the run.
		all.addRun(&info)
		if by == ByDay {
			for _, day := range days(max(info.Start, f.Period.Since), min(info.End, f.Period.Last()), zone) {
				group(&info, spend{Time: day}).addRun(&info)
			}
		} else if !counted {
			group(&info, spend{}).addRun(&info)
		}
	}
	if report.Total = all.total(); by == "" {
		return report, ctx.Err()
	}
	for _, t := range groups {
		report.Groups = append(report.Groups, t.total())
	}
	slices.SortFunc(report.Groups, func(a, b Total) int {
		if by == ByDay {
			return cmp.Compare(a.Name, b.Name)
		}
		return cmp.Or(cmp.Compare(b.CostAtLeastUSD, a.CostAtLeastUSD), cmp.Compare(b.Input+b.Output, a.Input+a.Output), cmp.Compare(a.Name, b.Name))
	})
	return report, ctx.Err()
}

func (by Grouping) nameOf(info *summary.RunInfo, s spend, zone *time.Location) string {
	switch by {
	case ByDay:
		return s.Time.Wall().In(zone).Format(time.DateOnly)
	case ByModel:
		return s.Model
	case ByAgent:
		return s.Agent
	case ByFolder:
		return info.Workspace
	}
	return ""
}

// days returns a moment of each day from start to end. A damaged run may claim any times, so
// their number is bounded.
func days(start, end event.Time, zone *time.Location) []event.Time {
	const maxDays = 100
	list := []event.Time{start}
	for n := 1; n < maxDays; n++ {
		day := period.Midnight(start.Wall().In(zone), n)
		if day.After(end.Wall()) {
			break
		}
		list = append(list, event.At(day))
	}
	return list
}
