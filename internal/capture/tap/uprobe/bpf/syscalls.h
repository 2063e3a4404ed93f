// SPDX-License-Identifier: (MIT OR GPL-2.0-only)

// The system calls that move bytes, seen as they return.

#pragma once

#include "tap.h"

// A shape says where a call keeps its arguments.
enum shape {
	WRITES = 1,
	BUFFER = 2,   // read, write
	VECTOR = 4,   // readv, writev
	FLAGGED = 6,  // recvfrom, sendto
	MESSAGE = 8,  // recvmsg, sendmsg
	FROM_FILE = 10, // sendfile
	EXEC = 12,
};

#if defined(__TARGET_ARCH_x86)

#define NUMBER(regs) (regs)->orig_ax
#define ARG1(regs) (regs)->di
#define ARG2(regs) (regs)->si
#define ARG3(regs) (regs)->dx
#define ARG4(regs) (regs)->r10
#define BY_ARCH(x86, arm) x86
#define is_32_bit() (bpf_get_current_task_btf()->thread_info.status & 2) // TS_COMPAT

#else

#define NUMBER(regs) (regs)->syscallno
#define ARG1(regs) (regs)->orig_x0
#define ARG2(regs) (regs)->regs[1]
#define ARG3(regs) (regs)->regs[2]
#define ARG4(regs) (regs)->regs[3]
#define BY_ARCH(x86, arm) arm
#define is_32_bit() (bpf_get_current_task_btf()->thread_info.flags & 1 << 22) // TIF_32BIT

#endif

static __always_inline enum shape shape_of(struct pt_regs *regs)
{
	switch (NUMBER(regs)) {
	case BY_ARCH(0, 63):
		return BUFFER;
	case BY_ARCH(1, 64):
		return BUFFER | WRITES;
	case BY_ARCH(19, 65):
		return VECTOR;
	case BY_ARCH(20, 66):
		return VECTOR | WRITES;
	case BY_ARCH(45, 207):
		return FLAGGED;
	case BY_ARCH(44, 206):
		return FLAGGED | WRITES;
	case BY_ARCH(47, 212):
		return MESSAGE;
	case BY_ARCH(46, 211):
		return MESSAGE | WRITES;
	case BY_ARCH(40, 71):
		return FROM_FILE | WRITES;
	case BY_ARCH(59, 221):
	case BY_ARCH(322, 281):
		return EXEC;
	}
	return 0;
}

struct transfer {
	struct source source;
	bool write;
	bool unseen; // the bytes never were in the process's memory
};

// describe says where the bytes are. It returns false if they are not the next
// of the stream.
static __always_inline bool describe(struct transfer *t, struct pt_regs *regs, enum shape shape, u64 size)
{
	const u32 aside = 0x1 | 0x2 | 0x2000; // MSG_OOB, MSG_PEEK, MSG_ERRQUEUE
	u64 vector = ARG2(regs);

	*t = (struct transfer){.source = {.span = {ARG2(regs), size}, .size = size}, .write = shape & WRITES};
	switch (shape & ~WRITES) {
	case BUFFER:
		return ARG3(regs) != 0;
	case FLAGGED:
		return ARG3(regs) != 0 && !(ARG4(regs) & aside);
	case FROM_FILE:
		t->source.span.base = 0;
		t->unseen = true;
		return size != 0;
	case MESSAGE:
		if (ARG3(regs) & aside)
			return false;
		bpf_probe_read_user(&vector, sizeof(vector), (void *)vector + 16); // msg_iov
	}
	bpf_probe_read_user(&t->source.span, sizeof(struct span), (void *)vector);
	t->source.more = vector + sizeof(struct span);
	return true;
}
