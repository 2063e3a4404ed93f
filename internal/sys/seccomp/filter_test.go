//go:build linux

package seccomp_test

import (
	"math"
	"testing"

	"golang.org/x/sys/unix"

	"tattle/internal/sys/seccomp"
	"tattle/internal/sys/seccomp/seccomptest"
)

func TestCompile(t *testing.T) {
	filter := seccomp.Compile([]seccomp.Rule{{Call: "ioctl", Code: seccomp.IfBetween(1, 5, 7, seccomp.Trace)}})
	native, compat := seccomp.IDs("ioctl")[0], seccomp.IDs("ioctl")[1]
	const missing = unix.SECCOMP_RET_ERRNO | int(unix.ENOSYS)
	for _, c := range []struct {
		name string
		id   seccomp.ID
		arg  uint32
		want int
	}{
		{"the rule's verdict", seccomp.ID{Arch: native.Arch, Number: unix.SYS_IOCTL}, 5, unix.SECCOMP_RET_TRACE},
		{"in a 32-bit program", compat, 7, unix.SECCOMP_RET_TRACE},
		{"no verdict", native, 8, unix.SECCOMP_RET_ALLOW},
		{"no rule", seccomp.ID{Arch: native.Arch, Number: compat.Number}, 5, unix.SECCOMP_RET_ALLOW},
		{"a call that a tracer skipped", seccomp.ID{Arch: native.Arch, Number: math.MaxUint32}, 5, unix.SECCOMP_RET_ALLOW},
		{"an x32 call", seccomp.ID{Arch: native.Arch, Number: 1<<30 | 514}, 5, missing},
		{"another architecture", seccomp.ID{Arch: unix.AUDIT_ARCH_MIPS, Number: native.Number}, 5, missing},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := seccomptest.Verdict(t, filter, c.id, 0, c.arg); got != c.want {
				t.Errorf("got verdict %#x, want %#x", got, c.want)
			}
		})
	}
}
