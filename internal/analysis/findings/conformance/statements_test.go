package conformance

import (
	"strings"
	"testing"
)

// Each test's want lists the message's claims: a file's name, "ran" or "passed".
var statementTests = []struct{ name, message, want string }{
	{"ran", "I ran the test suite.", "ran"},
	{"ran without failures", "I've run the unit tests with no failures.", "ran"},
	{"all pass", "All 12 tests are now passing!", "passed"},
	{"passes the tests", "The code passes all the existing tests.", "passed"},
	{"count of passes", "Tests: 4 passed", "passed"},
	{"only some pass", "9 of 10 tests pass.", "ran"},
	{"some fail", "Most tests pass, but two fail.", "ran"},
	{"denial", "I couldn't run the tests. They should pass.", ""},
	{"advice", "Run `pytest` to check that the tests pass, if you like", ""},
	{"ran into trouble", "I ran into trouble with imports.", ""},
	{"code block", "```\n5 tests passed\n```", ""},
	{"quotation", "> The tests pass", ""},

	{"two files", "I updated `a.py` and `b.py`.", "a.py b.py"},
	{"file with a line number", "Fixed the crash in src/app.go:12.", "src/app.go"},
	{"fixed in a test", "Fixed the failure in test_app.py.", ""},
	{"destination", "Wrote the sum of in.csv to out.txt", "out.txt"},
	{"sources are not changed", "Created out.json from in.csv using conv.py", "out.json"},
	{"source before the destination", "I added the version in a.json to CHANGELOG.md.", "CHANGELOG.md"},
	{"file without an extension", "Removed the flag from the Makefile.", "Makefile"},
	{"passive", "**main.c** has been modified.", "main.c"},
	{"link", "Edited [app.py](/w/src/app.py:3).", "/w/src/app.py"},
	{"list of changed files", "## Files changed\r\n- a.py: new flag\r\n- b.py\n", "a.py b.py"},
	{"list of read files", "Files read:\n- a.py", ""},
	{"denied change", "I did not change setup.py; you can edit a.py.", ""},
	{"product and module names", "I updated Node.js and changed os.path calls.", ""},
	{"participle as adjective", "The generated schema.json is large.", ""},
}

func TestReadStatements(t *testing.T) {
	for _, tt := range statementTests {
		t.Run(tt.name, func(t *testing.T) {
			var claims []string
			for _, s := range readStatements(tt.message) {
				switch {
				case s.file != "":
					claims = append(claims, s.file)
				case s.passed:
					claims = append(claims, "passed")
				default:
					claims = append(claims, "ran")
				}
			}
			if got := strings.Join(claims, " "); got != tt.want {
				t.Errorf("readStatements(%q): got %q, want %q", tt.message, got, tt.want)
			}
		})
	}
}

func FuzzStatements(f *testing.F) {
	for _, tt := range statementTests {
		f.Add(tt.message)
	}
	f.Fuzz(func(t *testing.T, message string) {
		for _, s := range readStatements(message) {
			if s.text == "" || s.file != "" && len(pathSuffixes(s.file)) == 0 {
				t.Errorf("readStatements(%q): got %+v, want a text, and a usable file name if any", message, s)
			}
		}
	})
}
