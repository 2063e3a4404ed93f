package index

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"tattle/internal/event"
	"tattle/internal/query/period"
)

// A Filter selects events. An event must match every field that is set, and any one
// entry of a list.
type Filter struct {
	Kinds, Ops, Causes []string // in any letter case
	// Target is a glob for the target, the dest or the host. As in find -path, *
	// matches slashes too. ./ is the workspace and ~/ the home; any other relative
	// glob may match from any directory down.
	Target string
	// Exact is a whole target, dest or host.
	Exact string
	// Peer is the name of one of Hosts, and selects its events.
	Peer string
	// Contains is text in any field, with ASCII letters in either case.
	Contains string
	Call     string
	Proc     int
	// Since and Until are dates, times, or durations counted from the run's start.
	Since, Until string
	Seqs         []int64
	Limit        int // 0 for none
	// SkipChangeEvents leaves out the before and after events, unless Kinds or Ops name them.
	SkipChangeEvents bool
	Files            FileFilter
}

// ExcludesChangeEvents reports whether f needs a condition of its own to leave them out.
func (f Filter) ExcludesChangeEvents() bool {
	return f.SkipChangeEvents && len(f.Kinds)+len(f.Ops) == 0
}

var causes = []string{string(event.ByCall), string(event.ByHousekeeping), string(event.Unexplained), string(event.Unknown)}

// Choices lists the valid values of "kind", "op" or "cause".
func Choices(field string) []string {
	if field == "cause" {
		return causes
	}
	var names []string
	for kind, ops := range event.Ops {
		if field == "kind" {
			names = append(names, string(kind))
			continue
		}
		for _, op := range ops {
			names = append(names, string(op))
		}
	}
	if field == "op" {
		names = append(names, "get", "head", "post", "put", "patch", "options")
	}
	slices.Sort(names)
	if i := slices.Index(names, string(event.Change)); i >= 0 { // last, as it is listed only on request
		names = append(slices.Delete(names, i, i+1), string(event.Change))
	}
	return slices.Compact(names)
}

// Check reports a value that can match nothing in any run.
func (f Filter) Check() error {
	for field, values := range map[string][]string{"kind": f.Kinds, "op": f.Ops, "cause": f.Causes} {
		for _, value := range values {
			isMethod := field == "op" && value != "" && value == strings.ToUpper(value)
			if choices := Choices(field); !isMethod && !slices.Contains(choices, strings.ToLower(value)) {
				return fmt.Errorf("unknown %s %q: use %s", field, value, strings.Join(choices, ", "))
			}
		}
	}
	for _, text := range []string{f.Since, f.Until} {
		if _, _, err := parseTime(text, 0); text != "" && err != nil {
			return err
		}
	}
	if f.Limit < 0 {
		return fmt.Errorf("the limit %d is negative: use 0 for all", f.Limit)
	}
	const maxPattern, maxDoubleStars = 4096, 4
	if len(f.Target) > maxPattern || len(f.Contains) > maxPattern || strings.Count(f.Target, "**/") > maxDoubleStars {
		return fmt.Errorf("a pattern can have up to %d bytes, and **/ up to %d times", maxPattern, maxDoubleStars)
	}
	if open := strings.LastIndex(f.Target, "["); open >= 0 && !strings.Contains(f.Target[open:], "]") {
		return fmt.Errorf("the glob %q has a [ without a ]: write [[] for the bracket itself", f.Target)
	}
	return f.Files.Check()
}

// Span returns Since and Until as times, for a run that began at start. One that is not
// set is the earliest or the latest time possible.
func (f Filter) Span(start event.Time) (since, until event.Time) {
	since, until = math.MinInt64, math.MaxInt64
	if t, _, err := parseTime(f.Since, start); err == nil {
		since = t
	}
	if _, t, err := parseTime(f.Until, start); err == nil {
		until = t
	}
	return since, until
}

// parseTime returns the first and the last moment that text names, which differ for a whole day.
func parseTime(text string, start event.Time) (first, last event.Time, err error) {
	if d, err := time.ParseDuration(text); err == nil && d >= 0 {
		return start.Add(d), start.Add(d), nil
	}
	first, next, err := period.Parse(text, time.Now())
	if err != nil {
		return 0, 0, fmt.Errorf("%q is not a time: use 90s (into the run), -10m (ago), yesterday, 2026-01-31, \"2026-01-31 14:00\" or RFC 3339", text)
	}
	return first, next - 1, nil
}

// Globs translates Target into patterns for SQLite's GLOB. A text matches Target if it
// matches any of them.
func (f Filter) Globs(home, workspace string) []string {
	literal := strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]").Replace
	target := strings.ReplaceAll(f.Target, "[!", "[^")
	patterns := []string{""}
	switch {
	case strings.HasPrefix(target, "~/"):
		patterns[0], target = literal(strings.TrimSuffix(home, "/")), target[1:]
	case strings.HasPrefix(target, "./"):
		patterns[0], target = literal(strings.TrimSuffix(workspace, "/")), target[1:]
	case !strings.HasPrefix(target, "/") && !strings.HasPrefix(target, "*"):
		target = "**/" + target
	}
	for i, part := range strings.Split(target, "**/") {
		var next []string
		for _, pattern := range patterns {
			if next = append(next, pattern+part); i > 0 {
				next = append(next, pattern+"*/"+part)
			}
		}
		patterns = next
	}
	return patterns
}
