package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"tattle/internal/analysis/compare"
	"tattle/internal/output/fleet"
	"tattle/internal/query/index"
	"tattle/internal/query/summary"
)

// Fleet is the Source of the runs in a fleet's database. It copies a run to show it.
type Fleet struct {
	db  *fleet.DB
	ctx context.Context

	mu     sync.Mutex
	copies []*fleetCopy // the latest used last

	listing sync.Mutex
	briefs  []summary.Brief
	listed  time.Time
}

type fleetCopy struct {
	run   fleet.Run
	ix    *index.Index
	fresh time.Time // until when the server is not asked again
}

const (
	maxFleetRuns = 1000 // in a list
	maxCopies    = 4
)

// NewFleet returns the Source of db's runs, whose requests end with ctx.
func NewFleet(ctx context.Context, db *fleet.DB) *Fleet { return &Fleet{db: db, ctx: ctx} }

// Close frees every index.
func (f *Fleet) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.trim(0)
}

func (f *Fleet) trim(keep int) {
	for ; len(f.copies) > keep; f.copies = slices.Delete(f.copies, 0, 1) {
		_ = f.copies[0].ix.Close() // it is only in memory
	}
}

// Runs lists the newest runs. The page asks more often than machines ship.
func (f *Fleet) Runs() ([]summary.Brief, error) {
	f.listing.Lock()
	defer f.listing.Unlock()
	if time.Since(f.listed) > fleet.DefaultInterval {
		runs, err := f.db.Runs(f.ctx, fleet.Selection{Limit: maxFleetRuns})
		if err != nil {
			return nil, err
		}
		f.briefs, f.listed = fleet.Briefs(runs), time.Now()
	}
	return f.briefs, nil
}

// With copies a run anew when more of it has been shipped.
func (f *Fleet) With(id string, use func(*index.Index) error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	c := new(fleetCopy)
	if i := slices.IndexFunc(f.copies, func(c *fleetCopy) bool { return c.run.ID == id }); i >= 0 {
		c = f.copies[i]
		f.copies = slices.Delete(f.copies, i, i+1)
	}
	err := f.update(c, id)
	if c.ix != nil {
		f.trim(maxCopies - 1)
		f.copies = append(f.copies, c)
	}
	if err != nil {
		return err
	}
	return use(c.ix)
}

func (f *Fleet) update(c *fleetCopy, id string) error {
	if time.Now().Before(c.fresh) {
		return nil
	}
	defer func() { c.fresh = time.Now().Add(fleet.DefaultInterval) }()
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

// Graphs copies one run at a time.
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
		graphs[i].ID, graphs[i].Name = run.ID, run.Name
		graphs[i].Graph, err = index.Graph(copied)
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
		s := fleet.Selection{Touched: r.FormValue("touched"), Job: r.FormValue("job"), Machine: r.FormValue("machine"), Limit: maxFleetRuns}
		runs, err := f.db.Runs(r.Context(), s)
		if _, bad := errors.AsType[fleet.BadInput](err); bad {
			err = badRequest{err}
		}
		return runs, err
	})
}
