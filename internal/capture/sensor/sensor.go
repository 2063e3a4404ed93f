// Package sensor holds what all sensors share: the documented limits, and the
// translation of the kernel's numbers and structures into event fields. Package
// sensortest is the test suite that defines which events a sensor must produce.
package sensor

import "strings"

// The documented limits. An event that exceeds one is marked Cut.
const (
	// MaxPath is the kernel's PATH_MAX, which includes the terminating NUL.
	MaxPath = 4096
	// MaxArgv bounds the bytes of all of an exec's arguments, each with its NUL.
	MaxArgv = 128 << 10
)

// MaxSymlinks is the kernel's MAXSYMLINKS: how many symbolic links it follows in one path.
const MaxSymlinks = 40

// FollowsNoLink reports whether a lookup from a directory is sure to follow no symbolic link.
// It is so for each call of rm -r, which names an entry of a directory that it has open.
func FollowsNoLink(name string, follow bool) bool { return !follow && !strings.Contains(name, "/") }

// Argv splits a block of NUL-terminated arguments, as the kernel lays them out.
// The last one may be truncated.
func Argv(block []byte) []string {
	if len(block) == 0 {
		return nil
	}
	return strings.Split(strings.TrimSuffix(string(block), "\x00"), "\x00")
}
