// SPDX-License-Identifier: (MIT OR GPL-2.0-only)

// System calls. One program follows a table of recipes that the Go side fills
// in. It runs as a call returns, when the outcome is known and the caller's
// strings are sure to be in memory.

#pragma once

#include "net.h"
#include "process.h"

#define ENOSYS 38
#define O_PATH 010000000
#define OPEN_ACCESS (O_PATH | 3)
#define FILE_LOCK_DEFERRED 1
#define PID_FS_MAGIC 0x50494446
#define MAX_FAILED_ARGS 4096

const volatile struct recipe recipes[ABI_END];

// When each blocked thread began to wait for a lock.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 4096);
	__type(key, u32);
	__type(value, u64);
} lock_waits SEC(".maps");

static __always_inline int note_lock_wait(int outcome)
{
	if (outcome != FILE_LOCK_DEFERRED || !run_pid())
		return 0;
	u32 thread = bpf_get_current_pid_tgid();
	u64 now = bpf_ktime_get_ns();
	bpf_map_update_elem(&lock_waits, &thread, &now, BPF_NOEXIST);
	return 0;
}

SEC("tp_btf/flock_lock_inode")
int BPF_PROG(on_flock, void *inode, void *lock, int outcome)
{
	return note_lock_wait(outcome);
}

SEC("tp_btf/posix_lock_inode")
int BPF_PROG(on_posix_lock, void *inode, void *lock, int outcome)
{
	return note_lock_wait(outcome);
}

static __always_inline u64 lock_wait(void)
{
	u32 thread = bpf_get_current_pid_tgid();
	u64 *since = bpf_map_lookup_elem(&lock_waits, &thread);

	if (!since)
		return 0;
	u64 waited = bpf_ktime_get_ns() - *since;
	bpf_map_delete_elem(&lock_waits, &thread);
	return waited;
}

static __always_inline bool sets_lock(u32 command)
{
	// F_SETLK, F_SETLK64 and F_OFD_SETLK, each followed by its waiting form.
	return command == 6 || command == 7 || command == 13 || command == 14 || command == 37 || command == 38;
}

static __always_inline bool begins_tracing(u32 request)
{
	// PTRACE_TRACEME, PTRACE_ATTACH and PTRACE_SEIZE.
	return request == 0 || request == 16 || request == 0x4206;
}

// name_victim settles which process values[0] means, and says if it is another
// than the caller's own. values[2] becomes the pid namespace that it counts in.
__noinline int name_victim(struct draft *d)
{
	if (!d)
		return false;
	u32 *values = d->header.values;

	if (d->recipe.layout == LAYOUT_PIDFD) {
		struct file *file = file_of(values[0]);
		struct inode *inode = BPF_CORE_READ(file, f_inode);
		bool pidfs = BPF_CORE_READ(inode, i_sb, s_magic) == PID_FS_MAGIC;
		values[0] = pid_number((u64)(pidfs ? BPF_CORE_READ(inode, i_private) : BPF_CORE_READ(file, private_data)));
		return values[0] != d->header.pid;
	}
	struct task_struct *task = bpf_get_current_task_btf();
	struct upid *process = innermost(BPF_CORE_READ(task, group_leader, thread_pid));
	struct upid *thread = innermost(BPF_CORE_READ(task, thread_pid));
	values[2] = BPF_CORE_READ(process, ns, ns.inum);
	return values[0] != BPF_CORE_READ(process, nr) && values[0] != BPF_CORE_READ(thread, nr);
}

// take_values fills in the header, and says whether the call is worth a record.
__noinline int take_values(struct draft *d)
{
	if (!d)
		return false;
	struct recipe *r = &d->recipe;
	u32 *values = d->header.values;

	for (int i = 0; i < 3; i++)
		values[i] = arg(d, r->values[i]);
	if (r->layout == LAYOUT_POINTER)
		bpf_probe_read_user(values, sizeof(*values), (void *)arg(d, r->values[0]));

	switch (r->action) {
	case ACTION_OPEN:
		// Flags in the caller's memory may have changed since the kernel read them.
		if (d->header.stage != STAGE_WHOLE)
			return true;
		struct file *file = r->layout == LAYOUT_POINTER ? file_of(d->result) : NULL;
		if (file)
			values[0] = (values[0] & ~OPEN_ACCESS) | (BPF_CORE_READ(file, f_flags) & OPEN_ACCESS);
		return !(values[0] & O_PATH);
	case ACTION_FCNTL:
		if (!sets_lock(values[1]))
			return false;
		// fallthrough
	case ACTION_FLOCK:
		d->header.extra = lock_wait();
		return true;
	case ACTION_FAILED_EXEC:
		return d->result < 0;
	case ACTION_CLONE: // on_fork sees the ones that succeed
		return d->result < 0 && d->result > -ERESTARTSYS && values[0] & CLONE_NAMESPACES;
	case ACTION_SIGNAL:
		return values[1] && name_victim(d);
	case ACTION_PTRACE:
		name_victim(d);
		return begins_tracing(values[1]);
	case ACTION_INSPECT:
		return name_victim(d);
	}
	return true;
}

