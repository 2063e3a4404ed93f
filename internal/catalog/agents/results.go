package agents

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"tattle/internal/sys/lazyregexp"
)

// A Result is a tool's result, taken out of the text that the agent wraps it in.
type Result struct {
	Output string
	Exit   *int // the command's exit status, if the agent states it
	Failed bool // the wrapping says that the tool itself failed
}

// ResultReaders has a function for each way in which an agent wraps results. One reports false
// for text in another form. failed is the result's error flag in the model's API.
var ResultReaders = []func(text string, failed bool) (Result, bool){
	readCodexScriptResult, readCodexResult, readGeminiResult, readOpencodeResult, readClaudeResult,
}

var (
	claudeExit         = lazyregexp.New(`^(?:Error: )?Exit code (\d{1,3})(?:\n|$)`)
	codexScriptHeader  = lazyregexp.New(`^Script (completed|failed|running[^\n]*)\nWall time [^\n]*\nOutput:\n`)
	codexHeader        = lazyregexp.New(`^(?:(?:Chunk ID:|Wall time:|Original token count:|Total output lines:|Process running with) [^\n]*\n|(?:Exit code:|Process exited with code) (\d{1,3})\n)+Output:(?:\n|$)`)
	geminiTrailer      = lazyregexp.New(`^(?:Exit Code: (\d{1,3})|(?:Signal|Background PIDs|Process Group PGID): .*)$`)
	claudeEmptyResults = lazyregexp.New(`^\(\w+ completed with no output\)$`)
)

// exitStatus returns nil unless digits is a number.
func exitStatus(digits string) *int {
	if n, err := strconv.Atoi(digits); err == nil {
		return &n
	}
	return nil
}

// inside returns the text between an opening tag at its start and the closing tag at its end.
func inside(text, tag string) (string, bool) {
	body, opened := strings.CutPrefix(text, "<"+tag+">")
	body, closed := strings.CutSuffix(strings.TrimRight(body, "\n"), "</"+tag+">")
	if !opened || !closed {
		return text, false
	}
	return strings.Trim(body, "\n"), true
}

// withoutLastBlock returns text without the element that ends it, if that has this tag.
func withoutLastBlock(text, tag string) (rest, block string) {
	if i := strings.LastIndex(text, "<"+tag+">"); i >= 0 {
		if block, ok := inside(text[i:], tag); ok {
			return text[:i], block
		}
	}
	return text, ""
}

// readClaudeResult accepts any text, since Claude Code leaves most results bare.
func readClaudeResult(text string, failed bool) (r Result, ok bool) {
	// A command or a page can print such a block too, so a note of it stays.
	size := len(text)
	for block := "-"; block != ""; {
		text, block = withoutLastBlock(text, "system-reminder")
	}
	if size -= len(text); size > 0 {
		r.Output = fmt.Sprintf("\n[system-reminder, %d bytes]", size)
	}
	if text, _ = inside(text, "tool_use_error"); claudeEmptyResults().MatchString(strings.TrimSpace(text)) {
		return r, true
	}
	if m := claudeExit().FindStringSubmatch(text); m != nil && failed {
		text, r.Exit = text[len(m[0]):], exitStatus(m[1])
	}
	r.Output = strings.TrimRight(text, "\n") + r.Output
	return r, true
}

// readCodexScriptResult reads what a script printed. That is usually one JSON object for each
// tool that it called.
func readCodexScriptResult(text string, _ bool) (r Result, ok bool) {
	m := codexScriptHeader().FindStringSubmatch(text)
	if m == nil {
		return r, false
	}
	var output strings.Builder
	for line := range strings.Lines(text[len(m[0]):]) {
		var command struct {
			Output  *string
			Seconds *float64 `json:"wall_time_seconds"`
			Exit    *int     `json:"exit_code"`
		}
		switch {
		case strings.TrimSpace(line) == "{}":
		case strings.HasPrefix(line, "{") && json.Unmarshal([]byte(line), &command) == nil && command.Output != nil && command.Seconds != nil:
			output.WriteString(strings.TrimSuffix(*command.Output, "\n") + "\n")
			r.Exit = command.Exit
		default:
			output.WriteString(line)
		}
	}
	r.Output, r.Failed = output.String(), m[1] == "failed"
	return r, true
}

// readCodexResult reads the result of a tool that the model called directly.
func readCodexResult(text string, _ bool) (Result, bool) {
	if m := codexHeader().FindStringSubmatch(text); m != nil {
		return Result{Output: text[len(m[0]):], Exit: exitStatus(m[1])}, true
	}
	return Result{}, false
}

func readGeminiResult(text string, _ bool) (r Result, ok bool) {
	text, ok = inside(text, "untrusted_context")
	r.Output = text
	output, isShell := strings.CutPrefix(text, "Output: ")
	const trailerLines = 4
	for range trailerLines {
		i := strings.LastIndexByte(output, '\n')
		m := geminiTrailer().FindStringSubmatch(output[i+1:])
		if !isShell || i < 0 || m == nil {
			break
		}
		output = output[:i]
		if r.Output, ok = output, true; m[1] != "" {
			r.Exit = exitStatus(m[1])
			break // any line above is the command's own
		}
	}
	if r.Output == "(empty)" {
		r.Output = ""
	}
	return r, ok
}

// readOpencodeResult keeps the text of the notes that follow a command, which say why it was stopped.
func readOpencodeResult(text string, _ bool) (Result, bool) {
	output, notes := withoutLastBlock(text, "shell_metadata")
	if rest, empty := strings.CutPrefix(output, "(no output)"); empty && strings.TrimSpace(rest) == "" {
		return Result{Output: notes}, true
	}
	return Result{Output: output + notes}, notes != ""
}
