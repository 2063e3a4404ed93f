package index

import (
	"runtime"
	"sync"

	"tattle/internal/analysis/compare"
	"tattle/internal/journal"
)

// Graph returns a run's resource graph, from its index if that can be kept.
func Graph(run *journal.Run) (compare.Graph, error) {
	if run.Err != nil {
		return nil, run.Err
	}
	c := cacheOf(run)
	if g := c.graph(); g != nil {
		return g, nil
	}
	if c.fill(run) == nil {
		if g := c.graph(); g != nil {
			return g, nil
		}
	}
	return compare.Of(run.Events())
}

// graph returns nil if there is no cache to trust.
func (c cache) graph() compare.Graph {
	ix := c.connect()
	if ix == nil {
		return nil
	}
	defer ix.Close()
	graphs, err := list[compare.Graph](ix, `SELECT graph FROM _meta WHERE stamp = ?`, c.stamp)
	if err != nil || len(graphs) != 1 {
		return nil
	}
	return graphs[0]
}

// Graphs is Graph for many runs, on all processors.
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
	b := compare.NewBuilder() // a live index keeps none
	for e, err := range ix.Events(Filter{}) {
		if err != nil {
			return nil, err
		}
		b.Add(e)
	}
	return b.Graph(), nil
}
