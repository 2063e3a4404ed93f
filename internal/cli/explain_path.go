package cli

import (
	"errors"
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

// explainInAnyRun explains what from the run that it most likely belongs to.
func explainInAnyRun(g *globals, what, dir string) (*explained, error) {
	stores := journal.Stores(g.store)
	runs, _ := stores.List() // explainInRun reports a store that is empty or cannot be read
	isPath := len(runs) > 0 && mayBePath(runs[0], what)
	if isPath {
		if x, err := explainNewestChange(runs, what, dir); err != nil {
			return nil, err
		} else if x != nil {
			x.introduce = terminal.NewestChange
			return x, nil
		}
	}
	x, err := explainInRun(g, nil, what, dir)
	_, missing := os.Lstat(what)
	if err == nil {
		if isPath && missing == nil {
			x.introduce = terminal.NoChange
		}
		return x, nil
	}
	notFound, ok := errors.AsType[*explain.NotFoundError](err)
	if !ok {
		return nil, err
	}
	if missing == nil {
		return nil, fmt.Errorf("no run left %s changed: `tattle runs --touched %[1]s` lists those that used it", what)
	}
	if _, err := stores.Find(what); err == nil {
		return nil, usageError(fmt.Errorf("%q is a run: add what to explain, such as F1, an event's number, a path or a host", what))
	}
	if x, err := explainCall(runs, what); x != nil || err != nil {
		return x, err
	}
	return nil, fmt.Errorf("no run has a call or a changed file %q, and the last run, %s, did not touch it: `tattle runs --touched %[1]s` searches all for a path or a host", what, notFound.Run)
}

// explainCall explains a call from the newest run that has it. It returns nil if none has.
func explainCall(runs []*journal.Run, ref string) (*explained, error) {
	for run := range runlist.WithCall(runs, ref) {
		x, err := withIndex(run, func(ix *index.Index) (*explain.Explanation, error) {
			if c := ix.Summary().CallNamed(ref); c != nil {
				return explain.OfCall(ix, c.ID)
			}
			return nil, nil
		})
		if err != nil {
			return nil, err
		} else if x.Explanation != nil {
			x.introduce = func(p *terminal.Printer, sum *summary.Run, _ string) { terminal.RunHeading(p, run, sum) }
			return x, nil
		}
	}
	return nil, nil
}

// explainNewestChange explains a path from the newest run that changed it, and a line from the
// newest run that wrote it. It returns nil if no run changed the file.
func explainNewestChange(runs []*journal.Run, what, dir string) (*explained, error) {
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