static long append_argument(u32 i, struct loop *loop)
{
	struct draft *d = loop->d;
	u64 string = user_word(d, arg(d, d->recipe.data), i);
	void *to = at(d, d->size);

	d->whole = !string;
	if (!string || !to)
		return 1;
	long size = bpf_probe_read_user_str(to, PATH_MAX, (void *)string);
	if (size < 0)
		return 1;
	d->size += size;
	return size == PATH_MAX;
}

// put_attempt adds what a failed exec would have run with.
__noinline int put_attempt(struct draft *d)
{
	if (!d)
		return 0;
	d->header.values[0] = bpf_get_current_task_btf()->cred->euid.val;
	put_descriptor(d, OPERAND_CWD, AT_FDCWD, 0);
	if (!open_field(d, TAG_BYTES, 0))
		return 0;
	bpf_loop(MAX_FAILED_ARGS, append_argument, &(struct loop){d}, 0);
	close_field(d, 0, d->whole ? 0 : MARK_CUT);
	return 0;
}

__noinline int put_operand(struct draft *d, u32 operand, u32 dir, u32 name)
{
	if (!d)
		return 0;
	if (name)
		put_name(d, operand, arg(d, name), false);
	if (name && dir)
		put_base(d, operand, arg(d, dir));
	else if (dir)
		put_descriptor(d, operand, arg(d, dir), 0);
	return 0;
}

// capture_call reports the call in d, which is not on a socket.
__noinline int capture_call(struct draft *d)
{
	if (!d)
		return 0;
	struct recipe *r = &d->recipe;
	bool succeeded = d->result >= 0 && d->header.stage == STAGE_WHOLE;
	bool opened = r->action == ACTION_OPEN && succeeded && file_of(d->result);

	// A sandbox changes its table with every mount, so those go without.
	if (r->names[0] && !opened && r->action != ACTION_MOUNT)
		note_mounts(d);
	if (!take_values(d))
		return 0;

	begin(d, r->action);
	d->header.result = d->result;
	if (opened) {
		put_operand(d, 0, ARG_NONE, r->names[0]);
		put_descriptor(d, 0, d->result, 0);
	} else if (r->action == ACTION_CHROOT && succeeded) {
		put_operand(d, 0, ARG_NONE, r->names[0]);
		put_root(d, 0, 0);
	} else {
		put_operand(d, 0, r->dirs[0], r->names[0]);
		put_operand(d, 1, r->dirs[1], r->names[1]);
	}
	if (r->action == ACTION_FAILED_EXEC)
		put_attempt(d);
	return finish(d);
}

// recipe_of returns the recipe at an index, if that call is of interest.
static __always_inline const volatile struct recipe *recipe_of(u64 call)
{
	barrier_var(call);
	if (call >= ABI_END)
		return NULL;
	const volatile struct recipe *recipe = &recipes[call];
	return recipe->action ? recipe : NULL;
}

static __always_inline void use_recipe(struct draft *d, const volatile struct recipe *recipe, u32 call)
{
	bpf_probe_read_kernel(&d->recipe, sizeof(*recipe), (void *)recipe);
	d->header.call = call;
	d->args[ARG_CWD] = AT_FDCWD;
}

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

SEC("tp_btf/sys_exit")
int BPF_PROG(on_syscall, struct pt_regs *regs, long result)
{
	bool compat = is_compat(bpf_get_current_task_btf());
	u32 number = call_number(regs), pid;
	u32 call = number >= ABI_COMPAT ? ABI_END : compat ? ABI_COMPAT + number : number;

#ifdef COMPAT_SOCKETCALL
	if (compat && number == COMPAT_SOCKETCALL && (u32)regs->bx < ABI_URING - ABI_SOCKETCALL)
		call = ABI_SOCKETCALL + (u32)regs->bx;
	if (number >> 30 == X32_SYSCALL_BIT >> 30 && result != -ENOSYS && (pid = run_pid()))
		emit_unseen(pid, UNSEEN_X32);
#endif
	// Every call on the machine comes by here, so the cheaper test goes first.
	const volatile struct recipe *recipe = recipe_of(call);
	if (!recipe || !(pid = run_pid()))
		return 0;
	struct draft *d = draft_of(SLOT_SYSCALL, pid);
	if (!d)
		return 0;

	use_recipe(d, recipe, call);
	d->result = result;
	d->compat = compat;
	read_args(d->args, regs, compat);
	if (compat) {
		u64 block = (u32)d->args[2];
		for (int i = 1; i <= 6; i++)
			d->args[i] = call >= ABI_SOCKETCALL ? user_word(d, block, i - 1) : (u32)d->args[i];
	}
	if (d->recipe.action >= ACTION_CONNECT)
		capture_socket_call(d, (u64)file_of(arg(d, d->recipe.dirs[0])));
	else
		capture_call(d);
	return 0;
}
