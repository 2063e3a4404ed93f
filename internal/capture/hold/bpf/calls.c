// SPDX-License-Identifier: (MIT OR GPL-2.0-only)

// Follows the calls that the hold filter may hold. It tells the recorder when one has
// returned, and restarts one whose hold was interrupted by a signal.
//
// The kernel treats a hold as a wait like any other: if a signal's handler lacks
// SA_RESTART, the call fails with EINTR. Programs do not expect that of unlink or mkdir.
// Seccomp runs before the sys_enter tracepoint, so an interrupted hold is a sys_exit with
// ERESTARTSYS that had no sys_enter. When the handler returns, on_enter edits the saved
// registers in its signal frame as the kernel would have for SA_RESTART.
//
// The programs act only on threads that have the filter. They need nothing from the
// sensor, and go on working for processes that outlive it.

#include "scope.h"

#include "frame.h"

#define EINTR 4
#define ERESTARTSYS 512
#define ERESTART_RESTARTBLOCK 516
#define MAX_CALL 512
#define MAX_FILTERS 32
#define THREAD_SLOTS 16384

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
// Whether the kernel allows bpf_probe_write_user. Under lockdown it does not.
const volatile bool can_write;

// The address of the hold filter. An open listener keeps it from being reused.
u64 hold_filter;
// How many interrupted holds could not be restarted, and so failed with EINTR.
u64 not_restarted;

// The threads whose held call has not returned. The recorder stores a thread's id, as its
// pid namespace has it, at that id modulo the size. on_exit clears it.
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

static __always_inline u64 read_word(u64 address, u32 size)
{
	u64 word = 0;

	bpf_probe_read_user(&word, size, (void *)address);
	return word;
}

static __always_inline bool write_word(u64 address, u64 word, u32 size)
{
	return can_write && !bpf_probe_write_user((void *)address, &word, size);
}

// restart_call makes the frame return to the system call instruction, if it would return
// EINTR from an interrupted hold.
static __always_inline void restart_call(struct frame f)
{
	struct call_site site = {(u32)bpf_get_current_pid_tgid(), read_word(f.sp, f.word_size)};
	struct restart *found = bpf_map_lookup_elem(&interrupted, &site);

	if (!found)
		return;
	struct restart r = *found;
	if (read_word(f.ip, f.word_size) != r.ip || (s32)read_word(f.result, f.word_size) != -EINTR)
		return;
	bpf_map_delete_elem(&interrupted, &site);
	if (write_word(f.ip, r.ip - SYSCALL_INSTRUCTION_SIZE, f.word_size)) {
		if (write_word(f.result, r.input, f.word_size))
			return;
		write_word(f.ip, r.ip, f.word_size);
	}
	__sync_fetch_and_add(&not_restarted, 1);
}

SEC("tp_btf/sys_enter")
int BPF_PROG(on_enter, struct pt_regs *regs, long number)
{
	struct task_struct *task = bpf_get_current_task_btf();
	bool compat = is_compat(task);
	struct frame frame;
	u32 *slot;

	if (may_be_held(number, compat)) {
		if (has_filter() && (slot = slot_of(&entered, task->pid)))
			*slot = task->pid;
	} else if (find_frame(&frame, regs, number, compat) && has_filter()) {
		restart_call(frame);
	}
	return 0;
}

SEC("tp_btf/sys_exit")
int BPF_PROG(on_exit, struct pt_regs *regs, long result)
{
	struct task_struct *task = bpf_get_current_task_btf();
	u32 number = call_number(regs);
	bool held = may_be_held(number, is_compat(task));
	// A return from a handler has the number -1, and the result of the call that it resumes.
	bool signalled = (s32)number >= 0 && (result == -EINTR || (result <= -ERESTARTSYS && result >= -ERESTART_RESTARTBLOCK));

	if (!(held || signalled) || !has_filter())
		return 0;
	struct call_site site = {task->pid, regs->sp};
	if (held) {
		clear_slot(&in_flight, pid_number((u64)BPF_CORE_READ(task, thread_pid)));
		if (!clear_slot(&entered, task->pid) && result == -ERESTARTSYS) {
			struct restart r = restart_of(regs);
			bpf_map_update_elem(&interrupted, &site, &r, BPF_ANY);
			return 0;
		}
	}
	if (signalled) // its EINTR is real, even if a hold was once interrupted at the same site
		bpf_map_delete_elem(&interrupted, &site);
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
