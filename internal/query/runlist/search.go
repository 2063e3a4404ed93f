package runlist

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"golang.org/x/text/unicode/norm"

	"tattle/internal/analysis/story"
	"tattle/internal/query/summary"
)

// A Place says where in a conversation some words are.
type Place struct {
	In   string `json:"in"` // prompt, reply, thinking or call
	Turn int    `json:"turn"`
	Call string `json:"call,omitempty"`
}

// A passage is one prompt, reply, thought or call, as normalise returns it.
type passage struct {
	Place
	Text string `json:"text"`
}

// A Match is the words that a search found, with those around them.
type Match struct {
	Place
	Before string `json:"before"`
	Text   string `json:"text"`
	After  string `json:"after"`
}

// maxMatches is how many matches are shown of one run.
const maxMatches = 3

// passagesOf returns a run's conversation without the results of its calls, in the order in
// which matches are shown: the user's words first.
func passagesOf(s *story.Story) []passage {
	var prompts, others, thoughts []passage
	add := func(list *[]passage, place Place, text string) {
		if text = normalise(text); text != "" {
			*list = append(*list, passage{place, text})
		}
	}
	for _, t := range summary.Conversation(s) {
		if agent := s.Agent(t.Agent); agent == nil || agent.Parent == "" { // a sub-agent's prompt is in its parent's call
			add(&prompts, Place{In: "prompt", Turn: t.N}, t.Prompt)
		}
		add(&others, Place{In: "reply", Turn: t.N}, t.Text)
		add(&thoughts, Place{In: "thinking", Turn: t.N}, t.Thinking)
		for _, c := range t.Calls {
			add(&others, Place{"call", t.N, c.ID}, strings.Join(appendValues([]string{c.Name}, gjson.ParseBytes(c.Arguments), 0), " "))
		}
	}
	return slices.Concat(prompts, others, thoughts)
}

// appendValues appends the values in a call's arguments, without JSON's keys and escapes.
func appendValues(list []string, value gjson.Result, depth int) []string {
	const maxDepth = 8 // each level is scanned again, so hostile nesting would take quadratic time
	if value.Type != gjson.JSON || depth == maxDepth {
		return append(list, value.String())
	}
	value.ForEach(func(_, inner gjson.Result) bool {
		list = appendValues(list, inner, depth+1)
		return true
	})
	return list
}

// normalise composes accents, and makes each run of white space one space.
func normalise(text string) string {
	return norm.NFC.String(strings.Join(strings.Fields(strings.ToValidUTF8(text, "\uFFFD")), " "))
}

// appendFolded appends r in the form that all its letter cases share.
func appendFolded(b []byte, r rune) []byte {
	if r = unicode.ToLower(unicode.ToUpper(r)); r == 'ß' {
		return append(b, "ss"...)
	}
	return utf8.AppendRune(b, r)
}

func fold(text string) string {
	b := make([]byte, 0, len(text))
	for _, r := range text {
		b = appendFolded(b, r)
	}
	return string(b)
}

// A term is a text to search for, in any letter case. It must begin a word, so that "low"
// finds "lower" and not "following", unless it was written with a * in front.
type term struct {
	folded  string
	midWord bool
}

func newTerm(text string) term {
	text = normalise(text)
	if rest, ok := strings.CutPrefix(text, "*"); ok && rest != "" {
		return term{fold(rest), true}
	}
	return term{folded: fold(text)}
}

// find returns the bounds of t's first match in text.
func (t term) find(text string) (start, end int, found bool) {
	folded := fold(text)
	// Folding can change a letter's length, so the offsets in both texts advance together.
	advance := func(at, foldedAt, foldedTarget int) (int, int) {
		var buffer [utf8.UTFMax]byte
		for foldedAt < foldedTarget {
			r, size := utf8.DecodeRuneInString(text[at:])
			at, foldedAt = at+size, foldedAt+len(appendFolded(buffer[:0], r))
		}
		return at, foldedAt
	}
	for from, foldedStart := 0, 0; from < len(folded); {
		i := strings.Index(folded[from:], t.folded)
		if i < 0 {
			break
		}
		from += i
		if start, foldedStart = advance(start, foldedStart, from); foldedStart == from && (t.midWord || beginsWord(text, start)) {
			end, _ = advance(start, from, from+len(t.folded))
			return start, end, true
		}
		from++
	}
	return 0, 0, false
}

// beginsWord reports whether a word begins at that offset. One does inside snake_case and
// camelCase names, and anywhere in a script without letter case, as many of those have no spaces.
func beginsWord(text string, at int) bool {
	before, _ := utf8.DecodeLastRuneInString(text[:at])
	first, size := utf8.DecodeRuneInString(text[at:])
	second, _ := utf8.DecodeRuneInString(text[at+size:])
	switch {
	case unicode.IsDigit(first):
		return !unicode.IsDigit(before)
	case unicode.IsUpper(first):
		return !unicode.IsUpper(before) || unicode.IsLower(second)
	case unicode.IsLower(first):
		return !unicode.IsLower(before) && !unicode.IsUpper(before)
	}
	return true
}

func (t term) isIn(text string) bool {
	_, _, found := t.find(text)
	return found
}

// matches returns t's first match in each of the first passages that have one.
func (t term) matches(passages []passage) (found []Match) {
	const before, after = 32, 120 // bytes
	for _, p := range passages {
		start, end, ok := t.find(p.Text)
		if !ok {
			continue
		}
		m := Match{p.Place, p.Text[:start], p.Text[start:end], p.Text[end:]}
		if len(m.Before) > before {
			m.Before = strings.ToValidUTF8(m.Before[len(m.Before)-before:], "")
			if i := strings.IndexByte(m.Before, ' '); i >= 0 && i < before/2 {
				m.Before = m.Before[i+1:]
			}
			m.Before = "…" + m.Before
		}
		if len(m.After) > after {
			m.After = strings.ToValidUTF8(m.After[:after], "") + "…"
		}
		m.Before, m.Text, m.After = strings.Clone(m.Before), strings.Clone(m.Text), strings.Clone(m.After) // let go of the passage
		if found = append(found, m); len(found) == maxMatches {
			break
		}
	}
	return found
}
