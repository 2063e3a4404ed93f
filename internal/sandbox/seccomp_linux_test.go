package sandbox

import (
	"errors"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

func TestSeccompRules(t *testing.T) {
	// A socket is only created, and never connected.
	socket := func(family int) func() error {
		return func() error {
			fd, err := unix.Socket(family, unix.SOCK_STREAM, 0)
			if err == nil {
				unix.Close(fd)
			}
			return err
		}
	}
	ioctl := func(request uint) func() error { return func() error { return unix.IoctlSetInt(-1, request, 0) } }
	uring := func() error {
		_, _, errno := unix.Syscall(unix.SYS_IO_URING_SETUP, 0, 0, 0)
		return errno
	}
	for _, c := range []struct {
		name string
		call func() error
		want error
	}{
		{"vsock", socket(unix.AF_VSOCK), unix.EPERM},
		{"another family", socket(unix.AF_INET), nil},
		{"io_uring", uring, unix.ENOSYS},
		{"TIOCSTI", ioctl(unix.TIOCSTI), unix.EPERM},
		{"TIOCLINUX", ioctl(unix.TIOCLINUX), unix.EPERM},
		{"another ioctl", ioctl(unix.TIOCGWINSZ), unix.EBADF},
	} {
		t.Run(c.name, func(t *testing.T) {
			runtime.LockOSThread() // for good, so that the filter ends with the subtest
			if err := errors.Join(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), installFilter(append(terminalRules(), vsockRules(true)...))); err != nil {
				t.Fatal(err)
			}
			if err := c.call(); !errors.Is(err, c.want) {
				t.Errorf("got %v, want %v", err, c.want)
			}
		})
	}
}
