package asuser

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Do runs f with u's rights and no capabilities, on a thread that ends with f.
func (u *User) Do(f func() error) error {
	if u == nil {
		return f()
	}
	done := make(chan error)
	go func() {
		_, err := u.Switch()
		if err == nil {
			err = f()
		}
		done <- err
	}()
	return <-done
}

// Switch gives the calling goroutine u's rights and no capabilities, until it calls restore.
// It costs a few system calls, where Do costs a thread. Goroutines that the caller starts
// meanwhile have the process's rights.
//
// The kernel takes the main thread's credentials as the process's, so the program must keep
// that thread for itself with runtime.LockOSThread.
func (u *User) Switch() (restore func(), err error) {
	if u == nil {
		return func() {}, nil
	}
	runtime.LockOSThread()
	own, err := threadUser()
	sameGroups := own.GID == u.GID && slices.Equal(own.Groups, slices.Sorted(slices.Values(u.Groups)))
	restore = func() {
		// If this fails the thread stays locked, so no other goroutine gets its credentials.
		if setEffective(unix.SYS_SETRESUID, own.UID) == nil && (sameGroups || own.setGroups() == nil) {
			runtime.UnlockOSThread()
		}
	}
	if err == nil && !sameGroups {
		err = u.setGroups()
	}
	if err == nil {
		err = setEffective(unix.SYS_SETRESUID, u.UID)
	}
	if err == nil && u.UID != 0 && !setuidClearsCapabilities() {
		err = unix.EPERM
	}
	if err != nil {
		restore()
		return nil, fmt.Errorf("take on the rights of user %d: %w", u.UID, err)
	}
	return restore, nil
}

// TakeGroups gives a locked thread u's groups for good, which makes each Switch on it three
// times cheaper. The groups make no difference to root's rights.
func (u *User) TakeGroups() error {
	if u == nil {
		return nil
	}
	if err := u.setGroups(); err != nil {
		return fmt.Errorf("take on the groups of user %d: %w", u.UID, err)
	}
	return nil
}

// AsRoot runs f with root's rights, between a Switch to u and its restore. It does not run
// f for a nil User, whose process has no other rights.
func (u *User) AsRoot(f func()) {
	if u == nil || setEffective(unix.SYS_SETRESUID, 0) != nil {
		return
	}
	defer func() {
		if err := setEffective(unix.SYS_SETRESUID, u.UID); err != nil {
			panic(fmt.Errorf("give up root's rights: %w", err))
		}
	}()
	f()
}

// threadUser returns the calling thread's effective credentials. The kernel sorts the groups.
func threadUser() (User, error) {
	own := User{UID: unix.Geteuid(), GID: unix.Getegid()}
	groups, err := unix.Getgroups()
	for _, gid := range groups {
		own.Groups = append(own.Groups, uint32(gid))
	}
	return own, err
}

// setuidClearsCapabilities reports whether a thread that has just changed its effective uid
// has no effective capability. Securebits can prevent that, for the whole process.
var setuidClearsCapabilities = sync.OnceValue(func() bool {
	header, sets := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	return unix.Capget(&header, &sets[0]) == nil && sets[0].Effective|sets[1].Effective == 0
})

// setGroups and setEffective make raw calls, because package syscall would change every thread.
func (u *User) setGroups() error {
	if _, _, errno := unix.RawSyscall(unix.SYS_SETGROUPS, uintptr(len(u.Groups)), uintptr(unsafe.Pointer(unsafe.SliceData(u.Groups))), 0); errno != 0 {
		return errno
	}
	return setEffective(unix.SYS_SETRESGID, u.GID)
}

// setEffective leaves the real id alone, because the user could signal a thread whose real
// uid was the user's.
func setEffective(setres uintptr, id int) error {
	const same = ^uintptr(0)
	if _, _, errno := unix.RawSyscall(setres, same, uintptr(id), same); errno != 0 {
		return errno
	}
	return nil
}
