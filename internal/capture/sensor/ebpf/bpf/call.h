// SPDX-License-Identifier: (MIT OR GPL-2.0-only)

// System calls. One program captures them all, following the call table that Go
// fills in (calls.go). It runs when a call returns, because then the result is
// known and the caller's strings have been paged in.

#pragma once

#include "net.h"
#include "process.h"
#include "registers.h"

#define ENOSYS 38
#define O_PATH 010000000
#define OPEN_ACCESS (O_PATH | 3)
#define FILE_LOCK_DEFERRED 1
#define PID_FS_MAGIC 0x50494446
#define MAX_FAILED_ARGS 4096

const volatile struct call_spec call_table[ABI_END];

// When each blocked thread began to wait for a lock.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 4096);
	__type(key, u32);
	__type(value, u64);
} lock_waits SEC(".maps");

static __always_inline int start_lock_wait(int outcome)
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
	return start_lock_wait(outcome);
}

SEC("tp_btf/posix_lock_inode")
int BPF_PROG(on_posix_lock, void *inode, void *lock, int outcome)
{
	return start_lock_wait(outcome);
}

static __always_inline u64 end_lock_wait(void)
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

// resolve_target_pid works out which process values[0] refers to, and reports
// whether that is another than the caller. It sets values[2] to the pid namespace
// that the number belongs to.
__noinline int resolve_target_pid(struct scratch *s)
{
	if (!s)
		return false;
	u32 *values = s->header.values;

	if (s->spec.layout == LAYOUT_PIDFD) {
		struct file *file = file_of(values[0]);
		struct inode *inode = BPF_CORE_READ(file, f_inode);
		bool pidfs = BPF_CORE_READ(inode, i_sb, s_magic) == PID_FS_MAGIC;
		values[0] = pid_number((u64)(pidfs ? BPF_CORE_READ(inode, i_private) : BPF_CORE_READ(file, private_data)));
		return values[0] != s->header.pid;
	}
	struct task_struct *task = bpf_get_current_task_btf();
	struct upid *process = innermost(BPF_CORE_READ(task, group_leader, thread_pid));
	struct upid *thread = innermost(BPF_CORE_READ(task, thread_pid));
	values[2] = BPF_CORE_READ(process, ns, ns.inum);
	return values[0] != BPF_CORE_READ(process, nr) && values[0] != BPF_CORE_READ(thread, nr);
}

// take_values fills in the header's values, and reports whether the call needs a
// record.
__noinline int take_values(struct scratch *s)
{
	if (!s)
		return false;
	struct call_spec *spec = &s->spec;
	u32 *values = s->header.values;

	for (int i = 0; i < 3; i++)
		values[i] = arg(s, spec->values[i]);
	if (spec->layout == LAYOUT_POINTER)
		bpf_probe_read_user(values, sizeof(*values), (void *)arg(s, spec->values[0]));

	switch (spec->action) {
	case ACTION_OPEN:
		// Flags in the caller's memory may have changed since the kernel read them.
		if (s->header.stage != STAGE_SINGLE)
			return true;
		struct file *file = spec->layout == LAYOUT_POINTER ? file_of(s->result) : NULL;
		if (file)
			values[0] = (values[0] & ~OPEN_ACCESS) | (BPF_CORE_READ(file, f_flags) & OPEN_ACCESS);
		return !(values[0] & O_PATH);
	case ACTION_FCNTL:
		if (!sets_lock(values[1]))
			return false;
		// fallthrough
	case ACTION_FLOCK:
		s->header.extra = end_lock_wait();
		return true;
	case ACTION_FAILED_EXEC:
		return s->result < 0;
	case ACTION_CLONE: // on_fork sees the ones that succeed
		return s->result < 0 && s->result > -ERESTARTSYS && values[0] & CLONE_NAMESPACES;
	case ACTION_SIGNAL:
		return values[1] && resolve_target_pid(s);
	case ACTION_PTRACE:
		resolve_target_pid(s);
		return begins_tracing(values[1]);
	case ACTION_INSPECT:
		return resolve_target_pid(s);
	}
	return true;
}

