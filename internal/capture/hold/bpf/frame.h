// SPDX-License-Identifier: (MIT OR GPL-2.0-only)

// The layout of signal frames, which is part of each architecture's stable ABI.

#pragma once

#include "registers.h"

// A frame holds the user addresses of the saved registers that a restart needs.
struct frame {
	u64 sp, ip, result;
	u32 word_size;
};

#if defined(__TARGET_ARCH_x86)

#define SYSCALL_INSTRUCTION_SIZE 2
#define RT_SIGRETURN 15
#define COMPAT_SIGRETURN 119
#define COMPAT_RT_SIGRETURN 173

#define restart_of(regs) ((struct restart){(regs)->ip, (regs)->orig_ax})

// find_frame reports whether a call is the return from a signal handler, and fills in f if so.
static __always_inline bool find_frame(struct frame *f, struct pt_regs *regs, u32 number, bool compat)
{
	if (!compat && number == RT_SIGRETURN) {
		u64 context = regs->sp + 40; // ucontext.uc_mcontext
		*f = (struct frame){.result = context + 104, .sp = context + 120, .ip = context + 128, .word_size = 8};
		return true;
	}
	if (compat && (number == COMPAT_SIGRETURN || number == COMPAT_RT_SIGRETURN)) {
		u64 context = regs->sp + (number == COMPAT_SIGRETURN ? 0 : 160); // past the arguments and siginfo
		*f = (struct frame){.sp = context + 28, .result = context + 44, .ip = context + 56, .word_size = 4};
		return true;
	}
	return false;
}

#elif defined(__TARGET_ARCH_arm64)

#define SYSCALL_INSTRUCTION_SIZE 4
#define RT_SIGRETURN 139

#define restart_of(regs) ((struct restart){(regs)->pc, (regs)->orig_x0})

// find_frame reports whether a call is the return from a signal handler, and fills in f if so.
// It does not know the frames of 32-bit programs.
static __always_inline bool find_frame(struct frame *f, struct pt_regs *regs, u32 number, bool compat)
{
	if (compat || number != RT_SIGRETURN)
		return false;
	u64 x0 = regs->sp + 128 + 176 + 8; // past siginfo, to uc_mcontext, past fault_address
	*f = (struct frame){.result = x0, .sp = x0 + 31 * 8, .ip = x0 + 32 * 8, .word_size = 8};
	return true;
}

#endif
