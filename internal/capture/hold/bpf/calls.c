// SPDX-License-Identifier: (MIT OR GPL-2.0-only)

// Follows the calls that the hold filter may hold. It tells the recorder when one has
// returned, and has the standby restart one whose hold was interrupted by a signal.
//
// Seccomp runs before the sys_enter tracepoint, so an interrupted hold is a sys_exit with
// ERESTARTSYS that had no sys_enter. If the signal's handler later returns to that call with
// EINTR, on_exit sends a request, and await_restart keeps the thread in the kernel until the
// standby has attached to it. restart.go has the rest.
//
// The programs act only on threads that have the filter. They need nothing from the
// sensor, and go on working for processes that outlive it.

#include "registers.h"
#include "scope.h"

#define EINTR 4
#define ERESTARTSYS 512
#define ERESTART_RESTARTBLOCK 516
#define MAX_CALL 512
#define MAX_FILTERS 32
#define THREAD_SLOTS 16384
#define RESTART_SLOTS 1024
#define AWAITS_RESTART 0x80000000
#define BEING_SERVED 0x40000000
#define MAX_WAIT_NS 20000000
#define SHORT_WAIT_NS 500000
#define MAX_LOOPS (1 << 23)

#if defined(__TARGET_ARCH_x86)
#define RESULT_REGISTER_AT_ENTRY(regs) ((regs)->orig_ax)
#elif defined(__TARGET_ARCH_arm64)
#define RESULT_REGISTER_AT_ENTRY(regs) ((regs)->orig_x0)
#endif

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct seccomp_filter {
	struct seccomp_filter *prev;
} __attribute__((preserve_access_index));

struct seccomp {
	struct seccomp_filter *filter;
} __attribute__((preserve_access_index));

struct task_struct___seccomp {
	struct seccomp seccomp;
} __attribute__((preserve_access_index));

// Which calls the filter may hold, by number: native ones, then 32-bit ones.
const volatile bool held_calls[2][MAX_CALL];
// The CPUs to which the standby's readers of requests are bound.
const volatile u32 reader_cpus[2];

// The address of the hold filter. An open listener keeps it from being reused.
u64 hold_filter;

// The threads whose held call has not returned. The recorder stores a thread's id, as its
// pid namespace has it, at that id modulo the size. on_exit clears it. A thread that waits for
// the standby stores its id with AWAITS_RESTART. The standby adds BEING_SERVED, then clears it.
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, 1 << 10); // BPF_F_MMAPABLE
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, u32[THREAD_SLOTS]);
} in_flight SEC(".maps");

// The threads whose call has passed seccomp, indexed likewise by their global ids.
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, u32[THREAD_SLOTS]);
} entered SEC(".maps");

// A call_site identifies a call that a signal interrupted. The stack pointer tells it from
// the calls that the signal's handler makes.
struct call_site {
	u64 thread, sp;
};

struct restart {
	u64 tid;   // in the recorder's pid namespace
	u64 sp;
	u64 ip;	   // after the system call instruction
	u64 input; // what the result's register held before the call
};

// The call sites whose latest interrupted call was an interrupted hold.
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 2048);
	__type(key, struct call_site);
	__type(value, struct restart);
} interrupted SEC(".maps");

// The restart that each thread needs, at its id modulo the size, until a signal interrupts it again.
// A request names only the thread, because by the time it is read the thread may be in another call.
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, RESTART_SLOTS);
	__type(key, u32);
	__type(value, struct restart);
} restarts SEC(".maps");

// The ids of the threads that wait for the standby.
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 16);
} requests SEC(".maps");

static __always_inline bool may_be_held(u32 number, bool compat)
{
	u64 index = number;

	barrier_var(index);
	return index < MAX_CALL && (compat ? held_calls[1][index] : held_calls[0][index]);
}

// has_filter reports whether the current thread has the hold filter. The function is global
// so that its loop is verified only once.
__noinline int has_filter(void)
{
	struct task_struct___seccomp *task = (void *)bpf_get_current_task_btf();
	struct seccomp_filter *filter = task->seccomp.filter;

	for (int i = 0; filter && i < MAX_FILTERS; i++, filter = filter->prev)
		if ((u64)filter == hold_filter)
			return true;
	return false;
}

static __always_inline u32 *slot_of(void *map, u32 thread)
{
	u32 zero = 0, *slots = bpf_map_lookup_elem(map, &zero);

	return slots ? &slots[thread % THREAD_SLOTS] : NULL;
}

// clear_slot reports whether thread was in its slot.
static __always_inline bool clear_slot(void *map, u32 thread)
{
	u32 *slot = slot_of(map, thread);

	if (!slot || *slot != thread)
		return false;
	*slot = 0;
	return true;
}

static __always_inline u32 own_tid(void)
{
	return pid_number((u64)BPF_CORE_READ(bpf_get_current_task_btf(), thread_pid));
}

