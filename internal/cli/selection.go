package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tattle/internal/analysis/netchange"
	"tattle/internal/changes/contents"
	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/query/summary"
	"tattle/internal/sys/realpath"
)

// selectionFlags are the flags that pick part of a run's changes.
type selectionFlags struct {
	call            string
	turn, sinceTurn int
	paths           []string
	cmd             *cobra.Command
}

// add adds --call, --turn, --since-turn and --path to cmd.
func (f *selectionFlags) add(cmd *cobra.Command) {
	f.cmd = cmd
	cmd.Flags().StringVar(&f.call, "call", "", "only the changes of the tool call with this `ID`, or a unique start or end of it")
	cmd.Flags().IntVar(&f.turn, "turn", 0, "only the changes of turn `N`")
	cmd.Flags().StringArrayVar(&f.paths, "path", nil, "only the changes to this `PATH`, or below it; repeatable")
	cmd.Flags().IntVar(&f.sinceTurn, "since-turn", 0, "only the changes of turn `N` and later")
	cmd.MarkFlagsMutuallyExclusive("call", "turn", "since-turn")
}

// selection checks the flags against a run. A flag that was given an empty value is an
// error, so that an unset shell variable does not select the whole run.
func (f *selectionFlags) selection(sum *summary.Run) (s netchange.Selection, err error) {
	given := func(name string) bool { return f.cmd != nil && f.cmd.Flags().Changed(name) }
	for name, n := range map[string]int{"turn": f.turn, "since-turn": f.sinceTurn} {
		switch {
		case !given(name) || sum.Turn(n) != nil:
		case len(sum.Turns) == 0:
			return s, usageError(fmt.Errorf("--%s %d: run %s has no turns, since no model traffic was recorded", name, n, sum.ID))
		default:
			return s, usageError(fmt.Errorf("--%s %d: run %s has turns 1 to %d", name, n, sum.ID, len(sum.Turns)))
		}
	}
	s.Turn, s.SinceTurn = f.turn, f.sinceTurn
	if given("call") {
		if s.Call, err = findCall(sum, f.call); err != nil {
			return s, usageError(err)
		}
	}
	for _, typed := range f.paths {
		if typed == "" {
			return s, usageError(errors.New("--path needs a path"))
		}
		s.Paths = append(s.Paths, recordedPaths(sum, typed)...)
	}
	return s, nil
}

// findCall returns the id of the one call that has ref as its id, or at its start or end.
func findCall(sum *summary.Run, ref string) (string, error) {
	if ref == "" {
		return "", errors.New("--call needs the id of a tool call")
	}
	var ids []string
	for _, c := range sum.Calls {
		if c.ID == ref {
			return ref, nil
		} else if strings.HasPrefix(c.ID, ref) || strings.HasSuffix(c.ID, ref) {
			ids = append(ids, c.ID)
		}
	}
	switch len(ids) {
	case 0:
		return "", fmt.Errorf("run %s has no call %q: `tattle view %s --full` lists the %d that it has", sum.ID, ref, sum.ID, len(sum.Calls))
	case 1:
		return ids[0], nil
	}
	return "", fmt.Errorf("%d calls match %q, such as %s and %s: give more of the id", len(ids), ref, ids[0], ids[1])
}

// recordedPaths returns the paths by which events may know what the user typed. A relative
// path starts from the current directory if that is in the run's workspace, and otherwise
// from the workspace too, since that is how tattle prints paths.
func recordedPaths(sum *summary.Run, typed string) []string {
	workspace := event.Unescape(sum.Workspace)
	var paths []string
	if rest, ok := strings.CutPrefix(typed+"/", "~/"); ok && sum.Home != "" {
		paths = append(paths, filepath.Join(event.Unescape(sum.Home), rest))
	} else if filepath.IsAbs(typed) {
		paths = append(paths, filepath.Clean(typed))
	} else {
		here, err := filepath.Abs(".") // it may have been deleted
		if err == nil {
			here = realpath.Resolve(here)
			paths = append(paths, filepath.Join(here, typed))
		}
		if workspace != "" && !strings.HasPrefix(here+"/", workspace+"/") && filepath.IsLocal(typed) && filepath.Clean(typed) != "." {
			paths = append(paths, filepath.Join(workspace, typed))
		}
	}
	// Events have resolved paths. A symbolic link may be meant itself, or for what it points to.
	for _, p := range paths {
		paths = append(paths, filepath.Join(realpath.Resolve(filepath.Dir(p)), filepath.Base(p)), realpath.Resolve(p))
	}
	slices.Sort(paths)
	return event.EscapeAll(slices.Compact(paths))
}

// runChanges is a run, read for its changes.
type runChanges struct {
	run     *journal.Run
	summary *summary.Run       // it has no changes; its Damage is set if the journal fails its check
	tracker *netchange.Tracker // its paths are the true ones, even where the journal's are redacted
	// kept is nil if this user has no store of contents. It may have none for this run.
	kept *contents.Run
}

// readChanges reads a run's changes. observe, which may be nil, gets every event.
func readChanges(run *journal.Run, observe func(*event.Attributed)) (*runChanges, error) {
	c := &runChanges{run: run}
	var restore func(*event.Event)
	store, err := contents.Open(contents.DefaultDir())
	if err == nil {
		c.kept = store.Run(run.ID)
		restore = c.kept.RestoreNames
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	c.summary, c.tracker, err = summary.ReadChanges(run, restore, observe)
	return c, err
}
