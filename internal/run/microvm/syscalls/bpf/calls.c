// SPDX-License-Identifier: (MIT OR GPL-2.0-only)

// Traces every system call of the tasks in the cgroups below parent_cgroup. A call is
// saved in a map on entry, and written to the ring buffer on return.

#include "kernel.h"

#define MAX_NUMBER 1024
#define MAX_TEXT 1024
#define TEXTS 2

// The bits of a call's traits. The low six bits mark the arguments that are strings.
#define READ_EARLY 0x40 // its strings are gone once it returns
#define NO_RETURN 0x80

#define COMPAT 1
#define RETURNED 2

// The layout is syscalls.record's, followed by the texts.
struct call {
	u64 time, duration;
	u64 args[6];
	u64 result;
	u32 pid, tid, number, flags;
	u32 lengths[TEXTS];
	char texts[TEXTS * MAX_TEXT];
};

const volatile u64 parent_cgroup; // a child of the root
const volatile u8 traits[MAX_NUMBER];
static const struct call blank;
u64 lost;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 32768);
	__type(key, u64);
	__uint(value_size, sizeof(struct call));
} calls SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 64 << 20);
} ring SEC(".maps");

static __always_inline u8 traits_of(struct call *c)
{
	u64 number = c->number;

	barrier_var(number);
	return c->flags & COMPAT || number >= MAX_NUMBER ? 0 : traits[number & (MAX_NUMBER - 1)];
}

static __always_inline u32 read_text(struct call *c, u32 offset, u64 address)
{
	long size = bpf_probe_read_user_str(c->texts + (offset & (MAX_TEXT - 1)), MAX_TEXT, (void *)address);

	return size > 0 ? size - 1 : 0;
}

static __always_inline void read_texts(struct call *c)
{
	u8 strings = traits_of(c);
	bool first = true;

#pragma unroll
	for (int i = 0; i < 6; i++) {
		if (!(strings & 1 << i))
			continue;
		if (first)
			c->lengths[0] = read_text(c, 0, c->args[i]);
		else
			c->lengths[1] = read_text(c, c->lengths[0], c->args[i]);
		first = false;
	}
}

static __always_inline void send(struct call *c)
{
	u64 size = __builtin_offsetof(struct call, texts) + ((c->lengths[0] + c->lengths[1]) & (TEXTS * MAX_TEXT - 1));

	// The reader polls: a wake-up for each call would cost more than the call.
	if (bpf_ringbuf_output(&ring, c, size, BPF_RB_NO_WAKEUP))
		__sync_fetch_and_add(&lost, 1);
	c->time = 0;
}

static __always_inline void read_args(struct call *c, struct pt_regs *regs)
{
	struct task_struct *task = bpf_get_current_task_btf();
#if defined(__TARGET_ARCH_x86)
	const u32 ts_compat = 2;
	bool compat = task->thread_info.status & ts_compat;
	struct pt_regs r;

	bpf_probe_read_kernel(&r, sizeof(r), regs);
	c->args[0] = compat ? r.bx : r.di;
	c->args[1] = compat ? r.cx : r.si;
	c->args[2] = r.dx;
	c->args[3] = compat ? r.si : r.r10;
	c->args[4] = compat ? r.di : r.r8;
	c->args[5] = compat ? r.bp : r.r9;
#else
	const u64 tif_32bit = 1 << 22;
	bool compat = task->thread_info.flags & tif_32bit;

	bpf_probe_read_kernel(c->args, sizeof(c->args), regs);
#endif
	c->flags = compat ? COMPAT : 0;
}

SEC("raw_tp/sys_enter")
int BPF_PROG(on_enter, struct pt_regs *regs, long number)
{
	if (bpf_get_current_ancestor_cgroup_id(1) != parent_cgroup || !bpf_get_current_ancestor_cgroup_id(2))
		return 0;
	// An exec may change a thread's id, but not its task.
	u64 task = bpf_get_current_task(), ids = bpf_get_current_pid_tgid();
	struct call *c = bpf_map_lookup_elem(&calls, &task);

	if (!c) {
		bpf_map_update_elem(&calls, &task, &blank, BPF_NOEXIST);
		c = bpf_map_lookup_elem(&calls, &task);
	}
	if (!c) {
		__sync_fetch_and_add(&lost, 1);
		return 0;
	}
	c->time = bpf_ktime_get_ns();
	c->pid = ids >> 32;
	c->tid = ids;
	c->number = number;
	c->duration = c->result = c->lengths[0] = c->lengths[1] = 0;
	read_args(c, regs);
	if (traits_of(c) & READ_EARLY)
		read_texts(c);
	if (traits_of(c) & NO_RETURN)
		send(c);
	return 0;
}

SEC("raw_tp/sys_exit")
int BPF_PROG(on_return, struct pt_regs *regs, long result)
{
	u64 task = bpf_get_current_task();
	struct call *c = bpf_map_lookup_elem(&calls, &task);

	if (!c || !c->time)
		return 0;
	c->duration = bpf_ktime_get_ns() - c->time;
	c->result = result;
	c->flags |= RETURNED;
	// Read strings on return where possible: by now the kernel has faulted their pages in.
	if (!(traits_of(c) & READ_EARLY))
		read_texts(c);
	send(c);
	return 0;
}

SEC("raw_tp/sched_process_exit")
int BPF_PROG(on_exit)
{
	u64 task = bpf_get_current_task();
	struct call *c = bpf_map_lookup_elem(&calls, &task);

	if (!c)
		return 0;
	if (c->time)
		send(c);
	bpf_map_delete_elem(&calls, &task);
	return 0;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
