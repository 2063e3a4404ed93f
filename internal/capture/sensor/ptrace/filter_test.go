//go:build linux

package ptrace

import (
	"testing"

	"golang.org/x/sys/unix"

	"tattle/internal/sys/seccomp"
	"tattle/internal/sys/seccomp/seccomptest"
)

// TestOnlyCallsOfInterestStop runs the filter in an interpreter.
func TestOnlyCallsOfInterestStop(t *testing.T) {
	filter := compileFilter()
	for _, c := range []struct {
		name   string
		number uint32
		args   []uint32
		stops  bool
	}{
		{"read of a file", unix.SYS_READ, []uint32{3, 0, 4096}, false},
		{"read of a byte of input", unix.SYS_READ, []uint32{0, 0, 1}, false},
		{"read of a buffer of input", unix.SYS_READ, []uint32{0, 0, 4096}, true},
		{"read in the socket range", unix.SYS_READ, []uint32{firstSocketFD, 0, 1}, true},
		{"write of output", unix.SYS_WRITE, []uint32{1, 0, 4096}, false},
		{"write below the socket range", unix.SYS_WRITE, []uint32{firstSocketFD - 1}, false},
		{"write at the end of the socket range", unix.SYS_WRITE, []uint32{lastSocketFD}, true},
		{"write above the socket range", unix.SYS_WRITE, []uint32{lastSocketFD + 1}, false},
		{"close of a file", unix.SYS_CLOSE, []uint32{3}, false},
		{"open", unix.SYS_OPENAT, nil, true},
		{"open with O_PATH", unix.SYS_OPENAT, []uint32{0, 0, unix.O_PATH}, false},
		{"fcntl of flags", unix.SYS_FCNTL, []uint32{firstSocketFD, unix.F_SETFL}, false},
		{"fcntl of a lock", unix.SYS_FCNTL, []uint32{3, unix.F_SETLKW}, true},
		{"fork", unix.SYS_CLONE, []uint32{uint32(unix.SIGCHLD)}, false},
		{"futex", unix.SYS_FUTEX, nil, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			id := seccomp.ID{Arch: seccomp.IDs("read")[0].Arch, Number: c.number}
			want := map[bool]int{true: unix.SECCOMP_RET_TRACE, false: unix.SECCOMP_RET_ALLOW}[c.stops]
			if got := seccomptest.Verdict(t, filter, id, c.args...); got != want {
				t.Errorf("filter verdict: got %#x, want %#x", got, want)
			}
		})
	}
}
