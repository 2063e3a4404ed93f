package shell

import (
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// word removes w's quotes, and reports whether it holds an expansion.
func (r *reader) word(w *syntax.Word) (text string, dynamic bool) {
	if w == nil {
		return "", false
	}
	var b strings.Builder
	dynamic = r.unquote(&b, w.Parts, false)
	return b.String(), dynamic
}

func (r *reader) unquote(b *strings.Builder, parts []syntax.WordPart, quoted bool) (dynamic bool) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			unescape(b, part.Value, quoted)
		case *syntax.SglQuoted:
			text := part.Value
			if part.Dollar {
				text, _, _ = expand.Format(&expand.Config{}, text, nil) // fails only on a % verb, and nil turns those off
			}
			b.WriteString(text)
		case *syntax.DblQuoted:
			dynamic = r.unquote(b, part.Parts, true) || dynamic
		default:
			b.WriteString(r.source(part))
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

// maxSource bounds an expansion's text, which each enclosing word repeats.
const maxSource = 512

func (r *reader) source(n syntax.Node) string {
	end := min(int(n.End().Offset()), len(r.line))
	start := min(int(n.Pos().Offset()), end)
	return r.line[start:min(end, start+maxSource)]
}

func unescape(b *strings.Builder, s string, quoted bool) {
	for i := 0; i < len(s); i++ {
		if s[i] == '\\' && i+1 < len(s) && (!quoted || strings.IndexByte("$`\"\\", s[i+1]) >= 0) {
			i++
		}
		b.WriteByte(s[i])
	}
}
