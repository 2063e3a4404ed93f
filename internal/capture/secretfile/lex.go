package secretfile

import (
	"iter"
	"strings"

	"tattle/internal/capture/redact"
)

// A field is one word or quoted string of a file, with the name that precedes it.
type field struct {
	name, text string
	quote      byte // 0 if it was not quoted
	assigned   bool // it follows name= or name:, or is the content of an XML element
	inComment  bool
	rest       string // for an assigned word, the text from its start to the end of its line
}

// fields splits text in the way that dotenv, INI, JSON, YAML, TOML, HCL, XML and netrc
// files have in common: words and quoted strings, of which those before = or : are names.
// It leaves out PEM blocks, whose private keys the redactor finds by their markers.
func fields(text string) iter.Seq[field] {
	return func(yield func(field) bool) {
		var l lexer
		inPEM := false
		for line := range strings.Lines(text) {
			switch line = strings.TrimSpace(line); {
			case strings.HasPrefix(line, "-----BEGIN "):
				inPEM = true
			case strings.Contains(line, "-----END "):
				inPEM = false
			case inPEM && isBase64(line):
			case !l.line(line, yield):
				return
			}
		}
	}
}

// A lexer holds the name that the next field belongs to.
type lexer struct {
	name      string
	separator byte // what followed the name: '=', ':', '>' or 0 for a space
}

func (l *lexer) line(s string, yield func(field) bool) bool {
	if l.separator == '=' { // only YAML, JSON and XML continue on the next line
		*l = lexer{}
	}
	inComment, inBrackets, first := false, false, true
	for {
		next := skipPunctuation(s, l.separator == '=')
		if next == "" {
			return true
		}
		if strings.ContainsAny(s[:len(s)-len(next)], "{[") {
			inBrackets, first = true, true
		}
		s = next
		f := field{name: l.name, assigned: l.separator != 0, inComment: inComment}
		if first && (s[0] == '#' || s[0] == ';') || strings.HasPrefix(s, "# ") {
			*l, inComment, s = lexer{}, true, s[1:]
			continue
		}
		inValue := f.assigned && !first
		first = false
		if tag, rest, ok := cutTag(s); ok && l.separator != '=' {
			if *l, s = (lexer{}), rest; tag[0] != '/' && strings.HasPrefix(rest, ">") {
				*l, s = lexer{tag, '>'}, rest[1:]
			}
			continue
		}
		if key, rest, ok := cutKey(s); ok && !inValue {
			*l, s = lexer{key, '='}, rest
			continue
		}
		var rest string
		if f.text, rest, f.quote = cutQuoted(s); f.quote == 0 {
			if f.text, rest = cutWord(s, l.separator == '=', inBrackets); f.assigned && !inBrackets {
				f.rest = s
			}
		}
		s = rest
		switch after := strings.TrimLeft(rest, " \t"); {
		case strings.HasPrefix(after, "=") && !inValue:
			*l, s = lexer{f.text, '='}, strings.TrimPrefix(after[1:], ">")
		case strings.HasPrefix(after, ":") && (f.quote != 0 || strings.HasPrefix(after, ": ")):
			*l, s = lexer{f.text, ':'}, after[1:]
		case f.quote == 0 && strings.HasSuffix(f.text, ":") && !inValue:
			*l = lexer{strings.TrimSuffix(f.text, ":"), ':'}
		case f.quote == 0 && (f.text == "|" || f.text == "|-" || f.text == ">-"): // a YAML block follows
		default:
			if *l = (lexer{}); !f.assigned && !inComment {
				l.name = f.text
			}
			if !yield(f) {
				return false
			}
		}
	}
}

// skipPunctuation skips spaces and the brackets and commas between values. After an =, a
// value may itself start with one.
func skipPunctuation(s string, afterEquals bool) string {
	for ; s != ""; s = s[1:] {
		standsAlone := len(s) == 1 || strings.IndexByte(" \t\"'{}[]", s[1]) >= 0
		if s[0] != ' ' && s[0] != '\t' && (strings.IndexByte("{}[],>", s[0]) < 0 || afterEquals && !standsAlone) {
			break
		}
	}
	return s
}

// cutTag cuts the start of an XML tag, <name or </name, from s.
func cutTag(s string) (tag, rest string, ok bool) {
	if s[0] != '<' {
		return "", s, false
	}
	end := 1 + keyLength(s[1:])
	return s[1:end], s[end:], end > 1 && (end == len(s) || s[end] == '>' || s[end] == ' ')
}

// cutKey cuts name= from s. It does not take the padding of base64 for an assignment.
func cutKey(s string) (key, rest string, ok bool) {
	end := keyLength(s)
	if end == 0 || end == len(s) || s[end] != '=' {
		return "", s, false
	}
	key, rest = s[:end], s[end+1:]
	padding := (rest == "" || rest == "=") && isBase64(key) && redact.IsRandom(key)
	return key, rest, !padding && !strings.Contains(key, "://")
}

func keyLength(s string) int {
	for i := range len(s) {
		if !isAlnum(s[i]) && strings.IndexByte("_-./:@", s[i]) < 0 {
			return i
		}
	}
	return len(s)
}

// cutQuoted cuts a quoted string from s, and returns it with its escapes. The quote is 0
// if s does not start with one that is closed on this line.
func cutQuoted(s string) (text, rest string, quote byte) {
	if quote = s[0]; quote != '"' && quote != '\'' && quote != '`' {
		return "", s, 0
	}
	for i := 1; i < len(s); i++ {
		if s[i] == '\\' && quote == '"' {
			i++
		} else if s[i] == quote {
			return s[1:i], s[i+1:], quote
		}
	}
	return "", s, 0
}

// cutWord cuts an unquoted word from s. It ends at a space and, unless it follows an =,
// where a list or XML goes on.
func cutWord(s string, afterEquals, inBrackets bool) (word, rest string) {
	for i := 1; i < len(s); i++ {
		goesOn := inBrackets && strings.IndexByte(",]}", s[i]) >= 0 || strings.HasPrefix(s[i:], "</")
		if s[i] == ' ' || s[i] == '\t' || goesOn && !afterEquals {
			return s[:i], s[i:]
		}
	}
	return s, ""
}
