package redact

import (
	_ "embed"
	"math/bits"
	"regexp"
	"strings"
	"sync"
)

//go:embed shapes.txt
var shapesFile string

type shape struct {
	kind string
	re   *regexp.Regexp
}

// A shapeSet tries a shape's expression only on text that holds its first three
// bytes, so that a path costs one pass of table look-ups.
type shapeSet struct {
	shapes []shape
	at     [3][256]uint64 // the shapes that have this byte at this offset
}

var builtinShapes = sync.OnceValue(func() *shapeSet {
	set := new(shapeSet)
	for line := range strings.Lines(shapesFile) {
		if line[0] == '#' {
			continue
		}
		kind, expr, _ := strings.Cut(line, " ")
		re := regexp.MustCompile(strings.TrimSpace(expr))
		prefix, _ := re.LiteralPrefix()
		for i := range set.at {
			set.at[i][prefix[i]] |= 1 << len(set.shapes)
		}
		set.shapes = append(set.shapes, shape{kind, re})
	}
	return set
})

func (set *shapeSet) find(s string, found []span) []span {
	var present uint64
	for i := 2; i < len(s); i++ {
		present |= set.at[0][s[i-2]] & set.at[1][s[i-1]] & set.at[2][s[i]]
	}
	for ; present != 0; present &= present - 1 {
		sh := set.shapes[bits.TrailingZeros64(present)]
		for _, m := range sh.re.FindAllStringSubmatchIndex(s, -1) {
			if sp := matchSpan(m, sh.kind); !insideWord(s, m[0]) && !isReference(s[sp.start:sp.end]) {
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

// insideWord tells the "sk-" of "task-" from that of a key. The letter of an
// escape such as \n is no part of a word.
func insideWord(s string, i int) bool {
	return i > 0 && s[i] == 's' && isLower(s[i-1]) && (i < 2 || s[i-2] != '\\')
}

func isLower(c byte) bool { return 'a' <= c && c <= 'z' }
func isUpper(c byte) bool { return 'A' <= c && c <= 'Z' }
func isDigit(c byte) bool { return '0' <= c && c <= '9' }
func isAlnum(c byte) bool { return isLower(c) || isUpper(c) || isDigit(c) }
