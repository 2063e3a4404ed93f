package cli

import (
	"fmt"
	"iter"
	"os"

	"tattle/internal/journal"
	"tattle/internal/output/terminal"
	"tattle/internal/query/explain"
	"tattle/internal/query/index"
	"tattle/internal/query/runlist"
	"tattle/internal/query/summary"
)

// explainNewestChange explains a path from the newest run that changed it, and a line from the
// newest run that wrote it. It returns nil if what is neither, or no run changed the file.
func explainNewestChange(g *globals, what, dir string) (*explained, error) {
	runs, err := journal.Stores(g.store).List()
	if err != nil || len(runs) == 0 || !mayBePath(runs[0], what) {
		return nil, nil // findRun reports a store that is empty or cannot be read
	}
	roots := new(summary.Run)
	roots.Home, _ = os.UserHomeDir() // without one, ~ names nothing
	roots.Workspace = runs[0].Start.Workspace
	line, readings := explain.ParseLine(roots, what, dir), explain.Readings(roots, what, dir)
	if _, err := os.Lstat(readings[0][0]); err == nil { // a name may end like a line number
		line = nil
	}
	if line != nil {
		return explainNewestWriter(runs, *line)
	}
	for _, paths := range readings {
		for run := range runsThatChanged(runs, paths...) {
			x, err := withIndex(run, func(ix *index.Index) (*explain.Explanation, error) { return explain.Change(ix, what, paths) })
			if err != nil || x.Explanation != nil {
				return x, err
			}
		}
	}
	return nil, nil
}

// explainNewestWriter goes back through the runs that changed a line's file, until one did not
// find the line there already. If all did, it explains the newest.
func explainNewestWriter(runs []*journal.Run, line explain.Line) (newest *explained, err error) {
	for run := range runsThatChanged(runs, line.File()) {
		x, err := withIndex(run, func(ix *index.Index) (*explain.Explanation, error) { return explainLine(ix, line) })
		if err != nil || !x.Line.Predates() && (newest == nil || x.Line.Writer != explain.ByOther) {
			return x, err
		}
		if newest == nil {
			newest = x
		}
		if !x.Line.Predates() {
			break
		}
	}
	if newest != nil {
		newest.Line.Note += ", and no earlier run wrote it"
	}
	return newest, nil
}

// mayBePath reports whether what names nothing else in the last run. Finding that out is quicker
// than to search every run.
func mayBePath(last *journal.Run, what string) bool {
	if explain.IsNumbered(what) {
		return false
	}
	if _, err := os.Lstat(what); err == nil {
		return true
	}
	ix, err := index.Open(last)
	if err != nil {
		return true
	}
	defer ix.Close()
	return !explain.IsCallOrHost(ix, what)
}

// runsThatChanged is runlist.Changed, with a warning for each run that cannot be read.
func runsThatChanged(runs []*journal.Run, paths ...string) iter.Seq[*journal.Run] {
	return func(yield func(*journal.Run) bool) {
		for run, err := range runlist.Changed(runs, paths...) {
			if err != nil {
				terminal.NewPrinter(os.Stderr).Wrap(terminal.Yellow.Of("tattle: "), terminal.Yellow.Of(fmt.Sprintf("run %s was not searched: %v", run.ID, err)))
			} else if !yield(run) {
				return
			}
		}
	}
}
