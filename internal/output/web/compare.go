package web

import (
	"fmt"
	"strings"

	"tattle/internal/analysis/compare"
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
