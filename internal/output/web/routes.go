package web

import (
	"fmt"
	"io/fs"

	"tattle/internal/journal"
	"tattle/internal/query/explain"
	"tattle/internal/query/index"
)

// runRoutes are the routes below runs/ID/ that take no parameters. An exported page
// holds the response of each.
var runRoutes = map[string]func(*index.Index) (any, error){
	"story":       func(ix *index.Index) (any, error) { return ix.Summary().WithContents(ix.Run()), nil },
	"files":       func(ix *index.Index) (any, error) { return ix.Files() },
	"graph":       func(ix *index.Index) (any, error) { return ix.Graph() },
	"progress":    progress,
	"processes":   processes,
	"hosts":       func(ix *index.Index) (any, error) { return ix.Hosts() },
	"host-events": func(ix *index.Index) (any, error) { return ix.HostEvents() },
	"marks":       marks,
}

func explainFinding(ix *index.Index, id string) (any, error) {
	f := ix.Summary().Finding(id)
	if f == nil {
		return nil, fmt.Errorf("finding %q: %w", id, fs.ErrNotExist)
	}
	return explain.Finding(ix, *f)
}

// progress is the small response that the page polls, to learn when to load the rest
// again.
func progress(ix *index.Index) (any, error) {
	sum := ix.Summary()
	return struct {
		State    journal.State `json:"state"`
		Events   int64         `json:"events"`
		Findings int           `json:"findings"`
	}{sum.State, sum.Events, len(sum.Findings)}, nil
}
