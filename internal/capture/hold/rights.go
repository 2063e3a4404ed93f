//go:build linux

package hold

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"

	"tattle/internal/changes/keep"
)

// rights switches one locked thread between root and the run's user. Root reads a held thread's
// memory and descriptors, even those of a setuid program, as the sensor does. Paths are looked up
// as the user, or a link's target would be revealed from a directory that the user cannot read.
//
// The calls are raw, because package syscall would change every thread. Only effective ids
// change, because the user could signal a thread whose real uid was the user's.
type rights struct {
	user *keep.User // nil if the run's user is the recorder's
}

const unchangedID = ^uintptr(0)

// takeGroups gives the thread the user's groups for good. They make no difference to root.
func (r rights) takeGroups() error {
	if r.user == nil {
		return nil
	}
	_, _, errno := unix.RawSyscall(unix.SYS_SETGROUPS, uintptr(len(r.user.Groups)), uintptr(unsafe.Pointer(unsafe.SliceData(r.user.Groups))), 0)
	if errno == 0 {
		_, _, errno = unix.RawSyscall(unix.SYS_SETRESGID, unchangedID, uintptr(r.user.GID), unchangedID)
	}
	if errno != 0 {
		return fmt.Errorf("take on the groups of user %d: %w", r.user.UID, errno)
	}
	return nil
}

// asUser runs f with the user's rights, or not at all.
func (r rights) asUser(f func()) {
	if r.user == nil {
		f()
	} else if setEffectiveUID(r.user.UID) {
		defer setEffectiveUID(0)
		f()
	}
}

// asRoot runs f with root's rights, from within asUser.
func (r rights) asRoot(f func()) {
	if r.user != nil && setEffectiveUID(0) {
		f()
		if !setEffectiveUID(r.user.UID) {
			panic("hold: cannot give up root's rights")
		}
	}
}

func setEffectiveUID(uid int) bool {
	_, _, errno := unix.RawSyscall(unix.SYS_SETRESUID, unchangedID, uintptr(uid), unchangedID)
	return errno == 0
}
