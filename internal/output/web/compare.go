package web

import (
	"fmt"
	"io/fs"
	"strings"

	"tattle/internal/analysis/compare"
	"tattle/internal/journal"
	"tattle/internal/query/index"
)

// maxCompared is the most runs that one request compares.
const maxCompared = 200

func compareRuns(source Source, list string) (any, error) {
	ids := strings.Split(list, ",")
	if len(ids) < 2 || len(ids) > maxCompared {
		return nil, badRequest{fmt.Errorf("give from 2 to %d ids in runs, with commas between them", maxCompared)}
	}
	runs, err := source.Graphs(ids)
	if err != nil {
		return nil, err
	}
	return compare.Compare(runs, nil, compare.DefaultThreshold), nil
}

// Graphs keeps no index open, as there may be hundreds.
func (l *Local) Graphs(ids []string) ([]compare.Run, error) {
	if _, err := l.refresh(); err != nil {
		return nil, err
	}
	l.mu.Lock()
	known := l.runs // it is replaced, and never changed
	l.mu.Unlock()
	runs := make([]*journal.Run, len(ids))
	for i, id := range ids {
		if runs[i] = known[id]; runs[i] == nil {
			return nil, fmt.Errorf("run %q: %w", id, fs.ErrNotExist)
		}
	}
	return index.Graphs(runs)
}
