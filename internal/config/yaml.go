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
// mark and line endings it was saved with, and with no-break spaces only inside quotes. It
// returns an *Error for another encoding.
func YAMLText(name string, data []byte) (string, error) {
	text := textfile.UnixLineEndings(string(textfile.Decode(data)))
	for i, line := range strings.Split(text, "\n") {
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return "", Position{name, i + 1}.Errorf("not UTF-8 text: save it as UTF-8")
		}
	}
	return replaceUnquotedNoBreakSpaces(text), nil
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
