package runlist

import (
	"errors"
	"io/fs"
	"os"

	"tattle/internal/analysis/judge"
	"tattle/internal/analysis/netchange"
	"tattle/internal/analysis/price"
	"tattle/internal/analysis/story"
	"tattle/internal/catalog"
	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/query/summary"
)

// An entry is what questions across runs need to know of one run. Only the parts that were
// asked for are certain to be filled in.
type entry struct {
	row      row
	spending []spend
	changes  changes
	passages []passage
	touches  touches

	err error // why the run cannot be read
}

// A part is a field of an entry that is stored, and so loaded, by itself. The row is always
// loaded.
type part int

const (
	spendingPart part = 1 << iota
	changesPart
	passagesPart
	touchesPart
	// countsPart is the row's findings and changes. They take nearly half of an analysis, which
	// a run that cannot be cached is spared if they are not needed.
	countsPart
	allParts = 1<<iota - 1
)

// A row is what a list shows of a run, apart from what its start event says.
type row struct {
	summary.Analysis
	End        event.Time    `json:"end"`
	State      journal.State `json:"state"`
	Exit       *int          `json:"exit"`
	Signal     string        `json:"signal,omitempty"`
	PriceError string        `json:"price_error,omitempty"`
	TouchesCut bool          `json:"touches_cut,omitempty"` // there are more than the entry holds
}

// changes lists the paths that a run changed.
type changes struct {
	Paths []string // both ends of a rename
	// Unlisted are the directories in which more changed than a summary follows.
	Unlisted []string
}

// analyse reads a run. If only is not nil, the entry has just the touches that it matches.
func analyse(run *journal.Run, parts part, only *Target) *entry {
	var (
		e       entry
		j       *judge.Judge
		touched = touchSet{only: only, seen: map[Access]struct{}{}, firstChange: map[string]int{}}
		// untapped says that the run, with the tap off, has used an agent or a model.
		untapped bool
	)
	options := story.Options{NoChanges: parts&(countsPart|changesPart|touchesPart) == 0}
	// The prices can change while a server is up. If their file is faulty, the story reports that.
	if prices, err := price.Load(); err == nil {
		options.Cost = prices.Cost
	}
	j = judge.New(judge.Options{Story: options, NoFindings: parts&countsPart == 0, OnEvent: func(ev *event.Attributed) {
		if parts&touchesPart != 0 {
			touched.add(ev)
		}
		if run.Start.Tap == "off" && !untapped {
			untapped = ev.Op == event.Exec && catalog.AgentOf(ev.Target, ev.Script) != nil || ev.Op == event.Connect && catalog.IsModelHost(ev.Host)
		}
		if ev.Kind == event.Model && ev.Op == event.Response {
			e.spending = append(e.spending, spendingOf(j.Story(), ev)...)
		}
	}})
	wasLive := run.IsLive()
	for ev, err := range run.Events() {
		if err == nil {
			err = j.Add(ev)
		}
		if err != nil {
			return &entry{err: err}
		}
	}
	j.Close()

	s := j.Story()
	sum := s.Summary()
	e.row = row{summary.Analyse(s, j.Findings()), sum.End, journal.Live, sum.Exit, sum.Signal, sum.PriceError, touched.cut}
	if sum.Snapshot != 0 {
		e.row.State = journal.Snapshot
	} else if !wasLive || sum.Ended {
		e.row.State = run.State()
	}
	if untapped || e.row.State == journal.Abandoned && len(s.Turns()) > 0 {
		e.row.UsageIncomplete = true
	}
	if parts&changesPart != 0 {
		e.changes = changesOf(s.Changes())
	}
	if parts&passagesPart != 0 {
		e.passages = passagesOf(s)
	}
	if parts&touchesPart != 0 {
		e.touches = touched.encode(s.Changes().Changes(netchange.Selection{}))
	}
	return &e
}

func changesOf(tracker *netchange.Tracker) (c changes) {
	for _, change := range tracker.Changes(netchange.Selection{}) {
		if c.Paths = append(c.Paths, change.Path); change.From != "" {
			c.Paths = append(c.Paths, change.From)
		}
	}
	for _, o := range tracker.Overflows(netchange.Selection{}) {
		c.Unlisted = append(c.Unlisted, o.Dir)
	}
	return c
}

// info describes the run. Which run it is, and whether it is protected, never come from a cache.
func (e *entry) info(run *journal.Run) summary.RunInfo {
	if e.err != nil {
		info := summary.InfoOf(run)
		info.Error = e.err.Error()
		return info
	}
	info := summary.StartInfo(run)
	info.Analysis, info.End, info.State, info.Exit, info.Signal = e.row.Analysis, e.row.End, e.row.State, e.row.Exit, e.row.Signal
	return info
}

// deleted reports whether the run could not be read because it has been deleted since it was listed.
func (e *entry) deleted(run *journal.Run) bool {
	if e.err == nil || run.Dir == "" {
		return false
	}
	_, err := os.Lstat(run.Dir)
	return errors.Is(err, fs.ErrNotExist)
}
