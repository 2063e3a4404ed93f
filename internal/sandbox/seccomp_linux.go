package sandbox

import (
	"bytes"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A seccompRule makes a system call fail if one of its arguments has a value.
type seccompRule struct {
	// numbers has the call's number in each of abis, or 0 if that lacks the call.
	numbers [len(abis)]uint32
	// arg is the argument's position, from 1. With 0 the call always fails.
	arg, value uint32
	errno      unix.Errno
}

// abis lists the ABIs that a process can use. The second is x32, whose numbers have x32Bit set.
var abis = [...]uint32{unix.AUDIT_ARCH_X86_64, unix.AUDIT_ARCH_X86_64, unix.AUDIT_ARCH_I386, unix.AUDIT_ARCH_AARCH64, unix.AUDIT_ARCH_ARM}

const x32Bit = 1 << 30

// terminalRules forbid TIOCSTI and TIOCLINUX. They put text into a terminal's input, which
// the user's shell would run once the command has ended.
func terminalRules() []seccompRule {
	ioctl := [...]uint32{16, x32Bit | 514, 54, 29, 54}
	return []seccompRule{{ioctl, 2, unix.TIOCSTI, unix.EPERM}, {ioctl, 2, unix.TIOCLINUX, unix.EPERM}}
}

// vsockRules forbid AF_VSOCK, which leads to a hypervisor or a guest from any network
// namespace. io_uring and i386's socketcall make sockets of a family that seccomp cannot
// see, so they are refused whole, but only if the kernel has vsock loaded.
func vsockRules(loaded bool) []seccompRule {
	const socketcallSocket = 1
	socket, socketcall, uringSetup := [...]uint32{41, x32Bit | 41, 359, 198, 281}, [...]uint32{0, 0, 102, 0, 0}, [...]uint32{425, x32Bit | 425, 425, 425, 425}
	rules := []seccompRule{{socket, 1, unix.AF_VSOCK, unix.EPERM}}
	if loaded {
		rules = append(rules, seccompRule{socketcall, 1, socketcallSocket, unix.ENOSYS}, seccompRule{numbers: uringSetup, errno: unix.ENOSYS})
	}
	return rules
}

// hasVsock reports whether the kernel has vsock loaded, or does not say.
func hasVsock() bool {
	devices, err := os.ReadFile("/proc/misc")
	return err != nil || bytes.Contains(devices, []byte(" vsock\n"))
}

// installFilter applies the rules to this thread and its descendants.
func installFilter(rules []seccompRule) error {
	const numberAt, archAt, argsAt = 0, 4, 16 // in a struct seccomp_data
	var code []unix.SockFilter
	for _, r := range rules {
		for i, number := range r.numbers {
			if number == 0 {
				continue
			}
			tests := [][2]uint32{{archAt, abis[i]}, {numberAt, number}}
			if r.arg > 0 {
				tests = append(tests, [2]uint32{argsAt + 8*(r.arg-1), r.value})
			}
			for n, test := range tests {
				toNextRule := uint8(2*(len(tests)-n) - 1)
				code = append(code,
					unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: test[0]},
					unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: test[1], Jf: toNextRule})
			}
			code = append(code, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(r.errno)})
		}
	}
	code = append(code, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW})
	program := unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return fmt.Errorf("install a seccomp filter: %w", errno)
	}
	return nil
}
