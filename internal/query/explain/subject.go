package explain

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"tattle/internal/event"
	"tattle/internal/query/index"
	"tattle/internal/query/summary"
)

var findingID = regexp.MustCompile(`^[Ff][0-9]+$`)

// Subject explains what a user named: a finding, an event's number, a call, a
// path or a host. A relative path is tried from dir and from the workspace.
func Subject(ix *index.Index, what, dir string) (*Explanation, error) {
	d := ix.Digest()
	if f := d.Finding(what); f != nil {
		return Finding(ix, *f)
	}
	seq, notNumber := strconv.ParseInt(strings.TrimPrefix(what, "#"), 10, 64)
	for _, filter := range searches(d, what, dir, seq) {
		found, omitted, err := telling(ix, filter)
		if err != nil {
			return nil, err
		}
		if len(found) > 0 {
			x, err := chain(ix, what, found)
			if err == nil {
				x.Omitted += omitted
			}
			return x, err
		}
	}
	switch {
	case findingID.MatchString(what):
		return nil, fmt.Errorf("run %s has no finding %s: `tattle check %s` lists the %d that it has", d.ID, what, d.ID, len(d.Findings))
	case notNumber == nil:
		return nil, fmt.Errorf("run %s has no event %d: it has %d events", d.ID, seq, d.Events)
	}
	return nil, fmt.Errorf("nothing in run %s touched a path or host %q: try `tattle query %s --contains TEXT`", d.ID, what, d.ID)
}

// searches lists the readings of what, the strictest first.
func searches(d *summary.Digest, what, dir string, seq int64) []index.Filter {
	var filters []index.Filter
	if seq > 0 {
		filters = append(filters, index.Filter{Seqs: []int64{seq}})
	}
	if c := d.Call(what); c != nil {
		filters = append(filters, index.Filter{Call: what}, index.Filter{Seqs: []int64{c.Seq}})
	}
	paths := []string{filepath.Join(dir, what), filepath.Join(d.Workspace, what)}
	if rest, ok := strings.CutPrefix(what, "~/"); ok {
		paths = []string{filepath.Join(d.Home, rest)}
	} else if filepath.IsAbs(what) {
		paths = []string{filepath.Clean(what)}
	}
	// The record has resolved paths, and the user may have typed a link.
	if resolved, err := filepath.EvalSymlinks(paths[0]); err == nil {
		paths = append(paths, resolved)
	}
	for _, name := range slices.Compact(append(paths, what, strings.ToLower(what))) {
		filters = append(filters, index.Filter{Exact: event.Escape(name)})
	}
	for _, glob := range []string{what, what + ":[0-9]*", "[[]" + what + "]:*", "*://" + what + "/*"} {
		if f := (index.Filter{Target: glob}); f.Check() == nil {
			filters = append(filters, f)
		}
	}
	return filters
}

// telling picks, of the events that f selects, those most worth a chain: one of
// each op by each call, with changes before reads and housekeeping last.
func telling(ix *index.Index, f index.Filter) (picked []*event.Attributed, omitted int, err error) {
	type key struct {
		op           event.Op
		cause        event.Cause
		call, target string
		failed       bool
	}
	d, seen := ix.Digest(), map[key]bool{}
	for e, err := range ix.Events(f) {
		if err != nil {
			return nil, 0, err
		}
		omitted++
		k := key{op: e.Op, cause: e.Cause, call: e.Call, failed: e.Error != ""}
		if rank(d, e) < routine {
			k.target = e.Target
		}
		if !seen[k] {
			seen[k], picked = true, append(picked, e)
		}
	}
	slices.SortStableFunc(picked, func(a, b *event.Attributed) int { return rank(d, a) - rank(d, b) })
	if len(picked) > 0 {
		worst := max(rank(d, picked[0]), routine-1)
		picked = slices.DeleteFunc(picked, func(e *event.Attributed) bool { return rank(d, e) > worst })
	}
	picked = picked[:min(len(picked), maxEvents/2)]
	slices.SortFunc(picked, func(a, b *event.Attributed) int { return cmp.Compare(a.Seq, b.Seq) })
	return picked, omitted - len(picked), nil
}

// routine is the rank from which an event is shown only if there is none better.
const routine = 3

func rank(d *summary.Digest, e *event.Attributed) int {
	reads := e.Op == event.Read || e.Op == event.List
	switch {
	case !e.IsAction() || e.Op == event.Fork || e.Op == event.Exit || e.Op == event.Close || e.Op == event.Lookup:
		return routine + 2
	case reads && (e.Cause == event.ByHarness || e.Error == "ENOENT"):
		return routine + 1
	case reads && d.Short(e.Target) == e.Target: // outside the workspace and the home
		return routine
	case e.Cause == event.ByHarness:
		return 2
	case reads:
		return 1
	}
	return 0
}
