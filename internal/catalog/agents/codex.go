package agents

import (
	"strconv"
	"strings"

	"tattle/internal/sys/lazyregexp"
)

// codexPatchStart is the first line of what Codex's apply_patch tool takes.
const codexPatchStart = "*** Begin Patch"

var (
	codexPatchFile = lazyregexp.New(`(?m)^\*\*\* (?:Add File|Update File|Delete File|Move to): (.+?)\r?$`)
	// codexAction matches where a script runs a command or changes a file.
	codexAction = lazyregexp.New(`\btools\.(exec_command|shell_command|shell|write_stdin|apply_patch)\b`)
	// jsString captures a JavaScript string literal, the object key before it and a plus sign after it.
	jsString = lazyregexp.New(`(?s)(?:["']?(\w+)["']?\s*:\s*)?("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|` +
		"`(?:[^`\\\\]|\\\\.)*`)" + `(\s*\+)?`)
)

func readCodexPatch(text string) (files []string) {
	if !strings.Contains(text, codexPatchStart) {
		return nil
	}
	for _, m := range codexPatchFile().FindAllStringSubmatch(text, -1) {
		files = append(files, m[1])
	}
	return files
}

// readCodexScript reads JavaScript such as tools.exec_command({cmd: "ls"}). The script
// is computed if it has more actions than complete literals to pass to them.
func readCodexScript(text string, isCommandKey func(string) bool) *Script {
	if !strings.Contains(text, "tools.") || strings.HasPrefix(text, codexPatchStart) {
		return nil
	}
	script, literalActions := new(Script), 0
	for _, m := range jsString().FindAllStringSubmatch(text, -1) {
		key, literal, concatenated := m[1], m[2], m[3] != ""
		value := unquoteJS(literal)
		interpolated := literal[0] == '`' && strings.Contains(literal, "${")
		if !concatenated && !interpolated && (isCommandKey(key) || strings.Contains(value, codexPatchStart)) {
			literalActions++
		}
		script.Strings = append(script.Strings, String{key, value})
	}
	script.Computed = len(codexAction().FindAllStringIndex(text, -1)) > literalActions
	return script
}

// unquoteJS returns the value of a string literal that jsString matched.
func unquoteJS(literal string) string {
	var b strings.Builder
	for s := literal[1 : len(literal)-1]; s != ""; {
		r, _, rest, err := strconv.UnquoteChar(s, 0)
		if err != nil { // JavaScript drops the backslash of an unknown escape.
			r, rest = rune(s[1]), s[2:]
		}
		b.WriteRune(r)
		s = rest
	}
	return b.String()
}
