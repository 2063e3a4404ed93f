package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"tattle/internal/journal"
	"tattle/internal/output/terminal"
	"tattle/internal/query/index"
	"tattle/internal/query/runlist"
	"tattle/internal/query/summary"
)

// A unionReport collects what makes the answer of `sql --all` less than whole.
type unionReport struct {
	unreadable map[string]error // by run
	incomplete map[string]bool
}

// union returns the union of runs, which reports to r.
func (r *unionReport) union(ctx context.Context, runs []*journal.Run) *index.Union {
	r.unreadable, r.incomplete = map[string]error{}, map[string]bool{}
	checkPrices()
	return &index.Union{
		Runs: runs,
		Describe: func(runs []*journal.Run) (infos []summary.RunInfo, err error) {
			list, err := new(runlist.Lister).Find(ctx, runs, runlist.Filter{}, 0)
			for _, run := range list.Runs {
				if infos = append(infos, run.RunInfo); run.Error != "" {
					r.unreadable[run.ID] = errors.New(run.Error)
				} else {
					r.note(run.ID, run.State, run.Incomplete, run.Damage)
				}
			}
			return infos, err
		},
		Report: func(run *journal.Run, sum *summary.Run, err error) {
			if err != nil {
				r.unreadable[run.ID] = err
			} else {
				r.note(run.ID, sum.State, sum.Incomplete, sum.Damage)
			}
		},
	}
}

func (r *unionReport) note(id string, state journal.State, incomplete, damage string) {
	if damage != "" || incomplete != "" && state != journal.Live {
		r.incomplete[id] = true
	}
}

// finish warns of the incomplete runs, and returns an error that names the unreadable ones.
func (r *unionReport) finish() error {
	const maxNamed = 5
	if ids := slices.Sorted(maps.Keys(r.incomplete)); len(ids) > 0 {
		if len(ids) > maxNamed {
			ids = append(ids[:maxNamed], fmt.Sprintf("and %d more", len(ids)-maxNamed))
		}
		terminal.NewPrinter(os.Stderr).Wrap(terminal.Yellow.Of("tattle: "),
			terminal.Yellow.Of("incomplete runs may lack rows: "+strings.Join(ids, ", ")+". The column runs.incomplete says why."))
	}
	var failures []error
	for _, id := range slices.Sorted(maps.Keys(r.unreadable)) {
		failures = append(failures, fmt.Errorf("run %s could not be read: %w", id, r.unreadable[id]))
	}
	return errors.Join(failures...)
}
