package redact

import (
	_ "embed"
	"math/bits"
	"regexp"
	"strings"
	"sync"
)

//go:embed patterns.txt
var patternsFile string

type tokenPattern struct {
	kind string
	re   *regexp.Regexp
}

// A patternSet matches the well-known formats of tokens. It tries a pattern only on
// text that contains the pattern's first three bytes, so most text costs one pass
// of table look-ups.
type patternSet struct {
	patterns []tokenPattern
	at       [3][256]uint64 // a bit for each pattern that has this byte at this offset
}

var builtinPatterns = sync.OnceValue(func() *patternSet {
	set := new(patternSet)
	for line := range strings.Lines(patternsFile) {
		if line[0] == '#' {
			continue
		}
		kind, expr, _ := strings.Cut(line, " ")
		re := regexp.MustCompile(strings.TrimSpace(expr))
		prefix, _ := re.LiteralPrefix()
		for i := range set.at {
			set.at[i][prefix[i]] |= 1 << len(set.patterns)
		}
		set.patterns = append(set.patterns, tokenPattern{kind, re})
	}
	return set
})

func (set *patternSet) find(s string, found []span) []span {
	var present uint64
	for i := 2; i < len(s); i++ {
		present |= set.at[0][s[i-2]] & set.at[1][s[i-1]] & set.at[2][s[i]]
	}
	for ; present != 0; present &= present - 1 {
		p := set.patterns[bits.TrailingZeros64(present)]
		for _, m := range p.re.FindAllStringSubmatchIndex(s, -1) {
			if sp := matchSpan(m, p.kind); !insideWord(s, m[0]) && !isReference(s[sp.start:sp.end]) {
				found = append(found, sp)
			}
		}
	}
	return found
}

// matchSpan is a match's first group, or else the whole of it.
func matchSpan(m []int, kind string) span {
	if len(m) > 2 && m[2] >= 0 {
		m = m[2:]
	}
	return span{start: m[0], end: m[1], kind: kind}
}

// insideWord reports whether the match at i starts within a word, as "sk-" does in
// "task-". The letter of an escape such as \n does not count as part of a word.
func insideWord(s string, i int) bool {
	return i > 0 && s[i] == 's' && isLower(s[i-1]) && (i < 2 || s[i-2] != '\\')
}

func isLower(c byte) bool { return 'a' <= c && c <= 'z' }
func isUpper(c byte) bool { return 'A' <= c && c <= 'Z' }
func isDigit(c byte) bool { return '0' <= c && c <= '9' }
func isAlnum(c byte) bool { return isLower(c) || isUpper(c) || isDigit(c) }
