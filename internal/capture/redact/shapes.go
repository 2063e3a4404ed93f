package redact

import (
	_ "embed"
	"slices"
	"strconv"
	"strings"
	"sync"
)

//go:generate go run ./genshapes

var (
	//go:embed shapes.txt
	shapesFile string
	//go:embed vendors.txt
	vendorsFile string
)

// A shape is a vendor's format of token: a prefix, then min to max bytes of an alphabet.
type shape struct {
	kind, prefix, alphabet string
	min, max               int // max is 0 if there is no limit
}

// A shapeSet finds tokens by their prefix, with one table look-up for each byte of a text.
type shapeSet struct {
	filter   [1 << 15]bool      // by shapeSlot
	byPrefix map[string][]shape // by the first three bytes, longest prefix first
}

func shapeSlot(s string) uint32 {
	return (uint32(s[0])<<16 | uint32(s[1])<<8 | uint32(s[2])) * 0x9e3779b1 >> 17
}

var builtinShapes = sync.OnceValue(func() *shapeSet {
	set := &shapeSet{byPrefix: make(map[string][]shape, 256)}
	for _, file := range []string{shapesFile, vendorsFile} {
		for row := range rows(file) {
			sh := shape{kind: row[0], prefix: row[1], alphabet: row[2]}
			least, most, _ := strings.Cut(row[3], "-")
			sh.min, _ = strconv.Atoi(least)
			if most != "" {
				sh.max, _ = strconv.Atoi(most)
			}
			set.filter[shapeSlot(sh.prefix)] = true
			set.byPrefix[sh.prefix[:3]] = append(set.byPrefix[sh.prefix[:3]], sh)
		}
	}
	for _, shapes := range set.byPrefix {
		slices.SortStableFunc(shapes, func(a, b shape) int { return len(b.prefix) - len(a.prefix) })
	}
	return set
})

const minShape = 15 // bytes of the shortest token

// find adds the tokens in s. In a path a token ends with its component.
func (set *shapeSet) find(s string, inPath bool, found []span) []span {
	for i := 0; i+minShape <= len(s); i++ {
		if !set.filter[shapeSlot(s[i:])] {
			continue
		}
		token := span{start: i}
		for _, sh := range set.byPrefix[s[i:i+3]] {
			if !strings.HasPrefix(s[i:], sh.prefix) {
				continue
			}
			if end := sh.match(s, i, inPath); end > 0 && token.kind == "" {
				token.kind, token.end = sh.kind, end
			} else {
				token.end = max(token.end, end) // a shorter prefix may have a wider alphabet
			}
		}
		if token.kind != "" {
			found, i = append(found, token), token.end-1
		}
	}
	return found
}

// match returns the end of the token whose prefix is at s[start:], or 0 if there is none.
func (sh shape) match(s string, start int, inPath bool) int {
	from := start + len(sh.prefix)
	// Base64 holds every prefix such as AKIA by chance, so those must stand alone.
	byChance := !strings.ContainsAny(sh.prefix, "-_.:~")
	if start > 0 && (start < 2 || s[start-2] != '\\') { // the letter of \n is not part of a word
		before := s[start-1]
		afterPlus := before == '+' && isBase64(at(s, start-2)) && at(s, start-3) != '\\' // but not a diff's
		if isAlnum(before) && (byChance || len(sh.prefix) < 4 || isLower(before)) || byChance && afterPlus {
			return 0
		}
	}
	scan := func(i, limit int) int {
		for i < min(len(s), limit) && sh.allows(s[i]) && (!inPath || s[i] != '/') {
			i++
		}
		return i
	}
	// The decision takes a bounded look, so that time stays linear.
	end := scan(from, from+max(sh.min, sh.max+1, 48))
	switch body := s[from:end]; {
	case len(body) < sh.min, isWords(body):
		return 0
	case byChance && sh.max > 0 && sh.alphabet != "0A" && (!isRandom(body) || inBase64(s, start, end)):
		return 0
	case sh.max > 0 && (len(body) > sh.max || end < len(s) && isAlnum(s[end])):
		return 0
	case byChance && sh.max == 0 && inBase64(s, start, start):
		return 0
	}
	end = scan(end, len(s))
	for s[end-1] == '.' { // the end of a sentence
		end--
	}
	return end
}

// inBase64 reports whether s[start:end] seems to be a piece of longer base64.
func inBase64(s string, start, end int) bool {
	return start > 8 && strings.IndexByte("/-_", s[start-1]) >= 0 && isRandom(s[start-9:start-1]) ||
		end > start && end < len(s) && strings.IndexByte("+/=", s[end]) >= 0
}

func (sh shape) allows(c byte) bool {
	has := func(class byte) bool { return strings.IndexByte(sh.alphabet, class) >= 0 }
	switch {
	case isDigit(c):
		return has('0')
	case isLower(c):
		return has('a') || c <= 'f' && has('f')
	case isUpper(c):
		return has('A') || c <= 'F' && has('F')
	}
	return has(c)
}
