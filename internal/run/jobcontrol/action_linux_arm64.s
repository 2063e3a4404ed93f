#include "textflag.h"

#define si_code   8
#define SI_KERNEL 0x80

// The kernel calls this as C would, with the siginfo in R1.
TEXT filter<>(SB), NOSPLIT|NOFRAME, $0
	MOVW si_code(R1), R16
	CMPW $SI_KERNEL, R16
	BEQ  drop
	MOVD ·runtimeHandler(SB), R16
	JMP  (R16)

drop:
	RET

GLOBL ·filterHandler(SB), RODATA, $8
DATA ·filterHandler(SB)/8, $filter<>(SB)
