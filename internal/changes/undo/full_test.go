//go:build linux && full

package undo

import "testing"

func TestManyRandomRuns(t *testing.T) { checkRandomRuns(t, 300) }

func TestRedoKilledAtEveryStep(t *testing.T) { checkKills(t, 1) }
