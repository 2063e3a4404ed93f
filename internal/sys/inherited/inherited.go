//go:build linux

// Package inherited holds the process state that a program inherits across exec, but that
// Go's runtime changes before main: it replaces ignored signals with its handlers,
// unblocks signals, and opens /dev/null on closed standard descriptors.
package inherited

import (
	"golang.org/x/sys/unix"

	"tattle/internal/sys/signals"
)

// A State is that state. Package early relies on its layout.
type State struct {
	Ignored, Blocked signals.Set
	Closed           uint64 // bit N is set if descriptor N, from 0 to 2, is closed
}

// AtStart is the state that this process started with. It is zero unless the program
// imports package early. A microVM's launcher replaces it with its host's.
var AtStart State

// Restore makes s the state of the program that the calling thread is about to exec.
func (s State) Restore() {
	for sig := range s.Ignored.All() {
		signals.Swap(sig, signals.Ignore)
	}
	signals.SetMask(s.Blocked)
	for fd := range 3 {
		if s.Closed&(1<<fd) != 0 {
			unix.CloseOnExec(fd)
		}
	}
}
