//go:build full

package undo

import (
	"slices"
	"strconv"
	"testing"
)

func TestUndoAndRedoAreExactForManySeeds(t *testing.T) {
	inModes(t, allModes, func(t *testing.T, u *user) {
		const seeds = 60
		first := seeds * slices.IndexFunc(allModes, func(m mode) bool { return m.name == u.name })
		for seed := first; seed < first+seeds; seed++ {
			t.Run(strconv.Itoa(seed), func(t *testing.T) {
				u := *u
				u.Machine = u.In(t)
				u.checkRandomCase(uint64(seed), 1+seed%4, 50*(1+seed%5))
			})
		}
	})
}
