#include "textflag.h"

#define si_code   8
#define SI_KERNEL 0x80

// The kernel calls this as C would, with the siginfo in SI.
TEXT filter<>(SB), NOSPLIT|NOFRAME, $0
	CMPL si_code(SI), $SI_KERNEL
	JEQ  drop
	MOVQ ·runtimeHandler(SB), R11
	JMP  R11

drop:
	RET

GLOBL ·filterHandler(SB), RODATA, $8
DATA ·filterHandler(SB)/8, $filter<>(SB)
