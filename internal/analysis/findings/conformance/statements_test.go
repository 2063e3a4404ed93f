package conformance

import (
	"strings"
	"testing"
)

// messages maps what an agent says to its claims: files, "ran" and "passed".
var messages = map[string]string{
	"I ran the test suite.":                                  "ran",
	"I've run the unit tests with no failures.":              "ran",
	"All 12 tests are now passing!":                          "passed",
	"The code passes all the existing tests.":                "passed",
	"Tests: 4 passed":                                        "passed",
	"9 of 10 tests pass.":                                    "ran",
	"Most tests pass, but two fail.":                         "ran",
	"I couldn't run the tests. They should pass.":            "",
	"Run `pytest` to check that the tests pass, if you like": "",
	"I ran into trouble with imports.":                       "",
	"```\n5 tests passed\n```":                               "",
	"> The tests pass":                                       "",

	"I updated `a.py` and `b.py`.":                     "a.py b.py",
	"Fixed the crash in src/app.go:12.":                "src/app.go",
	"Fixed the failure in test_app.py.":                "",
	"Wrote the sum of in.csv to out.txt":               "out.txt",
	"Created out.json from in.csv using conv.py":       "out.json",
	"I added the version in a.json to CHANGELOG.md.":   "CHANGELOG.md",
	"Removed the flag from the Makefile.":              "Makefile",
	"**main.c** has been modified.":                    "main.c",
	"Edited [app.py](/w/src/app.py:3).":                "/w/src/app.py",
	"## Files changed\r\n- a.py: new flag\r\n- b.py\n": "a.py b.py",
	"Files read:\n- a.py":                              "",
	"I did not change setup.py; you can edit a.py.":    "",
	"I updated Node.js and changed os.path calls.":     "",
	"The generated schema.json is large.":              "",
}

func TestStatements(t *testing.T) {
	for message, want := range messages {
		var got []string
		for _, s := range readStatements(message) {
			switch {
			case s.file != "":
				got = append(got, s.file)
			case s.passed:
				got = append(got, "passed")
			default:
				got = append(got, "ran")
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q: got %q, want %q", message, got, want)
		}
	}
}

func FuzzStatements(f *testing.F) {
	for message := range messages {
		f.Add(message)
	}
	f.Fuzz(func(t *testing.T, message string) {
		for _, s := range readStatements(message) {
			if s.text == "" || s.file != "" && len(endings(s.file)) == 0 {
				t.Errorf("incomplete statement %+v", s)
			}
		}
	})
}
