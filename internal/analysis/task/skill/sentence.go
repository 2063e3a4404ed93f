package skill

import (
	"strings"

	"github.com/yuin/goldmark/ast"

	"tattle/internal/sys/lazyregexp"
)

// mark stands in a passage's text for each thing that it names.
const mark = "\x00"

// maxSentence bounds the text that is read as one sentence.
const maxSentence = 1000

// A passage is prose with its code spans, links and file names set apart, so that
// their dots end no sentence and their words are no cues.
type passage struct {
	text  string
	names []string // one for each mark
}

var bareName = lazyregexp.New(`[\w./-]*\w`)

func (d *deriver) flatten(block ast.Node) passage {
	var p passage
	var text, pending strings.Builder
	// The parser cuts text at underscores, so names are looked for in whole runs.
	flush := func(name string) {
		text.WriteString(bareName().ReplaceAllStringFunc(strings.ReplaceAll(pending.String(), mark, " "), func(word string) string {
			if strings.Contains(word, ".") && d.names.file(word) != "" || listed("libraries", strings.ToLower(word)) {
				p.names = append(p.names, word)
				return mark
			}
			return word
		}))
		if pending.Reset(); name != "" {
			text.WriteString(mark)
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
			if target, _, _ := strings.Cut(string(n.Destination), "#"); d.names.file(target) != "" {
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
		n := strings.Count(text, mark)
		if text != "" && len(text) <= maxSentence {
			all = append(all, passage{text, p.names[:n]})
		}
		from, p.names = end[1], p.names[n:]
	}
	return all
}

var (
	// reprieve ends what a "never" covers.
	reprieve = lazyregexp.New(`(?i)\bbut\b|[,:—–] *(just |always |and )?(use|run|call|prefer)\b| - `)
	commaNot = lazyregexp.New(`(?i)[,(] *not +$`)
	butAfter = lazyregexp.New(`(?i)^[^\x00]*\b(before|after)\b`)
)

// sentence enters what one sentence prescribes, forbids and orders.
func (d *deriver) sentence(s passage, c context) {
	pieces := strings.Split(s.text, mark)
	optional := c.aside || has("optional", s.text)
	var previous *duty // of this sentence
	var banned []string
	before, between := "", "" // the text up to a name, and since the last deed
	for i, name := range s.names {
		before, between = before+pieces[i], between+pieces[i]
		negative := last("negative", before)
		forbidden := negative >= 0 && !reprieve().MatchString(before[negative:]) || commaNot().MatchString(before) || has("banned", pieces[i+1])
		deed, verb := d.names.deed(name, before, pieces[i+1], forbidden)
		if before += mark; deed == "" {
			continue
		}
		switch {
		case forbidden && len(banned) > 0 && has("until", between) && !optional:
			// "Never run A before B" orders the two, and forbids neither.
			d.orders = append(d.orders, [2]*duty{{[]string{deed}}, {banned}})
			banned = nil
		case forbidden:
			if !has("until", between) {
				banned = append(banned, deed)
			}
		case first("another", s.text) == 0 && d.latest != nil && !c.aside:
			d.latest.add(deed)
		case optional:
		case c.choice != nil:
			c.choice.add(deed)
		case previous != nil && (has("another", between) || strings.TrimSpace(between) == "," && has("another", s.text[len(before):])):
			previous.add(deed)
		case verb && (c.firm || has("firm", s.text) || has("opening", s.text) || has("closing", s.text) || first("purpose", s.text) != 0 && commands(s.text)):
			next := d.oblige(deed)
			d.relate(previous, next, s.text, between)
			if previous = next; has("opening", s.text) && d.opening == nil {
				d.opening = next
			} else if has("closing", s.text) && d.opening != nil {
				d.orders = append(d.orders, [2]*duty{d.opening, next})
			}
		case !strings.HasPrefix(deed, "read "):
			d.offered.add(deed)
		}
		between = ""
	}
	// A ban with a condition is not one that the record could show broken.
	if !has("optional", s.text) && (!has("until", s.text) || first("until", s.text) < first("negative", s.text)) {
		d.banned = appendNew(d.banned, banned...)
	}
}

// commands reports whether a sentence opens with a verb that prescribes.
func commands(sentence string) bool {
	return first("run", sentence) == 0 || first("use", sentence) == 0 ||
		first("read", sentence) == 0 && !strings.HasPrefix(strings.ToLower(sentence), "see")
}

// relate enters the order that a sentence gives two of its duties.
func (d *deriver) relate(earlier, later *duty, sentence, between string) {
	if earlier == nil {
		return
	}
	between, sentence = strings.ToLower(between), strings.ToLower(sentence)
	switch word := butAfter().FindStringSubmatch(between); {
	case word != nil && word[1] == "after", word == nil && strings.HasPrefix(sentence, "before ") && !strings.Contains(between, "then"):
		d.orders = append(d.orders, [2]*duty{later, earlier})
	case word != nil, strings.Contains(between, "then"), strings.HasPrefix(sentence, "after "):
		d.orders = append(d.orders, [2]*duty{earlier, later})
	}
}
