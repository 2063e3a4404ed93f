package index

import (
	"runtime"
	"sync"

	"tattle/internal/analysis/compare"
	"tattle/internal/journal"
)

// Graph returns a run's resource graph. It uses the run's cached index, and builds that
// if it can be stored; otherwise it reads only the journal.
func Graph(run *journal.Run) (compare.Graph, error) {
	if run.Err != nil {
		return nil, run.Err
	}
	c := cacheOf(run)
	if g := c.graph(); g != nil {
		return g, nil
	}
	if c.rebuild(run) == nil {
		if g := c.graph(); g != nil {
			return g, nil
		}
	}
	return compare.Of(run.Events())
}

// graph returns the cached graph, or nil if the cache is missing, untrusted or stale.
func (c cache) graph() compare.Graph {
	ix := c.connect()
	if ix == nil {
		return nil
	}
	defer ix.Close()
	graphs, err := list[compare.Graph](ix, `SELECT graph FROM _meta WHERE key = ?`, c.key)
	if err != nil || len(graphs) != 1 {
		return nil
	}
	return graphs[0]
}

// Graphs calls Graph for each of the runs, in parallel.
func Graphs(runs []*journal.Run) ([]compare.Run, error) {
	graphs, errs := make([]compare.Run, len(runs)), make([]error, len(runs))
	var group sync.WaitGroup
	workers := runtime.GOMAXPROCS(0)
	for first := range workers {
		group.Go(func() {
			for i := first; i < len(runs); i += workers {
				graphs[i].ID, graphs[i].Name = runs[i].ID, runs[i].Start.Name
				graphs[i].Graph, errs[i] = Graph(runs[i])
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