static long append_argument(u32 i, struct loop *loop)
{
	struct scratch *s = loop->s;
	u64 string = user_word(s, arg(s, s->spec.data), i);
	void *to = record_at(s, s->size);

	s->complete = !string;
	if (!string || !to)
		return 1;
	long size = bpf_probe_read_user_str(to, PATH_MAX, (void *)string);
	if (size < 0)
		return 1;
	s->size += size;
	return size == PATH_MAX;
}

// put_failed_exec adds the user, directory and arguments of a failed exec.
__noinline int put_failed_exec(struct scratch *s)
{
	if (!s)
		return 0;
	s->header.values[0] = bpf_get_current_task_btf()->cred->euid.val;
	put_descriptor(s, OPERAND_CWD, AT_FDCWD, 0);
	if (!open_field(s, TAG_BYTES, 0))
		return 0;
	bpf_loop(MAX_FAILED_ARGS, append_argument, &(struct loop){s}, 0);
	close_field(s, 0, s->complete ? 0 : FLAG_CUT);
	return 0;
}

__noinline int put_operand(struct scratch *s, u32 operand, u32 dir, u32 name)
{
	if (!s)
		return 0;
	if (name)
		put_name(s, operand, arg(s, name), false);
	if (name && dir)
		put_base(s, operand, arg(s, dir));
	else if (dir)
		put_descriptor(s, operand, arg(s, dir), 0);
	return 0;
}

// capture_call reports the call in s, which is not a socket call.
__noinline int capture_call(struct scratch *s)
{
	if (!s)
		return 0;
	struct call_spec *spec = &s->spec;
	bool succeeded = s->result >= 0 && s->header.stage == STAGE_SINGLE;
	bool opened = spec->action == ACTION_OPEN && succeeded && file_of(s->result);

	// Every mount changes the table, so a mount call does not send it.
	if (spec->names[0] && !opened && spec->action != ACTION_MOUNT)
		send_foreign_mounts(s);
	if (!take_values(s))
		return 0;

	begin_record(s, spec->action);
	s->header.result = s->result;
	if (opened) {
		put_operand(s, 0, ARG_NONE, spec->names[0]);
		put_descriptor(s, 0, s->result, 0);
	} else if (spec->action == ACTION_CHROOT && succeeded) {
		put_operand(s, 0, ARG_NONE, spec->names[0]);
		put_root(s, 0, 0);
	} else {
		put_operand(s, 0, spec->dirs[0], spec->names[0]);
		put_operand(s, 1, spec->dirs[1], spec->names[1]);
	}
	if (spec->action == ACTION_FAILED_EXEC)
		put_failed_exec(s);
	return send_record(s);
}

// find_spec returns an entry of the call table, or NULL if that call is of no
// interest.
static __always_inline const volatile struct call_spec *find_spec(u64 call)
{
	barrier_var(call);
	if (call >= ABI_END)
		return NULL;
	const volatile struct call_spec *spec = &call_table[call];
	return spec->action ? spec : NULL;
}

static __always_inline void use_spec(struct scratch *s, const volatile struct call_spec *spec, u32 call)
{
	bpf_probe_read_kernel(&s->spec, sizeof(*spec), (void *)spec);
	s->header.call = call;
	s->args[ARG_CWD] = AT_FDCWD;
}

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
		emit_gap(pid, GAP_X32);
#endif
	// This runs for every system call on the machine, so the cheaper test comes
	// first.
	const volatile struct call_spec *spec = find_spec(call);
	if (!spec || !(pid = run_pid()))
		return 0;
	struct scratch *s = get_scratch(SLOT_SYSCALL, pid);
	if (!s)
		return 0;

	use_spec(s, spec, call);
	s->result = result;
	s->compat = compat;
	read_args(s->args, regs, compat);
	if (compat) {
		u64 block = (u32)s->args[2];
		for (int i = 1; i <= 6; i++)
			s->args[i] = call >= ABI_SOCKETCALL ? user_word(s, block, i - 1) : (u32)s->args[i];
	}
	if (s->spec.action >= ACTION_CONNECT)
		capture_socket_call(s, (u64)file_of(arg(s, s->spec.dirs[0])));
	else
		capture_call(s);
	return 0;
}