// returns_eintr_from_handler reports whether a sys_exit is that of a return from a signal
// handler, to a call that fails with EINTR. The registers are then those of that call.
static __always_inline bool returns_eintr_from_handler(struct pt_regs *regs, long result)
{
	return (s32)result == -EINTR && (s32)call_number(regs) == -1;
}

static __always_inline struct restart *restart_of(u32 tid)
{
	u32 index = tid % RESTART_SLOTS;

	return bpf_map_lookup_elem(&restarts, &index);
}

static __always_inline void cancel_restart(u32 tid)
{
	struct restart *needed = restart_of(tid);

	if (needed && needed->tid == tid)
		needed->tid = 0;
}

static __always_inline void request_restart(struct call_site *site, u64 ip)
{
	struct restart *found = bpf_map_lookup_elem(&interrupted, site);

	if (!found || found->ip != ip)
		return;
	struct restart r = *found;
	bpf_map_delete_elem(&interrupted, site);
	u32 tid = r.tid, *slot = slot_of(&in_flight, tid);
	struct restart *needed = restart_of(tid);
	if (!slot || !needed)
		return;
	*needed = r;
	*slot = tid | AWAITS_RESTART;
	if (bpf_ringbuf_output(&requests, &tid, sizeof(tid), BPF_RB_FORCE_WAKEUP))
		*slot = 0;
}

SEC("tp_btf/sys_enter")
int BPF_PROG(on_enter, struct pt_regs *regs, long number)
{
	struct task_struct *task = bpf_get_current_task_btf();
	u32 *slot;

	if (may_be_held(number, is_compat(task)) && has_filter() && (slot = slot_of(&entered, task->pid)))
		*slot = task->pid;
	return 0;
}

SEC("tp_btf/sys_exit")
int BPF_PROG(on_exit, struct pt_regs *regs, long result)
{
	struct task_struct *task = bpf_get_current_task_btf();
	bool held = may_be_held(call_number(regs), is_compat(task));
	bool signalled = (s32)result == -EINTR || (result <= -ERESTARTSYS && result >= -ERESTART_RESTARTBLOCK);

	if (!(held || signalled) || !has_filter())
		return 0;
	struct call_site site = {task->pid, regs->sp};
	u32 tid = own_tid();
	if (signalled)
		cancel_restart(tid);
	if (held) {
		clear_slot(&in_flight, tid);
		if (!clear_slot(&entered, task->pid) && result == -ERESTARTSYS) {
			struct restart r = {tid, regs->sp, PT_REGS_IP(regs), RESULT_REGISTER_AT_ENTRY(regs)};
			bpf_map_update_elem(&interrupted, &site, &r, BPF_ANY);
			return 0;
		}
	}
	if (returns_eintr_from_handler(regs, result))
		request_restart(&site, PT_REGS_IP(regs));
	else if (signalled) // its EINTR is real, even if a hold was once interrupted at the same site
		bpf_map_delete_elem(&interrupted, &site);
	return 0;
}

struct wait {
	volatile u32 *slot;
	u64 began, limit; // the limit applies until a reader has taken the request
	u32 value;
};

static long wait_is_over(u32 i, struct wait *w)
{
	u32 value = *w->slot;
	u64 waited = bpf_ktime_get_ns() - w->began;

	return (value & ~BEING_SERVED) != w->value || waited > (value & BEING_SERVED ? MAX_WAIT_NS : w->limit);
}

// await_restart runs after on_exit. A BPF program cannot sleep, so it spins until a reader on
// another CPU has attached, which usually takes some tens of microseconds. On a reader's own CPU
// it gives up early, and that reader then preempts the thread before it returns to user mode.
SEC("tp_btf/sys_exit")
int BPF_PROG(await_restart, struct pt_regs *regs, long result)
{
	if (!returns_eintr_from_handler(regs, result) || !has_filter())
		return 0;
	u32 tid = own_tid(), cpu = bpf_get_smp_processor_id(), *slot = slot_of(&in_flight, tid);
	u64 limit = cpu == reader_cpus[0] || cpu == reader_cpus[1] ? SHORT_WAIT_NS : MAX_WAIT_NS;
	if (slot)
		bpf_loop(MAX_LOOPS, wait_is_over, &(struct wait){slot, bpf_ktime_get_ns(), limit, tid | AWAITS_RESTART}, 0);
	return 0;
}

// The recorder runs find_filter once, with its descriptor of the listener.
SEC("raw_tp")
int BPF_PROG(find_filter, int listener)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct file **files = BPF_CORE_READ(task, files, fdt, fd), *file = NULL;

	bpf_probe_read_kernel(&file, sizeof(file), files + listener);
	hold_filter = (u64)BPF_CORE_READ(file, private_data);
	return 0;
}
