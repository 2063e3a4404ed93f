// SPDX-License-Identifier: (MIT OR GPL-2.0-only)

// The decoding of the system calls that move bytes, at the time when they return.

#pragma once

#include "tap.h"

// An arg_layout says where a system call's arguments describe its data. WRITES is a flag
// that is added to the others.
enum arg_layout {
	WRITES = 1,
	BUFFER = 2,     // read, write
	VECTOR = 4,     // readv, writev
	FLAGGED = 6,    // recvfrom, sendto
	MESSAGE = 8,    // recvmsg, sendmsg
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

// layout_of returns the layout of the current system call, or 0 if the tap ignores that
// call.
static __always_inline enum arg_layout layout_of(struct pt_regs *regs)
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

// A transfer is the data that one system call read or wrote.
struct transfer {
	struct user_data data;
	bool write;
	bool zero_copy; // the bytes were never in the process's memory
};

// decode_transfer fills in t from a system call's arguments. It returns false if the call
// did not move the stream's next bytes, as with MSG_PEEK.
static __always_inline bool decode_transfer(struct transfer *t, struct pt_regs *regs, enum arg_layout layout, u64 size)
{
	const u32 out_of_stream = 0x1 | 0x2 | 0x2000; // MSG_OOB, MSG_PEEK, MSG_ERRQUEUE
	u64 vector = ARG2(regs);

	*t = (struct transfer){.data = {.span = {ARG2(regs), size}, .size = size}, .write = layout & WRITES};
	switch (layout & ~WRITES) {
	case BUFFER:
		return ARG3(regs) != 0;
	case FLAGGED:
		return ARG3(regs) != 0 && !(ARG4(regs) & out_of_stream);
	case FROM_FILE:
		t->data.span.base = 0;
		t->zero_copy = true;
		return size != 0;
	case MESSAGE:
		if (ARG3(regs) & out_of_stream)
			return false;
		bpf_probe_read_user(&vector, sizeof(vector), (void *)vector + 16); // msg_iov
	}
	bpf_probe_read_user(&t->data.span, sizeof(struct span), (void *)vector);
	t->data.next_span = vector + sizeof(struct span);
	return true;
}
