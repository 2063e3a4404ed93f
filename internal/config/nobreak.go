package config

import (
	"strings"

	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/token"
)

const noBreakSpace = '\u00a0'

// replaceUnquotedNoBreakSpaces turns each no-break space outside a quoted value into a
// space. Text copied from a web page often has them, and YAML would make them part of a
// key or value: "[a,\u00a0b]" would not list b.
func replaceUnquotedNoBreakSpaces(text string) string {
	if !strings.ContainsRune(text, noBreakSpace) {
		return text
	}
	// Only the text with spaces is sure to have the structure that its author saw, so the
	// quoted values are found there, and then copied back from the original.
	spaced := strings.ReplaceAll(text, string(noBreakSpace), " ")
	original, result := []rune(text), []rune(spaced)
	lineStarts := []int{0}
	for i, r := range result {
		if r == '\n' {
			lineStarts = append(lineStarts, i+1)
		}
	}
	end := 0 // of the last quoted value
	for _, t := range lexer.Tokenize(spaced + "\n") {
		quote := map[token.Type]rune{token.SingleQuoteType: '\'', token.DoubleQuoteType: '"'}[t.Type]
		if quote == 0 || t.Position.Line > len(lineStarts) {
			continue
		}
		// The lexer's column can fall short of the opening quote, so search from there.
		start := max(end, lineStarts[t.Position.Line-1]+t.Position.Column-1)
		for start < len(result) && result[start] != quote {
			start++
		}
		end = copyQuoted(result, original, start)
	}
	return string(result)
}

// copyQuoted copies the quoted value at src[start] to the same place in dst, except for the
// indentation of its later lines. It returns the index after the closing quote.
func copyQuoted(dst, src []rune, start int) (end int) {
	indenting, escaped := false, false
	for i := start + 1; i < len(src); i++ {
		indenting = src[i] == '\n' || indenting && dst[i] == ' '
		if !indenting {
			dst[i] = src[i]
		}
		switch quote := src[start]; {
		case escaped:
			escaped = false
		case quote == '"' && src[i] == '\\', quote == '\'' && src[i] == quote && i+1 < len(src) && src[i+1] == quote:
			escaped = true
		case src[i] == quote:
			return i + 1
		}
	}
	return len(src)
}
