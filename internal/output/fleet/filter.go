package fleet

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"tattle/internal/event"
	"tattle/internal/output/fleet/clickhouse"
	"tattle/internal/query/index"
	"tattle/internal/query/runlist"
	"tattle/internal/sys/lazyregexp"
)

// This file gives an index.Filter the meaning that it has for a local index. The server
// applies the part that is the same for all runs, and matcher applies the part that
// depends on a run's directories and start time.

// serverCondition returns a condition that every matching event meets.
func serverCondition(f index.Filter) (string, error) {
	if err := f.Check(); err != nil {
		return "", InputError{err}
	}
	where := []string{"1"}
	add := func(when bool, format string, arg any) {
		if when {
			where = append(where, fmt.Sprintf(format, arg))
		}
	}
	for column, values := range map[string][]string{"kind": f.Kinds, "op": f.Ops, "cause": f.Causes} {
		add(len(values) > 0, "lower("+column+") IN (%s)", strings.ToLower(clickhouse.List(values)))
	}
	add(f.ExcludesChangeEvents(), "kind != %s", clickhouse.Quote(string(event.Change)))
	add(f.Call != "", "call = %s", clickhouse.Quote(f.Call))
	add(f.Proc != 0, "proc = %d", f.Proc)
	if f.Target != "" {
		if strings.HasPrefix(f.Target, "~/") || strings.HasPrefix(f.Target, "./") {
			f.Target = "*" + f.Target[1:]
		}
		pattern, err := targetPattern(f, "", "")
		if err != nil {
			return "", err
		}
		add(true, "(match(target, %s) OR match(dest, %[1]s) OR match(host, %[1]s))", clickhouse.Quote(pattern.String()))
	}
	// Only plain words are searched on the server: JSON escapes other characters, and a
	// space in the text may lie between two arguments.
	for _, word := range plainWord().FindAllString(f.Contains, 4) {
		add(true, "position(lower(concat(target, dest, host, error, call, rest)), %s) > 0", clickhouse.Quote(strings.ToLower(word)))
	}
	return strings.Join(where, " AND "), nil
}

var plainWord = lazyregexp.New(`[\w.-]+`)

func matcher(f index.Filter, run *Run) (func(Event) bool, error) {
	since, until := f.Span(run.Start)
	target, err := targetPattern(f, run.Home, run.Workspace)
	text := lowerASCII(f.Contains)
	return func(e Event) bool {
		at := e.Time.Add(run.ClockOffset)
		return at >= since && at <= until &&
			(f.Target == "" || slices.ContainsFunc([]string{e.Target, e.Dest, e.Host}, func(s string) bool { return s != "" && target.MatchString(s) })) &&
			(text == "" || contains(e.Attributed, text))
	}, err
}

func contains(e *event.Attributed, text string) bool {
	values := []any{e.Target, e.Dest, e.Host, e.Error, e.Call, strings.Join(e.Argv, " ")}
	for _, f := range restFields {
		if !f.IsEmpty(e) {
			var value any
			raw, _ := json.Marshal(f.Of(e).Interface()) // it was read from JSON
			_ = json.Unmarshal(raw, &value)
			values = append(values, value)
		}
	}
	return containsText(values, text)
}

func containsText(value any, text string) bool {
	switch value := value.(type) {
	case string:
		return strings.Contains(lowerASCII(value), text)
	case []any:
		return slices.ContainsFunc(value, func(v any) bool { return containsText(v, text) })
	case map[string]any:
		for _, v := range value {
			if containsText(v, text) {
				return true
			}
		}
	}
	return false
}

func lowerASCII(s string) string {
	return strings.Map(func(c rune) rune {
		if c >= 'A' && c <= 'Z' {
			return c + 'a' - 'A'
		}
		return c
	}, s)
}

func targetPattern(f index.Filter, home, workspace string) (*regexp.Regexp, error) {
	pattern, err := runlist.GlobPattern(f.Target, home, workspace)
	if err != nil {
		return nil, InputError{err}
	}
	return pattern, nil
}
