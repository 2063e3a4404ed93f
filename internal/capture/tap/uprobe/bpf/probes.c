// SPDX-License-Identifier: (MIT OR GPL-2.0-only)

// The uprobes on TLS libraries. One program serves every function's entry, told
// apart by the attachment's cookie, and one serves every return.

#include "tap.h"

enum function { WRITE = 1, READ, WRITE_EX, READ_EX, FREE, SEAL, SEAL_SCATTER, OPEN };

// A frame names a call in progress. Calls nest: Node runs JavaScript, which may
// write, from inside a read.
struct frame {
	u64 thread, stack;
};

struct call {
	u64 entered;
	u64 session; // or, for a cipher, the address of the tag's end; for OPEN, its value
	u64 buffer;
	u64 count; // where the function stores it
	enum function function;
	u32 flags;
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 16384);
	__type(key, struct frame);
	__type(value, struct call);
} calls SEC(".maps");

struct last_return {
	u64 time, buffer;
};

// Each thread's latest call that gave data, since one hooked function may be a
// wrapper of another.
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 2048);
	__type(key, u32);
	__type(value, struct last_return);
} last_returns SEC(".maps");

#if defined(__TARGET_ARCH_x86)
#define REGISTER_ARGS 6
#define RETURN_ADDRESS 8
#define REGISTER(ctx, n) ((n) == 1 ? ctx->di : (n) == 2 ? ctx->si : (n) == 3 ? ctx->dx : (n) == 4 ? ctx->cx : (n) == 5 ? ctx->r8 : ctx->r9)
#else
#define REGISTER_ARGS 8
#define RETURN_ADDRESS 0
#define REGISTER(ctx, n) ctx->regs[((n) - 1) % REGISTER_ARGS]
#endif

static __always_inline u64 word_at(u64 address)
{
	u64 word = 0;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

// arg returns a function's nth argument, at its entry.
static __always_inline u64 arg(struct pt_regs *ctx, int n)
{
	u64 value = n <= REGISTER_ARGS ? REGISTER(ctx, n) : word_at(ctx->sp + RETURN_ADDRESS + 8 * (n - REGISTER_ARGS - 1));

	barrier_var(value); // keeps the compiler from computing addresses within ctx
	return value;
}

#define TAG_SIZE 16

// enter_cipher handles what must be read before a cipher works in place. It
// returns false unless the additional data has the size that TLS gives it.
static __always_inline bool enter_cipher(struct pt_regs *ctx, u32 pid, u64 thread, struct call *call)
{
	bool scatter = call->function == SEAL_SCATTER;
	u64 in = scatter ? arg(ctx, 8) : arg(ctx, 7);
	u64 size = scatter ? arg(ctx, 9) : arg(ctx, 8);
	u64 additional = scatter ? arg(ctx, 13) : arg(ctx, 10);

	if ((additional != 5 && additional != 13) || size > 2 * MAX_PIECE)
		return false;
	call->flags = additional == 5 ? INNER_TYPE : 0;
	if (call->function == OPEN) {
		call->session = word_at(in + size - 8);
		call->count = arg(ctx, 3);
		return true;
	}
	call->flags |= OUT;
	call->session = (scatter ? arg(ctx, 3) : call->buffer + size) + TAG_SIZE - 8;

	struct record head = {.id = thread, .pid = pid, .kind = CIPHER_DATA, .flags = FIRST};
	struct source source = {.span = {in, size}, .size = size};
	send(&head, &source);
	return true;
}

SEC("uprobe")
int on_entry(struct pt_regs *ctx)
{
	u32 pid = run_pid();
	if (!pid || !may_tap())
		return 0;

	struct frame frame = {(u32)bpf_get_current_pid_tgid(), ctx->sp + RETURN_ADDRESS};
	struct call call = {
		.entered = bpf_ktime_get_ns(),
		.session = arg(ctx, 1),
		.buffer = arg(ctx, 2),
		.count = arg(ctx, 4),
		.function = bpf_get_attach_cookie(ctx),
	};
	struct record head = {.id = call.session, .pid = pid, .kind = SESSION_DATA};

	switch (call.function) {
	case FREE:
		head.kind = SESSION_FREE;
		send_head(&head);
		return 0;
	case WRITE_EX:
		if (call.count < 4096) // no pointer, but the flags that OpenSSL 3.3 put before it
			call.count = arg(ctx, 5);
		__attribute__((fallthrough));
	case WRITE:
		head.flags = call.flags = OUT;
		break;
	case READ:
	case READ_EX:
		break;
	default:
		if (!enter_cipher(ctx, pid, frame.thread, &call))
			return 0;
	}
	if (bpf_map_update_elem(&calls, &frame, &call, BPF_ANY))
		lose(&head);
	return 0;
}

static __always_inline void leave_cipher(u32 pid, u32 thread, const struct call *call)
{
	struct record head = {.id = thread, .pid = pid, .kind = CIPHER_DATA, .flags = FIRST};

	if (call->function == OPEN) {
		u64 size = word_at(call->count);
		struct source source = {.span = {call->buffer, size}, .size = size};
		send(&head, &source);
	}

	struct direction key = direction_of(&head);
	if (!bpf_map_delete_elem(&broken, &key))
		return; // user space will find that this record passed unread
	head.kind = CIPHER_TAG;
	head.flags = call->flags;
	head.aux = call->function == OPEN ? call->session : word_at(call->session);
	send_head(&head);
}

static __always_inline void leave_session(u32 pid, u32 thread, const struct call *call, u64 size)
{
	struct record head = {.id = call->session, .pid = pid, .kind = SESSION_DATA, .flags = call->flags};
	struct source source = {.span = {call->buffer, size}, .size = size};
	struct last_return *inner = bpf_map_lookup_elem(&last_returns, &thread);
	struct last_write *write = bpf_map_lookup_elem(&last_writes, &thread);
	struct last_return now = {bpf_ktime_get_ns(), call->buffer};

	if (inner && inner->time > call->entered) {
		if (inner->buffer == call->buffer)
			return;
	} else if (write && write->time > call->entered && call->flags & OUT) {
		head.aux = write->socket;
	}
	bpf_map_update_elem(&last_returns, &thread, &now, BPF_ANY);
	send(&head, &source);
}

SEC("uretprobe")
int on_return(struct pt_regs *ctx)
{
	u32 pid = run_pid();
	if (!pid)
		return 0;

	struct frame frame = {(u32)bpf_get_current_pid_tgid(), ctx->sp};
	struct call *entry = bpf_map_lookup_elem(&calls, &frame);
	if (!entry)
		return 0;

	struct call call = *entry;
	int result = PT_REGS_RC(ctx);

	bpf_map_delete_elem(&calls, &frame);
	if (result <= 0)
		return 0;
	if (call.function >= SEAL)
		leave_cipher(pid, frame.thread, &call);
	else
		leave_session(pid, frame.thread, &call, call.function >= WRITE_EX ? word_at(call.count) : result);
	return 0;
}

// For bpf2go, which generates the types that a variable has.
const enum function *function_type;
