package seccomp

import "golang.org/x/sys/unix"

var architectures = [2]architecture{{unix.AUDIT_ARCH_X86_64, amd64}, {unix.AUDIT_ARCH_I386, i386}}
