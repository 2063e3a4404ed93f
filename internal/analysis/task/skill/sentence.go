package skill

import (
	"strings"

	"github.com/yuin/goldmark/ast"

	"tattle/internal/sys/lazyregexp"
)

// nameMark replaces each name in a passage's text.
const nameMark = "\x00"

// maxSentence is the length of the longest sentence that is read.
const maxSentence = 1000

// A passage is prose from which the names (code spans, links, files and libraries) have been
// taken out, so that a dot in a name does not end a sentence, and a word in one is not a cue.
type passage struct {
	text  string
	names []string // one for each nameMark
}

var bareName = lazyregexp.New(`[\w./-]*\w`)

// flatten converts a Markdown block to a passage.
func (d *deriver) flatten(block ast.Node) passage {
	var p passage
	var text, pending strings.Builder
	// The parser splits text nodes at underscores, so adjacent nodes are joined before names
	// are searched for.
	flush := func(name string) {
		text.WriteString(bareName().ReplaceAllStringFunc(strings.ReplaceAll(pending.String(), nameMark, " "), func(word string) string {
			if strings.Contains(word, ".") && d.resolver.file(word) != "" || inList("libraries", strings.ToLower(word)) {
				p.names = append(p.names, word)
				return nameMark
			}
			return word
		}))
		if pending.Reset(); name != "" {
			text.WriteString(nameMark)
			p.names = append(p.names, name)
		}
	}
	_ = ast.Walk(block, func(n ast.Node, entering bool) (ast.WalkStatus, error) { // it returns no error
		if !entering {
			return ast.WalkContinue, nil
		}
		switch n := n.(type) {
		case *ast.CodeSpan:
			flush(spanText(n, d.source))
			return ast.WalkSkipChildren, nil
		case *ast.Link:
			if target, _, _ := strings.Cut(string(n.Destination), "#"); d.resolver.file(target) != "" {
				flush(target)
				return ast.WalkSkipChildren, nil
			}
		case *ast.Text:
			if pending.Write(n.Value(d.source)); n.SoftLineBreak() || n.HardLineBreak() {
				pending.WriteByte(' ')
			}
		}
		return ast.WalkContinue, nil
	})
	flush("")
	p.text = text.String()
	return p
}

func spanText(span *ast.CodeSpan, source []byte) string {
	var code []byte
	for child := span.FirstChild(); child != nil; child = child.NextSibling() {
		if t, ok := child.(*ast.Text); ok {
			code = append(code, t.Value(source)...)
		}
	}
	return strings.TrimSpace(string(code))
}

var sentenceEnd = lazyregexp.New(`[.!?;]+\s+|$`)

func (p passage) sentences() (all []passage) {
	from := 0
	for _, end := range sentenceEnd().FindAllStringIndex(p.text, -1) {
		if strings.HasSuffix(p.text[:end[0]], "e.g") && end[1] < len(p.text) {
			continue
		}
		text := strings.TrimSpace(p.text[from:end[0]])
		n := strings.Count(text, nameMark)
		if text != "" && len(text) <= maxSentence {
			all = append(all, passage{text, p.names[:n]})
		}
		from, p.names = end[1], p.names[n:]
	}
	return all
}

var (
	// negationEnd matches where a negation stops applying, as in "never A, use B".
	negationEnd   = lazyregexp.New(`(?i)\bbut\b|[,:—–] *(just |always |and )?(use|run|call|prefer)\b| - `)
	commaNot      = lazyregexp.New(`(?i)[,(] *not +$`)
	beforeOrAfter = lazyregexp.New(`(?i)^[^\x00]*\b(before|after)\b`)
)

// sentence records what one sentence prescribes, forbids and orders.
func (d *deriver) sentence(s passage, c scope) {
	pieces := strings.Split(s.text, nameMark)
	optional := c.informative || hasCue("optional", s.text)
	var previous *obligation // of this sentence
	var banned []string
	before, between := "", "" // the text up to a name, and since the last action
	for i, name := range s.names {
		before, between = before+pieces[i], between+pieces[i]
		negative := lastCue("negative", before)
		forbidden := negative >= 0 && !negationEnd().MatchString(before[negative:]) || commaNot().MatchString(before) || hasCue("banned", pieces[i+1])
		action, verb := d.resolver.action(name, before, pieces[i+1], forbidden)
		if before += nameMark; action == "" {
			continue
		}
		switch {
		case forbidden && len(banned) > 0 && hasCue("until", between) && !optional:
			// "Never run A before B" orders the two, and forbids neither.
			d.orders = append(d.orders, [2]*obligation{{[]string{action}}, {banned}})
			banned = nil
		case forbidden:
			if !hasCue("until", between) {
				banned = append(banned, action)
			}
		case firstCue("alternative", s.text) == 0 && d.latest != nil && !c.informative:
			d.latest.add(action)
		case optional:
		case c.choice != nil:
			c.choice.add(action)
		case previous != nil && (hasCue("alternative", between) || strings.TrimSpace(between) == "," && hasCue("alternative", s.text[len(before):])):
			previous.add(action)
		case verb && (c.mandatory || hasCue("mandatory", s.text) || hasCue("opening", s.text) || hasCue("closing", s.text) || firstCue("purpose", s.text) != 0 && isImperative(s.text)):
			next := d.addObligation(action)
			d.addOrdering(previous, next, s.text, between)
			if previous = next; hasCue("opening", s.text) && d.opening == nil {
				d.opening = next
			} else if hasCue("closing", s.text) && d.opening != nil {
				d.orders = append(d.orders, [2]*obligation{d.opening, next})
			}
		case !strings.HasPrefix(action, "read "):
			d.described.add(action)
		}
		between = ""
	}
	// A conditional ban is dropped, because a recording cannot show whether the condition held.
	if !hasCue("optional", s.text) && (!hasCue("until", s.text) || firstCue("until", s.text) < firstCue("negative", s.text)) {
		d.banned = appendNew(d.banned, banned...)
	}
}

// isImperative reports whether a sentence starts with a verb such as "run", "use" or "read".
func isImperative(sentence string) bool {
	return firstCue("run", sentence) == 0 || firstCue("use", sentence) == 0 ||
		firstCue("read", sentence) == 0 && !strings.HasPrefix(strings.ToLower(sentence), "see")
}

// addOrdering records the order, if any, that a sentence gives two of its obligations.
// earlier and later are in the order of the text, and between is the text between them.
func (d *deriver) addOrdering(earlier, later *obligation, sentence, between string) {
	if earlier == nil {
		return
	}
	between, sentence = strings.ToLower(between), strings.ToLower(sentence)
	switch word := beforeOrAfter().FindStringSubmatch(between); {
	case word != nil && word[1] == "after", word == nil && strings.HasPrefix(sentence, "before ") && !strings.Contains(between, "then"):
		d.orders = append(d.orders, [2]*obligation{later, earlier})
	case word != nil, strings.Contains(between, "then"), strings.HasPrefix(sentence, "after "):
		d.orders = append(d.orders, [2]*obligation{earlier, later})
	}
}
