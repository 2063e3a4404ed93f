package keep

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/sys/asuser"
)

const (
	// remoteTimeout is how long a remote file system has for one step. Reading a content
	// gets a second more for each remoteRate bytes.
	remoteTimeout = 3 * time.Second
	remoteRate    = 8 << 20
	// hungFor is how long a file system is left alone after it has timed out.
	hungFor = time.Minute
)

var errHung = errors.New("its file system does not answer")

// A fileSystem makes all of the Keeper's accesses to the run's files. Each has only the
// user's rights, and none waits for long. The Keeper's lock protects it.
type fileSystem struct {
	user     *asuser.User
	uid, gid uint32
	restore  func() // set while the thread has the user's rights
	mounts   *mountTable
	ownFDs   int // /proc/self/fd
	// awaitChmods returns when none of the run's calls is changing a mode.
	awaitChmods func()
}

func newFileSystem(user *asuser.User, awaitChmods func()) (_ *fileSystem, err error) {
	fs := &fileSystem{user: user, uid: uint32(os.Geteuid()), gid: uint32(os.Getegid()), awaitChmods: awaitChmods}
	if user != nil {
		fs.uid, fs.gid = uint32(user.UID), uint32(user.GID)
	}
	if fs.ownFDs, err = unix.Open("/proc/self/fd", unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0); err != nil {
		return nil, os.NewSyscallError("open /proc/self/fd", err)
	}
	if fs.mounts, err = openMountTable(); err != nil {
		unix.Close(fs.ownFDs)
		return nil, err
	}
	return fs, nil
}

func (fs *fileSystem) close() {
	fs.mounts.info.Close()
	unix.Close(fs.ownFDs)
}

// becomeUser gives the thread the user's rights until becomeSelf. It panics if it cannot,
// which stops the Keeper.
func (fs *fileSystem) becomeUser() {
	if fs.user != nil && fs.restore == nil {
		fs.restore = mustSwitch(fs.user)
	}
}

func (fs *fileSystem) becomeSelf() {
	if fs.restore != nil {
		fs.restore()
		fs.restore = nil
	}
}

func mustSwitch(user *asuser.User) (restore func()) {
	restore, err := user.Switch()
	if err != nil {
		panic(err)
	}
	return restore
}

// access calls step for f, as the user. A step that reads size bytes of a remote file system
// and takes too long is abandoned, and f's descriptors with it. So step must change only its
// argument.
func (fs *fileSystem) access(f *file, size int64, step func(*file) error) error {
	if !f.mount.remote {
		fs.becomeUser()
		return step(f)
	}
	if time.Now().Before(f.mount.hungUntil) {
		return errHung
	}
	lent, done, abandoned := *f, make(chan error), make(chan struct{})
	go func() {
		err := fs.user.Do(func() (err error) {
			defer func() {
				if fault := recover(); fault != nil {
					err = fmt.Errorf("tattle failed: %v", fault)
				}
			}()
			return step(&lent)
		})
		select {
		case done <- err:
		case <-abandoned:
			lent.close()
		}
	}()
	select {
	case err := <-done:
		*f = lent
		return err
	case <-time.After(remoteTimeout + time.Duration(size/remoteRate)*time.Second):
		close(abandoned)
		f.pathFD, f.fd, f.mount.hungUntil = noFD, noFD, time.Now().Add(hungFor)
		return errHung
	}
}
