package catalog

import (
	"path"
	"slices"

	"tattle/internal/sys/lazyregexp"
)

// reportingFlag matches the options that change how a build or a test reports, and not whether it passes.
var reportingFlag = lazyregexp.New(`^(-[vq]+|-x|--(verbose|quiet|silent|failfast|exitfirst|bail|no-header|nocapture|(no-)?color)|--(tb|color|maxfail|(test-)?reporter)=.*|-count=\d+)$`)

// WithoutReportingFlags returns a build's or a test's command without options such as -v.
func WithoutReportingFlags(argv []string) []string {
	if len(argv) == 0 || WholeSuite(argv) == nil && !ProgramIs(ProgramName(argv[0]), "runners") {
		return argv
	}
	return slices.DeleteFunc(slices.Clone(argv), reportingFlag().MatchString)
}

// WholeSuite returns the start of argv that runs every test, if the other arguments can only
// choose among those: `pytest` for `pytest a_test.py`. For any other command it returns nil.
func WholeSuite(argv []string) []string {
	const maxWords = 4 // python3 -B -m pytest
	for i, word := range argv[:min(len(argv), maxWords)] {
		isLaunched := i == 0 || ProgramIs(ProgramName(argv[0]), "interpreters", "installers")
		if isLaunched && slices.Contains([]string{"pytest", "unittest", "jest", "vitest", "rspec"}, path.Base(word)) ||
			i == 1 && word == "test" && ProgramIs(ProgramName(argv[0]), "node-installers") {
			return argv[:i+1]
		}
	}
	return nil
}
