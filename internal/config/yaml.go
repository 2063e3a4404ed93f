package config

import (
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"

	"tattle/internal/sys/textfile"
)

// maxDepth limits nesting, because the parser's time and memory are quadratic in it.
const maxDepth = 32

// YAMLText returns the text of a YAML file as UTF-8 with LF line endings, whatever byte-order
// mark and line endings it was saved with. It returns an *Error for what YAML would misread:
// another encoding, or a no-break space in the place of a space.
func YAMLText(name string, data []byte) (string, error) {
	text := textfile.UnixLineEndings(string(textfile.Decode(data)))
	for i, line := range strings.Split(text, "\n") {
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return "", Position{name, i + 1}.Errorf("not UTF-8 text: save it as UTF-8")
		}
		if strings.HasPrefix(strings.TrimLeft(line, " \t"), noBreakSpace) {
			return "", Position{name, i + 1}.Errorf("indented with a no-break space (U+00A0), as text copied from a web page can be: replace each with a space")
		}
	}
	if line := unquotedNoBreakSpace(text); line > 0 {
		return "", Position{name, line}.Errorf("a no-break space (U+00A0) outside quotes: replace it with a space, or quote the value to keep it")
	}
	return text, nil
}

// parse returns the YAML documents of a file.
func parse(name string, data []byte) ([]*ast.DocumentNode, error) {
	if len(data) > MaxFileSize {
		return nil, Position{File: name}.Errorf("larger than the limit of %d bytes: split it", MaxFileSize)
	}
	text, err := YAMLText(name, data)
	if err != nil {
		return nil, err
	}
	tokens := lexer.Tokenize(text + "\n")
	if t := tooDeep(tokens); t != nil {
		return nil, Position{name, t.Position.Line}.Errorf("nested more than %d deep", maxDepth)
	}
	file, err := parser.Parse(tokens, 0)
	if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
		at := Position{name, syntax.GetToken().Position.Line}
		return nil, at.Errorf("not valid YAML: %s%s", syntax.GetMessage(), syntaxHint(text, at.Line))
	} else if err != nil {
		return nil, Position{File: name}.Errorf("not valid YAML: %v", err)
	}
	return file.Docs, nil
}

const noBreakSpace = "\u00a0"

// unquotedNoBreakSpace returns the line of the first no-break space that is not in a
// quoted value, a block scalar or a comment, or 0. Such a character looks like a space,
// but YAML would make it part of a key or value: "[a,\u00a0b]" would not list b.
func unquotedNoBreakSpace(text string) (line int) {
	if !strings.Contains(text, noBreakSpace) {
		return 0
	}
	inBlock := false // the next token other than a comment is a block scalar's text
	for _, t := range lexer.Tokenize(text + "\n") {
		if t.Type == token.CommentType {
			continue
		}
		quoted := t.Type == token.SingleQuoteType || t.Type == token.DoubleQuoteType
		if before, _, found := strings.Cut(strings.TrimLeft(t.Origin, " \t\n"), noBreakSpace); found && !quoted && !inBlock {
			return t.Position.Line + strings.Count(before, "\n")
		}
		inBlock = t.Type == token.LiteralType || t.Type == token.FoldedType
	}
	return 0
}

// tooDeep returns the first token that is nested more than maxDepth deep, or nil.
func tooDeep(tokens token.Tokens) *token.Token {
	brackets, dashes := 0, 0
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets--
		case token.SequenceEntryType, token.MappingKeyType:
			dashes++
		default:
			dashes = 0
		}
		if brackets+dashes > maxDepth {
			return t
		}
	}
	return nil
}

// syntaxHint suggests a fix for a syntax error on the given line.
func syntaxHint(text string, line int) string {
	if lines := strings.Split(text, "\n"); line >= 1 && line <= len(lines) {
		switch start := strings.TrimLeft(lines[line-1], " "); {
		case strings.HasPrefix(start, "\t"):
			return " (indent with spaces, not tabs)"
		case strings.HasPrefix(start, "```"):
			return " (remove the Markdown fence)"
		}
	}
	return " (check the indentation, and quote values that hold a colon or start with * or a quote)"
}
