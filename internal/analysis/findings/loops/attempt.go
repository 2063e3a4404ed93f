package loops

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"unicode"

	"tattle/internal/analysis/story"
	"tattle/internal/sys/lazyregexp"
)

// alike is the share of their words that nearly the same calls have in common.
const alike = 0.6

// maxCompared bounds the text of a result that is compared, at either end.
const maxCompared = 8 << 10

// An attempt is a call and its result, without what differs by chance.
type attempt struct {
	text    string
	words   map[string]bool
	outcome [sha256.Size]byte
	silent  bool // the result says nothing, so it cannot tell two calls apart
}

// chance matches times, durations, ids and temporary names. Other numbers stay,
// as "2 failed" after "3 failed" is progress.
var chance = lazyregexp.New(`(?i)` + strings.Join([]string{
	`\d{4}-\d\d-\d\d[T ]?[\d:._]*Z?`, `\d\d:\d\d:\d\d[.,]?\d*`,
	`\d+(\.\d+)? ?([nµum]?s|secs?|seconds?)\b`, `(duration\w*|time\w*)"?[:= ]+\d+(\.\d+)?`,
	`\b(p?g?id|process|session_id|chunk[ _]id)"?[:= ]+"?[0-9a-f]+\b`,
	`\b0x[0-9a-f]+`, `\b[0-9a-f-]{16,}\b`, `/tmp/[^/\s]+`,
}, "|"))

// wrapping matches what agents put around a command's own output.
var wrapping = lazyregexp.New(`(?i)</?\w+>|"\w+":|\b(exit(ed)?|code|with|output|empty|no|error|process|group|script|completed|wall|original|token|count)\b|[^\pL]`)

func newAttempt(c *story.Call) attempt {
	a := attempt{text: chance().ReplaceAllString(request(c), ""), words: map[string]bool{}}
	for word := range strings.FieldsFuncSeq(a.text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`"',;`, r) }) {
		a.words[word] = true
	}
	a.text = c.Name + " " + a.text
	if c.Failed {
		result := c.Result
		if len(result) > 2*maxCompared {
			result = result[:maxCompared] + result[len(result)-maxCompared:]
		}
		result = chance().ReplaceAllString(result, "")
		a.silent = wrapping().ReplaceAllString(result, "") == ""
		a.outcome = sha256.Sum256([]byte(c.Name + "\x00" + result))
	}
	return a
}

// request is what a call asks for, without the model's remarks on it.
func request(c *story.Call) string {
	if c.Command != "" {
		return c.Command
	}
	var arguments map[string]any
	if json.Unmarshal(c.Arguments, &arguments) != nil {
		return string(c.Arguments)
	}
	delete(arguments, "description")
	return fmt.Sprint(arguments)
}

func (a attempt) repeatedBy(b attempt) bool {
	if a.outcome != b.outcome || a.text == b.text || a.silent {
		return a.outcome == b.outcome && a.text == b.text
	}
	shared := 0
	for word := range a.words {
		if b.words[word] {
			shared++
		}
	}
	return float64(shared) >= alike*float64(max(len(a.words), len(b.words)))
}

// describe names a call in a line.
func describe(c *story.Call) string {
	text := c.Command
	if text == "" {
		text = strings.Join(append([]string{c.Name}, c.Paths...), " ")
	}
	if runes := []rune(strings.Join(strings.Fields(text), " ")); len(runes) > 80 {
		return string(runes[:79]) + "…"
	}
	return strings.Join(strings.Fields(text), " ")
}
