//go:build full

package undo

import (
	"slices"
	"testing"
)

func TestUndoAndRedoAreExactForManySeeds(t *testing.T) {
	inModes(t, allModes, func(_ *testing.T, u *user) {
		const seeds = 60
		first := seeds * slices.IndexFunc(allModes, func(m mode) bool { return m.name == u.name })
		for i := range seeds {
			u.checkRandomCase(uint64(first+i), 1+i%4, 50*(1+i%5))
		}
	})
}
