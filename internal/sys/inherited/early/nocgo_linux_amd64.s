//go:build !cgo

#include "textflag.h"

#define SYS_rt_sigaction   13
#define SYS_rt_sigprocmask 14
#define SYS_fcntl          72
#define SYS_arch_prctl     158
#define SIG_IGN            1
#define F_GETFD            1
#define ARCH_SET_FS        0x1002

GLOBL action<>(SB), NOPTR, $32
GLOBL tls<>(SB), NOPTR, $64

// The runtime's entry point calls this as C would. Each loop counts down, and shifts one
// bit into R9.
TEXT capture<>(SB), NOSPLIT|NOFRAME, $0
	MOVQ $64, DI
	XORL SI, SI
	LEAQ action<>(SB), DX
	MOVQ $8, R10
	XORL R9, R9

signal:
	MOVQ $SYS_rt_sigaction, AX
	SYSCALL
	SHLQ $1, R9
	CMPQ (DX), $SIG_IGN
	JNE  2(PC)
	ORQ  $1, R9
	DECQ DI
	JNE  signal
	MOVQ R9, ·captured+0(SB)

	LEAQ ·captured+8(SB), DX
	MOVQ $SYS_rt_sigprocmask, AX
	SYSCALL

	MOVQ $2, DI
	MOVQ $F_GETFD, SI
	XORL R9, R9

descriptor:
	MOVQ $SYS_fcntl, AX
	SYSCALL
	SHLQ $1, AX, R9 // the result's sign
	DECQ DI
	JGE  descriptor
	MOVQ R9, ·captured+16(SB)

	// When the hook is set, the runtime expects the main thread to have thread-local
	// storage already. It uses the word below FS.
	MOVQ $ARCH_SET_FS, DI
	LEAQ tls<>+8(SB), SI
	MOVQ $SYS_arch_prctl, AX
	SYSCALL
	RET

GLOBL _cgo_init(SB), NOPTR, $8
DATA _cgo_init(SB)/8, $capture<>(SB)
