package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"tattle/internal/analysis/compare"
	"tattle/internal/output/fleet"
	"tattle/internal/query/index"
	"tattle/internal/query/runlist"
)

// Fleet is the Source of the runs in a fleet's database. To show a run, it copies the
// run's events to this machine and indexes them in memory. It is safe for concurrent
// use.
type Fleet struct {
	db  *fleet.DB
	ctx context.Context

	mu     sync.Mutex
	copies *simplelru.LRU[string, *fleetCopy] // by run id; eviction closes the index

	listMu   sync.Mutex
	list     []fleet.Run
	listedAt time.Time
}

// A fleetCopy is the local index of one run of the fleet.
type fleetCopy struct {
	run        fleet.Run
	ix         *index.Index
	freshUntil time.Time // before then, the database is not asked whether the run has grown
}

const (
	maxFleetRuns = 1000 // in a list
	maxCopies    = 4
)

// NewFleet returns the Source of db's runs. Its queries are cancelled when ctx is done.
func NewFleet(ctx context.Context, db *fleet.DB) *Fleet {
	copies, _ := simplelru.NewLRU(maxCopies, func(_ string, c *fleetCopy) { // fails only for a size below 1
		_ = c.ix.Close() // the index is only in memory, so nothing is lost
	})
	return &Fleet{db: db, ctx: ctx, copies: copies}
}

// Close frees every index.
func (f *Fleet) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.copies.Purge()
}

// Runs implements Source. It searches only the newest runs, and of their conversations only the
// first prompt.
func (f *Fleet) Runs(ctx context.Context, filter runlist.Filter) (found []runlist.Run, err error) {
	var runs []fleet.Run
	if filter.Touched == "" {
		runs, err = f.newest()
	} else {
		runs, err = f.selectRuns(ctx, fleet.Selection{Touched: filter.Touched})
	}
	found = []runlist.Run{}
	for _, run := range runs {
		if row, ok := filter.MatchInfo(run.RunInfo); ok {
			row.Touches = run.Touches
			found = append(found, row)
		}
	}
	return found, err
}

// newest caches the list of runs, because the page polls more often than machines ship.
func (f *Fleet) newest() ([]fleet.Run, error) {
	f.listMu.Lock()
	defer f.listMu.Unlock()
	if time.Since(f.listedAt) > fleet.DefaultInterval {
		runs, err := f.selectRuns(f.ctx, fleet.Selection{})
		if err != nil {
			return nil, err
		}
		f.list, f.listedAt = runs, time.Now()
	}
	return f.list, nil
}

func (f *Fleet) selectRuns(ctx context.Context, s fleet.Selection) ([]fleet.Run, error) {
	s.Limit = maxFleetRuns
	runs, err := f.db.Runs(ctx, s)
	if _, bad := errors.AsType[fleet.InputError](err); bad {
		err = badRequest{err}
	}
	return runs, err
}

// WithIndex implements Source. It copies the run again when more of it has been shipped.
func (f *Fleet) WithIndex(id string, use func(*index.Index) error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	c, ok := f.copies.Get(id)
	if !ok {
		c = new(fleetCopy)
	}
	err := f.update(c, id)
	if !ok && c.ix != nil {
		f.copies.Add(id, c)
	}
	if err != nil {
		return err
	}
	return use(c.ix)
}

func (f *Fleet) update(c *fleetCopy, id string) error {
	if time.Now().Before(c.freshUntil) {
		return nil
	}
	defer func() { c.freshUntil = time.Now().Add(fleet.DefaultInterval) }()
	run, err := f.db.Find(f.ctx, id)
	if err != nil || c.ix != nil && run.Events == c.run.Events && run.State == c.run.State {
		return err
	}
	copied, file, err := f.db.Copy(f.ctx, run)
	if err != nil {
		return err
	}
	defer file.Close()
	ix, err := index.Open(copied)
	if err != nil {
		return err
	}
	if c.ix != nil {
		err = c.ix.Close()
	}
	c.run, c.ix = run, ix
	return err
}

// Graphs implements Source. It copies one run at a time, and keeps none.
func (f *Fleet) Graphs(ids []string) ([]compare.Run, error) {
	graphs := make([]compare.Run, len(ids))
	for i, id := range ids {
		run, err := f.db.Find(f.ctx, id)
		if err != nil {
			return nil, err
		}
		copied, file, err := f.db.Copy(f.ctx, run)
		if err != nil {
			return nil, err
		}
		graphs[i], err = index.Graph(copied)
		if file.Close(); err != nil {
			return nil, err
		}
	}
	return graphs, nil
}

// addRoutes adds the routes that only a fleet has.
func (f *Fleet) addRoutes(route func(string, func(*http.Request) (any, error))) {
	route("fleet/overview", func(r *http.Request) (any, error) {
		days, err := strconv.ParseUint(r.FormValue("days"), 10, 15)
		if err != nil || days == 0 {
			return nil, badRequest{fmt.Errorf("days is %q, and must be a number from 1 to 32767", r.FormValue("days"))}
		}
		return f.db.Overview(r.Context(), int(days))
	})
	route("fleet/runs", func(r *http.Request) (any, error) {
		return f.selectRuns(r.Context(), fleet.Selection{Touched: r.FormValue("touched"), Job: r.FormValue("job"), Machine: r.FormValue("machine")})
	})
}
