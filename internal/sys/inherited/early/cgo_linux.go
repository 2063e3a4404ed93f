//go:build cgo

package early

/*
#include <fcntl.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

uint64_t early_ignored, early_blocked, early_closed;

// These are raw system calls because the C library hides the signals that it reserves.
__attribute__((constructor)) static void capture(void) {
	for (int sig = 1; sig <= 64; sig++) {
		uint64_t action[4] = {0};
		syscall(SYS_rt_sigaction, sig, 0, action, 8);
		early_ignored |= (uint64_t)(action[0] == 1) << (sig - 1);
	}
	syscall(SYS_rt_sigprocmask, 0, 0, &early_blocked, 8);
	for (int fd = 0; fd < 3; fd++)
		early_closed |= (fcntl(fd, F_GETFD) < 0) << fd;
}
*/
import "C"

import (
	"tattle/internal/sys/inherited"
	"tattle/internal/sys/signals"
)

func init() {
	inherited.AtStart = inherited.State{Ignored: signals.Set(C.early_ignored), Blocked: signals.Set(C.early_blocked), Closed: uint64(C.early_closed)}
}
