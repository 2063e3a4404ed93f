// Package asuser lets a root process access files with another user's rights.
package asuser

// A User is the credentials with which files are accessed. A nil User stands for the
// process's own.
type User struct {
	UID, GID int
	Groups   []uint32
}
