package glob

import (
	"iter"
	"strings"
)

// An Index is a prefilter for a long list of patterns: it finds the few that could
// match a path, or a directory above it. The caller then tests those. The zero
// value is empty. Once filled, it is safe for concurrent use.
type Index[T any] struct {
	bySegment map[string][]entry[T] // keyed by a path segment that the pattern gives literally
	others    []entry[T]            // patterns with no literal segment
}

type entry[T any] struct {
	substring string // occurs in every path that the pattern matches
	value     T
}

// Add indexes a doublestar pattern. It calls compile for each of the pattern's
// [Alternatives], to make the value that Candidates yields. The first segment is
// not indexed, because it may be the name of a root, such as ~.
func (x *Index[T]) Add(pattern string, compile func(alternative string) T) {
	for _, alternative := range Alternatives(pattern) {
		segment, substring := literals(alternative)
		e := entry[T]{substring, compile(alternative)}
		if segment == "" {
			x.others = append(x.others, e)
			continue
		}
		if x.bySegment == nil {
			x.bySegment = map[string][]entry[T]{}
		}
		x.bySegment[segment] = append(x.bySegment[segment], e)
	}
}

// Candidates yields the value of every pattern that matches name, and possibly of
// some that do not. The order is unspecified, and a value may repeat.
func (x *Index[T]) Candidates(name string) iter.Seq[T] {
	return func(yield func(T) bool) {
		yieldFrom := func(entries []entry[T]) bool {
			for i := range entries {
				if strings.Contains(name, entries[i].substring) && !yield(entries[i].value) {
					return false
				}
			}
			return true
		}
		for segment := range strings.SplitSeq(name, "/") {
			if segment != "" && !yieldFrom(x.bySegment[segment]) {
				return
			}
		}
		yieldFrom(x.others)
	}
}

// Alternatives expands a pattern's braces: a{b,c} gives ab and ac. A pattern that
// contains a backslash is returned as it is.
func Alternatives(pattern string) []string {
	end := strings.IndexByte(pattern, '}')
	start := strings.LastIndexByte(pattern[:max(end, 0)], '{')
	if start < 0 || strings.Contains(pattern, `\`) {
		return []string{pattern}
	}
	var all []string
	for choice := range strings.SplitSeq(pattern[start+1:end], ",") {
		all = append(all, Alternatives(pattern[:start]+choice+pattern[end+1:])...)
	}
	return all
}

// literals returns the last of a pattern's segments that has no wildcard, and the
// longest literal text in the segments that have one. It ignores everything from
// the first escape, character class or brace onwards.
func literals(pattern string) (segment, substring string) {
	if i := strings.IndexAny(pattern, `\[{`); i >= 0 {
		pattern = pattern[:i] + "*"
	}
	for _, part := range strings.Split(pattern, "/")[1:] {
		if part != "" && !strings.ContainsAny(part, "*?") {
			segment = part
			continue
		}
		for text := range strings.FieldsFuncSeq(part, func(r rune) bool { return r == '*' || r == '?' }) {
			if len(text) > len(substring) {
				substring = text
			}
		}
	}
	return segment, substring
}
