package seccomp

import "golang.org/x/sys/unix"

var architectures = [2]architecture{{unix.AUDIT_ARCH_AARCH64, arm64}, {unix.AUDIT_ARCH_ARM, arm}}
