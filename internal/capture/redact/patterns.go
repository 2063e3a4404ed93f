package redact

import (
	_ "embed"
	"math/bits"
	"regexp"
	"slices"
	"strings"
	"sync"

	"tattle/internal/sys/lazyregexp"
)

//go:embed patterns.txt
var patternsFile string

type pattern struct {
	kind     string
	keywords []string
	re       func() *regexp.Regexp
}

// A patternSet matches the regular expressions of patterns.txt. It compiles and tries one
// only where its keyword is, so most text costs one pass of table look-ups.
type patternSet struct {
	patterns []pattern
	at       [3][256]uint64 // a bit for each pattern whose keyword has this byte at this offset
}

var builtinPatterns = sync.OnceValue(func() *patternSet {
	set := new(patternSet)
	for row := range rows(patternsFile) {
		for i := range set.at {
			set.at[i][row[1][i]] |= 1 << len(set.patterns)
		}
		set.patterns = append(set.patterns, pattern{row[0], strings.Split(row[1], ","), lazyregexp.New(row[2])})
	}
	return set
})

func (set *patternSet) find(s string, found []span) []span {
	var present uint64
	for i := 2; i < len(s); i++ {
		present |= set.at[0][s[i-2]] & set.at[1][s[i-1]] & set.at[2][s[i]]
	}
	for ; present != 0; present &= present - 1 {
		found = set.patterns[bits.TrailingZeros64(present)].find(s, found)
	}
	return found
}

func (p pattern) find(s string, found []span) []span {
	for end := 0; ; {
		at := strings.Index(s[end:], p.keywords[0])
		if at < 0 {
			return found
		}
		start := end + strings.LastIndexAny(s[end:end+at], whitespace) + 1
		end = indexAny(s, end+at, whitespace)
		word := s[start:end]
		if slices.ContainsFunc(p.keywords, func(k string) bool { return !strings.Contains(word, k) }) {
			continue
		}
		for _, m := range p.re().FindAllStringSubmatchIndex(word, -1) {
			if sp := matchSpan(m, p.kind); !isReference(word[sp.start:sp.end]) && !isPlaceholder(word[sp.start:sp.end]) {
				found = append(found, span{start: start + sp.start, end: start + sp.end, kind: p.kind})
			}
		}
	}
}

// matchSpan is a match's first group, or else the whole of it.
func matchSpan(m []int, kind string) span {
	if len(m) > 2 && m[2] >= 0 {
		m = m[2:]
	}
	return span{start: m[0], end: m[1], kind: kind}
}
