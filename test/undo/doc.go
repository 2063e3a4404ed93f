// Package undo tests keeping and undoing through the built binary, in each mode in which a
// run can be recorded. Each test has a harness.Machine of its own.
package undo
