package explain

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"tattle/internal/event"
	"tattle/internal/query/index"
	"tattle/internal/query/summary"
	"tattle/internal/sys/lazyregexp"
	"tattle/internal/sys/realpath"
)

var findingID = lazyregexp.New(`^[Ff][0-9]+$`)

// Subject explains what a user named: a finding, an event's number, a call, a
// path or a host. A relative path is tried from dir and from the workspace.
func Subject(ix *index.Index, what, dir string) (*Explanation, error) {
	sum := ix.Summary()
	if f := sum.Finding(what); f != nil {
		return Finding(ix, *f)
	}
	if c := sum.CallNamed(what); c != nil {
		return OfCall(ix, c.ID)
	}
	seq, parseErr := strconv.ParseInt(strings.TrimPrefix(what, "#"), 10, 64)
	for _, filter := range candidateFilters(sum, what, dir, seq) {
		if x, err := explainEvents(ix, what, filter, filter.Exact); x != nil || err != nil {
			return x, err
		}
	}
	for _, paths := range Readings(sum, what, dir) {
		if x, err := Change(ix, what, paths); x != nil || err != nil {
			return x, err
		}
	}
	switch {
	case findingID().MatchString(what):
		return nil, fmt.Errorf("run %s has no finding %s: `tattle check %s` lists the %d that it has", sum.ID, what, sum.ID, len(sum.Findings))
	case withoutColumn().MatchString(what):
		return nil, fmt.Errorf("%q is neither a host and port of run %s nor a line of a file that exists now", what, sum.ID)
	case parseErr == nil:
		return nil, fmt.Errorf("run %s has no event %d: it has %d events", sum.ID, seq, sum.Events)
	}
	return nil, &NotFoundError{sum.ID, what}
}

// A NotFoundError says that a run has no call, path or host of that name.
type NotFoundError struct{ Run, What string }

func (e *NotFoundError) Error() string {
	return fmt.Sprintf("nothing in run %s touched a path or host %q: try `tattle query %[1]s --contains TEXT`", e.Run, e.What)
}

// Change explains how the run changed the file or directory that goes by those paths. It
// returns nil if the run did not.
func Change(ix *index.Index, subject string, paths []string) (*Explanation, error) {
	paths = event.EscapeAll(paths)
	seqs, err := ix.ChangeSeqs(index.PathMatcher{Paths: paths})
	if err != nil {
		return nil, err
	}
	return explainEvents(ix, subject, index.Filter{Seqs: seqs}, paths...)
}

// explainEvents explains the most informative of the events that f selects, and adds the net
// changes to paths. It returns nil if f selects none.
func explainEvents(ix *index.Index, subject string, f index.Filter, paths ...string) (*Explanation, error) {
	found, omitted, err := pickEvents(ix, f)
	if err != nil || len(found) == 0 {
		return nil, err
	}
	x, err := buildTree(ix, subject, found)
	if err == nil {
		x.Omitted, x.Changes = x.Omitted+omitted, changesTo(ix, paths)
	}
	return x, err
}

// IsNumbered reports whether what has the form of a finding's id or an event's number.
func IsNumbered(what string) bool {
	_, err := strconv.ParseInt(strings.TrimPrefix(what, "#"), 10, 64)
	return err == nil || findingID().MatchString(what)
}

// IsCallOrHost reports whether what names one of the run's calls, findings or hosts.
func IsCallOrHost(ix *index.Index, what string) bool {
	if sum := ix.Summary(); sum.CallNamed(what) != nil || sum.Finding(what) != nil {
		return true
	}
	return slices.ContainsFunc(hostGlobs(strings.ToLower(what)), func(glob string) bool {
		seqs, _ := ix.Seqs(index.Filter{Kinds: []string{string(event.Net), string(event.HTTP)}, Target: glob, Limit: 1})
		return len(seqs) > 0 // what is no glob is no host either
	})
}

// hostGlobs returns the globs for what itself, and for an address or a URL with what as its host.
func hostGlobs(what string) []string {
	return []string{what, what + ":[0-9]*", "[[]" + what + "]:*", "*://" + what + "/*"}
}

// changesTo returns the run's changes that have one of paths at either end.
func changesTo(ix *index.Index, paths []string) []summary.Change {
	sum := *ix.Summary()
	sum.Changes = nil
	for _, c := range ix.Summary().Changes {
		if slices.Contains(paths, c.Path) || c.From != "" && slices.Contains(paths, c.From) {
			sum.Changes = append(sum.Changes, c)
		}
	}
	return sum.WithContents(ix.Run()).Changes
}

// candidateFilters returns a filter for each way to interpret what, the strictest first.
func candidateFilters(sum *summary.Run, what, dir string, seq int64) []index.Filter {
	var filters []index.Filter
	if seq > 0 {
		filters = append(filters, index.Filter{Seqs: []int64{seq}})
	}
	paths := typedPaths(sum, what, dir)
	// Events have resolved paths, and the user may have typed one with a symbolic link.
	if resolved, err := filepath.EvalSymlinks(paths[0]); err == nil {
		paths = append(paths, resolved)
	}
	for _, name := range slices.Compact(append(paths, what, strings.ToLower(what))) {
		filters = append(filters, index.Filter{Exact: event.Escape(name)})
	}
	for _, glob := range hostGlobs(what) {
		if f := (index.Filter{Target: glob, SkipChangeEvents: true}); f.Check() == nil {
			filters = append(filters, f)
		}
	}
	return filters
}

