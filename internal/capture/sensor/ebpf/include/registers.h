// SPDX-License-Identifier: (MIT OR GPL-2.0-only)

// Where each architecture keeps a system call's ABI, number and arguments.

#pragma once

#include "kernel.h"

#if defined(__TARGET_ARCH_x86)

#define TS_COMPAT 2
#define X32_SYSCALL_BIT 0x40000000
#define COMPAT_SOCKETCALL 102

static __always_inline bool is_compat(struct task_struct *task)
{
	return task->thread_info.status & TS_COMPAT;
}

static __always_inline u32 call_number(struct pt_regs *regs)
{
	return regs->orig_ax;
}

static __always_inline void read_args(u64 *args, struct pt_regs *regs, bool compat)
{
	if (compat) {
		args[1] = regs->bx, args[2] = regs->cx, args[3] = regs->dx;
		args[4] = regs->si, args[5] = regs->di, args[6] = regs->bp;
	} else {
		args[1] = regs->di, args[2] = regs->si, args[3] = regs->dx;
		args[4] = regs->r10, args[5] = regs->r8, args[6] = regs->r9;
	}
}

#elif defined(__TARGET_ARCH_arm64)

#define TIF_32BIT 22

static __always_inline bool is_compat(struct task_struct *task)
{
	return task->thread_info.flags & (1 << TIF_32BIT);
}

static __always_inline u32 call_number(struct pt_regs *regs)
{
	return regs->syscallno;
}

static __always_inline void read_args(u64 *args, struct pt_regs *regs, bool compat)
{
	args[1] = regs->orig_x0, args[2] = regs->regs[1], args[3] = regs->regs[2];
	args[4] = regs->regs[3], args[5] = regs->regs[4], args[6] = regs->regs[5];
}

#endif
