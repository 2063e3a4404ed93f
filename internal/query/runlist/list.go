package runlist

import (
	"cmp"
	"context"
	"slices"

	"tattle/internal/journal"
	"tattle/internal/query/runcache"
	"tattle/internal/query/summary"
)

// A Run is a run that matches a Filter, with what matched. It is the JSON of `tattle runs`.
type Run struct {
	summary.RunInfo
	Touches []Touch `json:"touches,omitempty"`
	Matches []Match `json:"matches,omitempty"`
	// Unsearched says that the run cannot be read, so it is not known whether it matches.
	Unsearched bool `json:"unsearched,omitempty"`
}

// A List is the runs that match a Filter.
type List struct {
	Runs       []Run // never nil
	Total      int   // of the runs that match, which is more than Runs has if a limit cut it
	Unsearched []Run
	PriceError string // the error in the user's price file, if any
}

// A verdict is how one run fares under a Filter.
type verdict struct {
	Run
	matches      bool
	otherTouches []Touch // by Target.Otherwise
	priceError   string
}

// Find returns the first limit of the runs that match f, in the order given. A limit of 0 is none.
func (l *Lister) Find(ctx context.Context, runs []*journal.Run, f Filter, limit int) (List, error) {
	var target *Target
	if f.Touched != "" {
		var err error
		if target, err = ParseLocalTarget(f.Touched); err != nil {
			return List{}, err
		}
	}
	runs = l.ongoing(ctx, f.candidates(runs), f)
	list := List{Runs: []Run{}}
	if !f.NeedsAnalysis() && limit > 0 && len(runs) > limit {
		runs, list.Total = runs[:limit], len(runs)-limit
	}
	var verdicts []verdict
	for _, v := range inParallel(ctx, runs, func(run *journal.Run) verdict { return l.check(run, f, target) }) {
		if list.PriceError = cmp.Or(list.PriceError, v.priceError); v.Unsearched {
			list.Unsearched = append(list.Unsearched, v.Run)
		} else if v.matches {
			verdicts = append(verdicts, v)
		}
	}
	otherwise := !slices.ContainsFunc(verdicts, func(v verdict) bool { return len(v.Touches) > 0 })
	for _, v := range verdicts {
		if otherwise {
			v.Touches = v.otherTouches
		}
		if target != nil && len(v.Touches) == 0 {
			continue
		}
		if list.Total++; limit == 0 || len(list.Runs) < limit {
			list.Runs = append(list.Runs, v.Run)
		}
	}
	return list, ctx.Err()
}

// ongoing drops the runs that ended before f's period, or are in another state. It reads only
// those that have no end event.
func (l *Lister) ongoing(ctx context.Context, runs []*journal.Run, f Filter) (kept []*journal.Run) {
	if f.Period.Since == 0 && f.State == "" {
		return runs
	}
	for run, matches := range inParallel(ctx, runs, func(run *journal.Run) bool {
		if run.Start.Time >= f.Period.Since && f.State == "" {
			return true
		}
		if e, fresh := l.cached(run, runcache.For(run, cacheName), 0); fresh {
			return f.matchesEnd(e.info(run))
		}
		info := summary.InfoOf(run)
		if info.State == journal.Abandoned {
			info = l.load(run, 0).info(run)
		}
		return f.matchesEnd(info)
	}) {
		if matches {
			kept = append(kept, run)
		}
	}
	return kept
}

func (l *Lister) check(run *journal.Run, f Filter, target *Target) verdict {
	e := l.load(run, f.parts()|countsPart)
	v := verdict{Run: Run{RunInfo: e.info(run)}, priceError: e.row.PriceError}
	if v.Matches, v.matches = f.search(v.RunInfo, e.passages); f.Worst != 0 && v.Worst != f.Worst {
		v.matches = false
	}
	if v.matches && target != nil && e.row.TouchesCut {
		e = analyse(run, touchesPart, target)
	}
	switch {
	case e.deleted(run):
		return verdict{}
	case e.err != nil && (!v.matches || target != nil):
		return verdict{Run: Run{RunInfo: e.info(run), Unsearched: true}}
	case v.matches && target != nil:
		if v.Touches = target.pick(e.touches); target.Otherwise != nil {
			v.otherTouches = target.Otherwise.pick(e.touches)
		}
	}
	return v
}

// Peek is Find without waiting for analysis, for a filter that needs none. The stale runs have
// an empty or an earlier Analysis, until Find has been called for them.
func (l *Lister) Peek(ctx context.Context, runs []*journal.Run, f Filter) (found []Run, stale []*journal.Run) {
	type result struct {
		info  summary.RunInfo
		fresh bool
	}
	found = []Run{}
	for run, r := range inParallel(ctx, l.ongoing(ctx, f.candidates(runs), f), func(run *journal.Run) result {
		if e, fresh := l.cached(run, runcache.For(run, cacheName), 0); e != nil {
			return result{e.info(run), fresh}
		}
		return result{info: summary.InfoOf(run)}
	}) {
		if found = append(found, Run{RunInfo: r.info}); !r.fresh {
			stale = append(stale, run)
		}
	}
	return found, stale
}
