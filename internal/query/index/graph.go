package index

import (
	"runtime"
	"sync"

	"github.com/ncruces/go-sqlite3"

	"tattle/internal/analysis/compare"
	"tattle/internal/analysis/story"
	"tattle/internal/journal"
	"tattle/internal/query/summary"
)

// Graph returns a run with its resource graph. It uses the run's cached index, and builds
// that if it can be stored; otherwise it reads only the journal.
func Graph(run *journal.Run) (_ compare.Run, err error) {
	r := compare.Run{ID: run.ID, Name: run.Start.Name}
	if run.Err != nil {
		return r, run.Err
	}
	if c := cacheOf(run); c.loadGraph(&r) || c.rebuild(run) == nil && c.loadGraph(&r) {
		return r, nil
	}
	var totals story.Summary
	r.Graph, err = compare.Of(summary.Tally(run, &totals))
	r.Incomplete = totals.Incomplete
	return r, err
}

// loadGraph fills in r from the cache, unless that is missing, untrusted or stale.
func (c cache) loadGraph(r *compare.Run) (loaded bool) {
	ix := c.connect()
	if ix == nil {
		return false
	}
	defer ix.Close()
	err := ix.each(`SELECT graph, summary ->> 'incomplete' FROM _meta WHERE key = ?`, []any{c.key}, func(row *sqlite3.Stmt) error {
		loaded, r.Incomplete = true, row.ColumnText(1)
		return row.ColumnJSON(0, &r.Graph)
	})
	return loaded && err == nil
}

// Graphs calls Graph for each of the runs, in parallel.
func Graphs(runs []*journal.Run) ([]compare.Run, error) {
	graphs, errs := make([]compare.Run, len(runs)), make([]error, len(runs))
	var group sync.WaitGroup
	workers := runtime.GOMAXPROCS(0)
	for first := range workers {
		group.Go(func() {
			for i := first; i < len(runs); i += workers {
				graphs[i], errs[i] = Graph(runs[i])
			}
		})
	}
	group.Wait()
	for _, err := range errs {
		if err != nil {
			return nil, err
		}
	}
	return graphs, nil
}

// Graph returns the graph of the events that ix holds.
func (ix *Index) Graph() (compare.Graph, error) {
	if graphs, err := list[compare.Graph](ix, `SELECT graph FROM _meta`); err != nil {
		return nil, err
	} else if len(graphs) == 1 {
		return graphs[0], nil
	}
	return compare.OfAttributed(ix.Events(Filter{})) // a live index stores no graph
}
