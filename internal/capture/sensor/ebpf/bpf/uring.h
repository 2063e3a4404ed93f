// SPDX-License-Identifier: (MIT OR GPL-2.0-only)

// io_uring. The members of a submission entry take the place of a system call's
// arguments, so the same call table applies. Paths are captured at submission,
// because the caller may reuse their memory afterwards. Socket operations are
// captured at completion.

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
	u64 addr3;
};

// The submission entries of requests in flight, for use at completion.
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

static __always_inline void use_submission(struct scratch *s, struct submission *entry)
{
	s->compat = false;
	s->args[1] = entry->fd, s->args[2] = entry->addr, s->args[3] = entry->addr2;
	s->args[4] = entry->len, s->args[5] = entry->op_flags, s->args[6] = (u16)entry->file_index;
	if (s->spec.action == ACTION_XATTR)
		s->args[6] = entry->addr3;
}

// Kernels before 6.4 call this tracepoint io_uring_submit_sqe.
SEC("tp_btf/io_uring_submit_req")
int BPF_PROG(on_submit, struct io_kiocb *request)
{
	u32 call = ABI_URING + request->opcode, pid;
	const volatile struct call_spec *spec = find_spec(call);

	if (!spec || !(pid = run_pid()))
		return 0;
	struct submission entry = {};
	if (!find_submission(request, &entry)) {
		emit_gap(pid, GAP_URING_REQUEST);
		return 0;
	}
	u64 id = (u64)request;
	bool skip_success = entry.flags & IOSQE_CQE_SKIP_SUCCESS;

	switch (spec->action) {
	case ACTION_ACCEPT:
		if (skip_success || entry.ioprio & IORING_ACCEPT_MULTISHOT || entry.file_index) {
			emit_gap(pid, GAP_URING_REQUEST);
			bpf_map_delete_elem(&requests, &id);
			return 0;
		}
		break;
	case ACTION_CONNECT:
	case ACTION_LISTEN:
		if (skip_success)
			emit_gap(pid, GAP_URING_REQUEST);
		break;
	case ACTION_RECEIVE:
	case ACTION_SEND:
		// Only send and recv operations have a flags argument, and keep further
		// flags in ioprio. A plain read or write matters only on a socket.
		if (spec->values[0] ? skip_success || entry.ioprio & IORING_RECV_MULTISHOT : skip_success && socket_of(file_of(entry.fd)))
			emit_gap(pid, GAP_URING_BYTES);
		if (entry.flags & IOSQE_BUFFER_SELECT)
			entry.addr = 0;
		break;
	}
	bpf_map_update_elem(&requests, &id, &entry, BPF_ANY);
	if (spec->action >= ACTION_CONNECT)
		return 0;

	struct scratch *s = get_scratch(SLOT_SUBMIT, pid);
	if (!s)
		return 0;
	use_spec(s, spec, call);
	use_submission(s, &entry);
	s->result = 0;
	s->header.stage = skip_success ? STAGE_SKIP_SUCCESS : STAGE_SUBMITTED;
	s->header.extra = id;
	capture_call(s);
	return 0;
}

SEC("tp_btf/io_uring_complete")
int BPF_PROG(on_complete, void *ring, void *completed)
{
	u64 id;
	u32 pid = run_pid();

	if (!pid)
		return 0;
	// Reading the argument this way gives the verifier a plain integer, which
	// BPF_CORE_READ can add offsets to.
	bpf_probe_read_kernel(&id, sizeof(id), &ctx[1]);
	struct io_kiocb *request = (void *)id;
	u32 call = ABI_URING + BPF_CORE_READ(request, opcode);
	const volatile struct call_spec *spec = find_spec(call);
	struct scratch *s = get_scratch(SLOT_COMPLETE, pid);
	if (!request || !spec || !s)
		return 0;

	// The entry is missing if more requests are in flight than the map holds.
	struct submission blank = {}, *entry = bpf_map_lookup_elem(&requests, &id);
	bool known = entry != NULL, direct = !entry || entry->file_index;
	use_spec(s, spec, call);
	use_submission(s, entry ?: &blank);
	bpf_map_delete_elem(&requests, &id);
	s->result = BPF_CORE_READ(request, cqe.res);

	if (s->spec.action == ACTION_ACCEPT && !known)
		return 0;
	if (s->spec.action >= ACTION_CONNECT) {
		capture_socket_call(s, (u64)BPF_CORE_READ(request, file));
		return 0;
	}
	begin_record(s, s->spec.action);
	s->header.stage = STAGE_COMPLETED;
	s->header.extra = id;
	s->header.result = s->result;
	// A file opened into the ring's own table has no descriptor.
	if (s->spec.action == ACTION_OPEN && s->result >= 0 && !direct) {
		struct file *file = file_of(s->result);
		s->header.values[0] = BPF_CORE_READ(file, f_flags) & OPEN_ACCESS;
		put_descriptor(s, 0, s->result, 0);
	}
	send_record(s);
	return 0;
}
