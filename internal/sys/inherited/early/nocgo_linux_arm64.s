//go:build !cgo

#include "textflag.h"

#define SYS_fcntl          25
#define SYS_rt_sigaction   134
#define SYS_rt_sigprocmask 135
#define SIG_IGN            1
#define F_GETFD            1

GLOBL action<>(SB), NOPTR, $32

// The runtime's entry point calls this as C would. Each loop counts R9 down, and shifts
// one bit into R10.
TEXT capture<>(SB), NOSPLIT|NOFRAME, $0
	MOVD $·captured(SB), R11
	MOVD $64, R9
	MOVD ZR, R1
	MOVD $action<>(SB), R2
	MOVD $8, R3
	MOVD ZR, R10

signal:
	MOVD R9, R0
	MOVD $SYS_rt_sigaction, R8
	SVC
	MOVD (R2), R0
	CMP  $SIG_IGN, R0
	CSET EQ, R0
	ORR  R10<<1, R0, R10
	SUBS $1, R9
	BNE  signal
	MOVD R10, 0(R11)

	MOVD ZR, R0
	ADD  $8, R11, R2
	MOVD $SYS_rt_sigprocmask, R8
	SVC

	MOVD $2, R9
	MOVD $F_GETFD, R1
	MOVD ZR, R10

descriptor:
	MOVD R9, R0
	MOVD $SYS_fcntl, R8
	SVC
	LSR  $63, R0 // the result's sign
	ORR  R10<<1, R0, R10
	SUBS $1, R9
	BGE  descriptor
	MOVD R10, 16(R11)
	RET

GLOBL _cgo_init(SB), NOPTR, $8
DATA _cgo_init(SB)/8, $capture<>(SB)
