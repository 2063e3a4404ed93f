package attribution

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"tattle/internal/sys/lazyregexp"
	"tattle/internal/sys/shell"
)

// A Request is what a call's arguments ask for, whatever the tool is called.
type Request struct {
	Commands []string
	Paths    []string

	briefs []string // what could be a sub-agent's prompt
	texts  []string // every other string
	writes bool     // it carries new content for its Paths
	// program says that the arguments are code that calls the real tools, and
	// computed that the code works out a command or a path instead of spelling it.
	program, computed bool
}

var (
	commandKey = lazyregexp.New(`(?i)^(cmd|commands?|command_?line|script|chars)$`)
	pathKey    = lazyregexp.New(`(?i)(path|file|file_?name|dir|directory|folder|source|destination)s?$`)
	contentKey = lazyregexp.New(`(?i)^(contents?|text|file_?text|new_?str(ing)?)$`)
	briefKey   = lazyregexp.New(`(?i)^(prompt|message|task|objective|request|instructions?)$`)
	patchLine  = lazyregexp.New(`(?m)^\*\*\* (?:Add File|Update File|Delete File|Move to): (.+?)\r?$`)

	// actingTool finds where a program runs a command or changes a file.
	actingTool = lazyregexp.New(`\btools\.(exec_command|shell_command|shell|write_stdin|apply_patch)\b`)
	// literal finds a JavaScript string, with the key before it and a plus after it.
	literal = lazyregexp.New(`(?s)(?:["']?(\w+)["']?\s*:\s*)?("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|` +
		"`(?:[^`\\\\]|\\\\.)*`)" + `(\s*\+)?`)
)

const patchStart = "*** Begin Patch"

// ReadArguments reads a call's arguments by the names that tools commonly give them.
func ReadArguments(raw json.RawMessage) Request {
	var r Request
	var value any
	if json.Unmarshal(raw, &value) != nil {
		return r
	}
	if code, ok := value.(string); ok && strings.Contains(code, "tools.") && !strings.HasPrefix(code, patchStart) {
		r.readProgram(code)
	} else {
		r.read("", value)
	}
	return r
}

func (r *Request) readProgram(code string) {
	spelt := 0
	for _, m := range literal().FindAllStringSubmatch(code, -1) {
		key, text := m[1], unquote(m[2])
		whole := m[3] == "" && (m[2][0] != '`' || !strings.Contains(m[2], "${"))
		if whole && (commandKey().MatchString(key) || strings.Contains(text, patchStart)) {
			spelt++
		}
		r.readString(key, text)
	}
	r.program, r.computed = true, len(actingTool().FindAllStringIndex(code, -1)) > spelt
}

func (r *Request) read(key string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for _, k := range slices.Sorted(maps.Keys(value)) {
			r.read(k, value[k])
		}
	case []any:
		if argv := asStrings(value); argv != nil && commandKey().MatchString(key) && !strings.HasSuffix(key, "s") {
			text, ok := shell.Script(argv)
			if !ok {
				text = shell.Join(argv)
			}
			r.readString(key, text)
			return
		}
		for _, item := range value {
			r.read(key, item)
		}
	case string:
		r.readString(key, value)
	}
}

func (r *Request) readString(key, value string) {
	if strings.Contains(value, patchStart) && !contentKey().MatchString(key) {
		for _, m := range patchLine().FindAllStringSubmatch(value, -1) {
			r.Paths, r.writes = append(r.Paths, m[1]), true
		}
	}
	r.writes = r.writes || contentKey().MatchString(key)
	switch text := strings.TrimSpace(value); {
	case text == "":
	case commandKey().MatchString(key):
		r.Commands = append(r.Commands, text)
	case pathKey().MatchString(key) && key != "workdir":
		r.Paths = append(r.Paths, value)
	case briefKey().MatchString(key):
		r.briefs = append(r.briefs, text)
	default:
		r.texts = append(r.texts, text)
	}
}

func asStrings(values []any) []string {
	var list []string
	for _, v := range values {
		s, ok := v.(string)
		if !ok {
			return nil
		}
		list = append(list, s)
	}
	return list
}

// unquote reads a JavaScript string literal.
func unquote(literal string) string {
	var b strings.Builder
	for s := literal[1 : len(literal)-1]; s != ""; {
		r, _, rest, err := strconv.UnquoteChar(s, 0)
		if err != nil { // JavaScript drops the backslash of an escape that means nothing else.
			r, rest = rune(s[1]), s[2:]
		}
		b.WriteRune(r)
		s = rest
	}
	return b.String()
}
