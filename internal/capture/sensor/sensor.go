// Package sensor holds what every sensor shares: the stated limits, and the
// translation of the kernel's numbers and structures into tattle's vocabulary.
// Package sensortest says, as a test suite, which events a sensor must give.
package sensor

import "strings"

// The stated limits. An event that reaches past one is marked Cut.
const (
	// MaxPath is the kernel's PATH_MAX, which counts the closing NUL.
	MaxPath = 4096
	// MaxArgv bounds the bytes of all of an exec's arguments, each with its NUL.
	MaxArgv = 128 << 10
)

// Argv splits arguments as the kernel lays them out, each closed by a NUL. The
// last one may have been cut short.
func Argv(block []byte) []string {
	if len(block) == 0 {
		return nil
	}
	return strings.Split(strings.TrimSuffix(string(block), "\x00"), "\x00")
}
