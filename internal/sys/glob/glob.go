// Package glob matches paths. [Under] and [Within] say whether a path lies in a
// directory, and an [Index] makes a long list of patterns cheap to try on every event.
package glob

import (
	"iter"
	"strings"
)

// An Index finds, among many patterns, the few that could match a path or a folder
// above it. The zero value is empty. Once filled, it is safe for concurrent use.
type Index[T any] struct {
	bySegment map[string][]entry[T] // by a file or folder name that the pattern spells out
	others    []entry[T]
}

type entry[T any] struct {
	needle string // a text that every match holds
	value  T
}

// Add enters a doublestar pattern. For each alternative that its braces allow,
// compile makes the value that Candidates gives. The first segment is taken for
// the name of a root, such as ~, and so can stand for anything.
func (x *Index[T]) Add(pattern string, compile func(alternative string) T) {
	for _, alternative := range alternatives(pattern) {
		segment, needle := literals(alternative)
		e := entry[T]{needle, compile(alternative)}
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

// Candidates yields the values of all patterns that match name, among a few
// others. They come in no useful order, and may repeat.
func (x *Index[T]) Candidates(name string) iter.Seq[T] {
	return func(yield func(T) bool) {
		offer := func(entries []entry[T]) bool {
			for i := range entries {
				if strings.Contains(name, entries[i].needle) && !yield(entries[i].value) {
					return false
				}
			}
			return true
		}
		for segment := range strings.SplitSeq(name, "/") {
			if segment != "" && !offer(x.bySegment[segment]) {
				return
			}
		}
		offer(x.others)
	}
}

// alternatives spells out a pattern's braces, unless it has escapes.
func alternatives(pattern string) []string {
	end := strings.IndexByte(pattern, '}')
	start := strings.LastIndexByte(pattern[:max(end, 0)], '{')
	if start < 0 || strings.Contains(pattern, `\`) {
		return []string{pattern}
	}
	var all []string
	for choice := range strings.SplitSeq(pattern[start+1:end], ",") {
		all = append(all, alternatives(pattern[:start]+choice+pattern[end+1:])...)
	}
	return all
}

// literals returns a pattern's last segment without wildcards, and the longest
// plain text in those with them. It reads no further than it can be sure of.
func literals(pattern string) (segment, needle string) {
	if i := strings.IndexAny(pattern, `\[{`); i >= 0 {
		pattern = pattern[:i] + "*"
	}
	for _, part := range strings.Split(pattern, "/")[1:] {
		if part != "" && !strings.ContainsAny(part, "*?") {
			segment = part
			continue
		}
		for text := range strings.FieldsFuncSeq(part, func(r rune) bool { return r == '*' || r == '?' }) {
			if len(text) > len(needle) {
				needle = text
			}
		}
	}
	return segment, needle
}
