// SPDX-License-Identifier: (MIT OR GPL-2.0-only)

// io_uring. The members of a submission entry stand in for a system call's
// arguments, so the same recipes serve. Names are captured at submission,
// after which the caller may reuse their memory; sockets at completion.

#pragma once

#include "call.h"

#define IORING_SETUP_SQE128 (1 << 10)
#define IOSQE_BUFFER_SELECT (1 << 5)
#define IOSQE_CQE_SKIP_SUCCESS (1 << 6)
#define IORING_ACCEPT_MULTISHOT (1 << 0)
#define IORING_RECV_MULTISHOT (1 << 1)

// The kernel's struct io_uring_sqe, whose layout is fixed.
struct submission {
	u8 opcode, flags;
	u16 ioprio;
	s32 fd;
	u64 addr2, addr;
	u32 len, op_flags;
	u64 user_data;
	u16 buf_index, personality;
	u32 file_index; // or, in its low half, the size of an address
};

// The submissions of requests under way that are read again at completion.
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 2048);
	__type(key, u64);
	__type(value, struct submission);
} requests SEC(".maps");

// find_submission copies the entry that the kernel has just made a request from.
static __always_inline bool find_submission(struct io_kiocb *request, struct submission *entry)
{
	struct io_ring_ctx *ring = BPF_CORE_READ(request, ctx);
	u32 index = (BPF_CORE_READ(ring, cached_sq_head) - 1) & (BPF_CORE_READ(ring, sq_entries) - 1);
	u32 *indices = BPF_CORE_READ(ring, sq_array);

	if (indices)
		bpf_probe_read_kernel(&index, sizeof(index), indices + index);
	u64 size = BPF_CORE_READ(ring, flags) & IORING_SETUP_SQE128 ? 128 : 64;
	bpf_probe_read_kernel(entry, sizeof(*entry), (void *)BPF_CORE_READ(ring, sq_sqes) + index * size);
	return entry->opcode == BPF_CORE_READ(request, opcode) && entry->user_data == BPF_CORE_READ(request, cqe.user_data);
}

static __always_inline void use_submission(struct draft *d, struct submission *entry)
{
	d->compat = false;
	d->args[1] = entry->fd, d->args[2] = entry->addr, d->args[3] = entry->addr2;
	d->args[4] = entry->len, d->args[5] = entry->op_flags, d->args[6] = (u16)entry->file_index;
}

// Kernels before 6.4 call this tracepoint io_uring_submit_sqe.
SEC("tp_btf/io_uring_submit_req")
int BPF_PROG(on_submit, struct io_kiocb *request)
{
	u32 call = ABI_URING + request->opcode, pid;
	const volatile struct recipe *recipe = recipe_of(call);

	if (!recipe || !(pid = run_pid()))
		return 0;
	struct submission entry = {};
	if (!find_submission(request, &entry)) {
		emit_unseen(pid, UNSEEN_REQUEST);
		return 0;
	}
	u64 id = (u64)request;
	bool silent = entry.flags & IOSQE_CQE_SKIP_SUCCESS;

	switch (recipe->action) {
	case ACTION_ACCEPT:
		if (silent || entry.ioprio & IORING_ACCEPT_MULTISHOT || entry.file_index) {
			emit_unseen(pid, UNSEEN_REQUEST);
			bpf_map_delete_elem(&requests, &id);
			return 0;
		}
		break;
	case ACTION_CONNECT:
	case ACTION_LISTEN:
		if (silent)
			emit_unseen(pid, UNSEEN_REQUEST);
		break;
	case ACTION_RECEIVE:
	case ACTION_SEND:
		// Only the operations made for sockets have flags, and keep more in ioprio.
		if (recipe->values[0] ? silent || entry.ioprio & IORING_RECV_MULTISHOT : silent && socket_of(file_of(entry.fd)))
			emit_unseen(pid, UNSEEN_BYTES);
		if (entry.flags & IOSQE_BUFFER_SELECT)
			entry.addr = 0;
		break;
	}
	bpf_map_update_elem(&requests, &id, &entry, BPF_ANY);
	if (recipe->action >= ACTION_CONNECT)
		return 0;

	struct draft *d = draft_of(SLOT_SUBMIT, pid);
	if (!d)
		return 0;
	use_recipe(d, recipe, call);
	use_submission(d, &entry);
	d->result = 0;
	d->header.stage = silent ? STAGE_SILENT : STAGE_SUBMITTED;
	d->header.extra = id;
	capture_call(d);
	return 0;
}

SEC("tp_btf/io_uring_complete")
int BPF_PROG(on_complete, void *ring, void *completed)
{
	u64 id;
	u32 pid = run_pid();

	if (!pid)
		return 0;
	// Read this way, the argument is a number that may be relocated against.
	bpf_probe_read_kernel(&id, sizeof(id), &ctx[1]);
	struct io_kiocb *request = (void *)id;
	u32 call = ABI_URING + BPF_CORE_READ(request, opcode);
	const volatile struct recipe *recipe = recipe_of(call);
	struct draft *d = draft_of(SLOT_COMPLETE, pid);
	if (!request || !recipe || !d)
		return 0;

	// An entry is missing when more requests are under way than the map holds.
	struct submission blank = {}, *entry = bpf_map_lookup_elem(&requests, &id);
	bool known = entry != NULL, direct = !entry || entry->file_index;
	use_recipe(d, recipe, call);
	use_submission(d, entry ?: &blank);
	bpf_map_delete_elem(&requests, &id);
	d->result = BPF_CORE_READ(request, cqe.res);

	if (d->recipe.action == ACTION_ACCEPT && !known)
		return 0;
	if (d->recipe.action >= ACTION_CONNECT) {
		capture_socket_call(d, (u64)BPF_CORE_READ(request, file));
		return 0;
	}
	begin(d, d->recipe.action);
	d->header.stage = STAGE_COMPLETED;
	d->header.extra = id;
	d->header.result = d->result;
	// A file opened into the ring's own table has no descriptor.
	if (d->recipe.action == ACTION_OPEN && d->result >= 0 && !direct) {
		struct file *file = file_of(d->result);
		d->header.values[0] = BPF_CORE_READ(file, f_flags) & OPEN_ACCESS;
		put_descriptor(d, 0, d->result, 0);
	}
	finish(d);
	return 0;
}
