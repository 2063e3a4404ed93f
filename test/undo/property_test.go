//go:build kernel

package undo

import (
	"slices"
	"testing"
)

func TestUndoAndRedoOfRandomOperationsAreExact(t *testing.T) {
	inModes(t, allModes, func(_ *testing.T, u *user) {
		u.checkRandomCase(uint64(slices.IndexFunc(allModes, func(m mode) bool { return m.name == u.name })), 3, 80)
		u.changes() // checks that the mode got its sensor
	})
}
