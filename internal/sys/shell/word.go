package shell

import (
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// Unquote returns the value of text, if text is exactly one word in which a shell would
// expand nothing.
func Unquote(text string) (string, bool) {
	if len(text) > MaxLine {
		return "", false
	}
	for w, err := range syntax.NewParser().WordsSeq(strings.NewReader(text)) {
		if err != nil || w.Pos().Offset() != 0 || int(w.End().Offset()) != len(text) {
			break
		}
		for _, part := range w.Parts {
			if unquoted, ok := part.(*syntax.Lit); ok && strings.ContainsAny(unquoted.Value, "*?[{~") {
				return "", false
			}
		}
		if value, dynamic := (&parser{line: text}).word(w); !dynamic {
			return value, true
		}
		break
	}
	return "", false
}

// word removes w's quotes, and reports whether it holds an expansion.
func (p *parser) word(w *syntax.Word) (text string, dynamic bool) {
	if w == nil {
		return "", false
	}
	var b strings.Builder
	dynamic = p.unquote(&b, w.Parts, false)
	return b.String(), dynamic
}

func (p *parser) unquote(b *strings.Builder, parts []syntax.WordPart, quoted bool) (dynamic bool) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			unescape(b, part.Value, quoted)
		case *syntax.SglQuoted:
			text := part.Value
			if part.Dollar {
				text, _, _ = expand.Format(&expand.Config{}, text, nil) // only a % verb can fail, and nil arguments disable verbs
			}
			b.WriteString(text)
		case *syntax.DblQuoted:
			dynamic = p.unquote(b, part.Parts, true) || dynamic
		default:
			b.WriteString(p.source(part))
			dynamic = true
		}
	}
	return dynamic
}

// isQuoted reports whether a here-document's delimiter makes its text literal.
func isQuoted(delimiter *syntax.Word) bool {
	text := delimiter.Lit()
	return text == "" || strings.Contains(text, `\`)
}

// maxSource limits the text kept for one expansion. Each enclosing word repeats that text,
// so without a limit nested expansions would take quadratic space.
const maxSource = 512

// source returns n as it is written in the line.
func (p *parser) source(n syntax.Node) string {
	end := min(int(n.End().Offset()), len(p.line))
	start := min(int(n.Pos().Offset()), end)
	return p.line[start:min(end, start+maxSource)]
}

// unescape writes s without the backslashes that a shell would remove.
func unescape(b *strings.Builder, s string, quoted bool) {
	for i := 0; i < len(s); i++ {
		if s[i] == '\\' && i+1 < len(s) && (!quoted || strings.IndexByte("$`\"\\", s[i+1]) >= 0) {
			i++
		}
		b.WriteByte(s[i])
	}
}
