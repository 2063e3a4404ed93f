// Package scene forwards to findings and catalog, for the callers that have yet to switch.
package scene

import (
	"tattle/internal/analysis/findings"
	"tattle/internal/catalog"
)

// Program is [findings.Program].
type Program = findings.Program

// The functions that have moved.
var (
	Describe    = findings.DescribeProgram
	Lists       = catalog.Lists
	ProgramName = catalog.ProgramName
)
