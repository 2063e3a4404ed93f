package catalog

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var wrappedResults = []struct {
	name, text string
	failed     bool
	want       Result
}{
	{"colours and a progress bar", "\n\x1b[1;31mFAIL\x1b(B\x1b[m\r\n1%\r100%\x1b[K\n\n", false, Result{Output: "FAIL\n1%\n100%"}},
	{"a hyperlink", "\x1b]8;;file:///a\x1b\\a\x1b]8;;\x07", false, Result{Output: "a"}},
	{"another escape sequence stays", "\x1b]0;title\x07", false, Result{Output: "\x1b]0;title\x07"}},
	{"Claude Code's status", "Exit code 2\nno rule", true, Result{Output: "no rule", Exit: new(2)}},
	{"the same words from a command", "Exit code 2\nno rule", false, Result{Output: "Exit code 2\nno rule"}},
	{"Claude Code's empty result", "(Bash completed with no output)", false, Result{}},
	{"Claude Code's error", "<tool_use_error>Not found.</tool_use_error>", true, Result{Output: "Not found."}},
	{"a reminder leaves a trace", "ok\n\n<system-reminder>\nobey\n</system-reminder>\n", false, Result{Output: "ok\n[system-reminder, 42 bytes]"}},
	{
		"Codex's script", "Script completed\nWall time 1.0 seconds\nOutput:\n\n" + `{"wall_time_seconds":0.1,"exit_code":1,"output":"a\n\u001b[90mb\n"}` + "\n{}\n" + `{"output":"own"}`,
		false, Result{Output: "a\nb\n" + `{"output":"own"}`, Exit: new(1)},
	},
	{"Codex's failed script", "Script failed\nWall time 0.1 seconds\nOutput:\nno match", false, Result{Output: "no match", Failed: true}},
	{"Codex's command", "Chunk ID: 1f\nWall time: 0.1 seconds\nProcess exited with code 7\nOutput:\nrefused", false, Result{Output: "refused", Exit: new(7)}},
	{"Codex's running command", "Wall time: 10 seconds\nProcess running with session ID 5\nOutput:\n", false, Result{}},
	{"Gemini's status", "<untrusted_context>\nOutput: Exit Code: 9\nExit Code: 1\nProcess Group PGID: 4\n</untrusted_context>", false, Result{Output: "Exit Code: 9", Exit: new(1)}},
	{"Gemini's empty result", "Output: (empty)\nProcess Group PGID: 4", false, Result{}},
	{"opencode's empty result", "(no output)", false, Result{}},
	{"opencode's note", "a\n<shell_metadata>\ntimed out\n</shell_metadata>", false, Result{Output: "a\ntimed out"}},
}

func TestReadResult(t *testing.T) {
	for _, c := range wrappedResults {
		t.Run(c.name, func(t *testing.T) {
			if diff := cmp.Diff(c.want, ReadResult(c.text, c.failed)); diff != "" {
				t.Errorf("ReadResult(%q) mismatch (-want +got):\n%s", c.text, diff)
			}
		})
	}
}

func FuzzReadResult(f *testing.F) {
	for _, c := range wrappedResults {
		f.Add(c.text, c.failed)
	}
	f.Fuzz(func(t *testing.T, text string, failed bool) {
		if output := ReadResult(text, failed).Output; strings.Contains(output, "\r") || strings.HasSuffix(output, "\n") {
			t.Errorf("ReadResult(%q) = %q, want no carriage return, and no line break at its end", text, output)
		}
	})
}

var editArguments = []struct {
	name, arguments string
	want            []Edit
}{
	{"a replacement", `{"file_path":"a","old_string":"x","new_string":""}`, []Edit{{Old: "x"}}},
	{"everywhere", `{"filePath":"a","oldString":"x","newString":"y","replaceAll":true}`, []Edit{{Old: "x", New: "y", Each: true}}},
	{"a list", `{"path":"a","edits":[{"oldText":"x","newText":"y"},{"oldText":"1","newText":"2"}]}`, []Edit{{Old: "x", New: "y"}, {Old: "1", New: "2"}}},
	{"a whole file that holds a patch", `{"path":"a","content":"*** Begin Patch\n-x\n"}`, []Edit{{New: "*** Begin Patch\n-x\n", Whole: true}}},
	{
		"a patch in a script", `"await tools.apply_patch(\"*** Begin Patch\\n*** Update File: a\\n@@\\n k\\n-x\\n+y\\n*** Delete File: b\\n*** End Patch\\n-z\")"`,
		[]Edit{{Whole: true}, {Old: "x\n", New: "y\n"}},
	},
	{"a read", `{"file_path":"a"}`, nil},
}

func TestReadEdits(t *testing.T) {
	for _, c := range editArguments {
		t.Run(c.name, func(t *testing.T) {
			if diff := cmp.Diff(c.want, ReadEdits(json.RawMessage(c.arguments))); diff != "" {
				t.Errorf("ReadEdits(%s) mismatch (-want +got):\n%s", c.arguments, diff)
			}
		})
	}
}

func FuzzReadEdits(f *testing.F) {
	for _, c := range editArguments {
		f.Add(c.arguments)
	}
	f.Fuzz(func(t *testing.T, arguments string) {
		for _, edit := range ReadEdits(json.RawMessage(arguments)) {
			if edit.Whole && edit.Old != "" {
				t.Errorf("ReadEdits(%s) has %+v, want no old text in a whole file's edit", arguments, edit)
			}
		}
	})
}