// RunPaths returns the absolute path that typed means from the run's home or workspace, if it is relative.
func RunPaths(sum *summary.Run, typed string) []string {
	if rest, ok := strings.CutPrefix(typed, "~/"); ok {
		return []string{filepath.Join(event.Unescape(sum.Home), rest)}
	} else if filepath.IsAbs(typed) {
		return nil
	}
	return []string{filepath.Join(event.Unescape(sum.Workspace), typed)}
}

// typedPaths returns the absolute paths that a user in dir may mean, the likeliest first.
func typedPaths(sum *summary.Run, typed, dir string) []string {
	if strings.HasPrefix(typed, "~/") {
		return RunPaths(sum, typed)
	} else if filepath.IsAbs(typed) {
		return []string{filepath.Clean(typed)}
	}
	return slices.Compact(append([]string{filepath.Join(dir, typed)}, RunPaths(sum, typed)...))
}

// Readings returns the files that a user in dir may mean, the likeliest first. Each is given by
// its path as typed, and with its symbolic links resolved as they are in events. The list ends
// with the first that exists.
func Readings(sum *summary.Run, typed, dir string) (readings [][]string) {
	for _, path := range typedPaths(sum, typed, dir) {
		inRealDir := filepath.Join(realpath.Resolve(filepath.Dir(path)), filepath.Base(path))
		readings = append(readings, slices.Compact([]string{path, inRealDir, realpath.Resolve(path)}))
		if _, err := os.Lstat(path); err == nil {
			break
		}
	}
	return readings
}

// pickEvents picks the most informative of the events that f selects, in order: one for
// each op, target and call, the best ranks first. It also returns how many it left out.
func pickEvents(ix *index.Index, f index.Filter) (picked []*event.Attributed, omitted int, err error) {
	type key struct {
		op           event.Op
		cause        event.Cause
		call, target string
		failed       bool
	}
	sum, seen := ix.Summary(), map[key]bool{}
	var held []*event.Attributed // the first before event of each call
	for e, err := range ix.Events(f) {
		if err != nil {
			return nil, 0, err
		}
		if e.Kind == event.Change && f.Seqs == nil {
			if e.Op == event.Before && !slices.ContainsFunc(held, func(h *event.Attributed) bool { return h.Call == e.Call }) {
				held = append(held, e)
			}
			continue
		}
		omitted++
		k := key{op: e.Op, cause: e.Cause, call: e.Call, failed: e.Error != ""}
		if rank(sum, e) < rankSystemRead {
			k.target = e.Target
		}
		if !seen[k] {
			seen[k], picked = true, append(picked, e)
		}
	}
	// A file that moved with its directory, or changed under another link, has no action of its own.
	for _, e := range held {
		if !slices.ContainsFunc(picked, func(a *event.Attributed) bool { return a.Call == e.Call && a.Op != event.Read && a.Op != event.List }) {
			picked, omitted = append(picked, e), omitted+1
		}
	}
	slices.SortStableFunc(picked, func(a, b *event.Attributed) int { return rank(sum, a) - rank(sum, b) })
	if len(picked) > 0 {
		worst := max(rank(sum, picked[0]), rankHousekeepingChange)
		picked = slices.DeleteFunc(picked, func(e *event.Attributed) bool { return rank(sum, e) > worst })
	}
	picked = picked[:min(len(picked), maxEvents/2)]
	slices.SortFunc(picked, func(a, b *event.Attributed) int { return cmp.Compare(a.Seq, b.Seq) })
	return picked, omitted - len(picked), nil
}

// The ranks of events, from the most informative. Those from rankSystemRead on are shown
// only if there is nothing better.
const (
	rankChange = iota
	rankRead
	rankHousekeepingChange
	rankSystemRead  // outside the workspace and the home directory
	rankRoutineRead // housekeeping, or of a file that does not exist
	rankLifecycle   // forks, exits, closes, DNS lookups, and events that are not actions
)

func rank(sum *summary.Run, e *event.Attributed) int {
	reads := e.Op == event.Read || e.Op == event.List
	switch {
	case !e.IsAction() && e.Op != event.Before || e.Op == event.Fork || e.Op == event.Exit || e.Op == event.Close || e.Op == event.Lookup:
		return rankLifecycle
	case reads && (e.Cause == event.ByHousekeeping || e.Error == "ENOENT"):
		return rankRoutineRead
	case reads && sum.Short(e.Target) == e.Target:
		return rankSystemRead
	case e.Cause == event.ByHousekeeping:
		return rankHousekeepingChange
	case reads:
		return rankRead
	}
	return rankChange
}
