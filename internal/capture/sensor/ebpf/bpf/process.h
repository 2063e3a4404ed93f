// SPDX-License-Identifier: (MIT OR GPL-2.0-only)

// Forks, execs and exits. These programs also maintain scope_members.

#pragma once

#include "path.h"
#include "scope.h"

#define CLONE_THREAD 0x10000
#define CLONE_NAMESPACES 0x7e020080
#define SIGNAL_GROUP_EXIT 4

const volatile u32 max_argv;

// innermost returns a pid's number in the namespace that it was created in.
static __always_inline struct upid *innermost(struct pid *pid)
{
	return (void *)pid + bpf_core_field_offset(pid->numbers) +
	       BPF_CORE_READ(pid, level) * bpf_core_type_size(struct upid);
}

SEC("tp_btf/task_newtask")
int BPF_PROG(on_fork, struct task_struct *child, u64 flags)
{
	if (flags & CLONE_THREAD)
		return 0;
	u32 parent = run_pid(), pid = pid_of(child);
	if (!parent) {
		// A process outside the run must not become a member by reusing a pid.
		bpf_map_delete_elem(&scope_members, &pid);
		return 0;
	}

	if (flags & CLONE_NAMESPACES) {
		struct header record = {.action = ACTION_CLONE, .pid = parent, .values = {flags}};
		emit(&record, sizeof(record));
	}
	struct upid *inner = innermost(BPF_CORE_READ(child, thread_pid));
	struct header record = {
		.action = ACTION_FORK,
		.pid = pid,
		.values = {parent, BPF_CORE_READ(inner, ns, ns.inum), BPF_CORE_READ(inner, nr)},
	};
	emit(&record, sizeof(record));

	enum member_state active = MEMBER_ACTIVE;
	if (bpf_map_update_elem(&scope_members, &pid, &active, BPF_ANY))
		emit_gap(pid, GAP_TOO_MANY_PROCESSES);
	return 0;
}

// send_arguments sends one part of the arguments. It reads the new program's own
// copy, which no other thread can change.
static long send_arguments(u32 i, struct loop *loop)
{
	struct scratch *s = loop->s;
	struct mm_struct *mm = bpf_get_current_task_btf()->mm;
	u64 from = mm->arg_start + i * PATH_MAX, end = mm->arg_end;

	if (from >= end)
		return 1;
	begin_record(s, ACTION_ARGUMENTS);
	s->header.values[0] = i * PATH_MAX;
	open_field(s, TAG_BYTES, 0);
	append_user(s, from, end - from);
	close_field(s, 0, 0);
	send_record(s);
	return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task, int old_tid, struct linux_binprm *binary)
{
	u32 pid = pid_of(task);
	enum member_state *known = bpf_map_lookup_elem(&scope_members, &pid);

	if (known)
		*known = MEMBER_ACTIVE;
	else if (!run_pid())
		return 0;
	struct scratch *s = get_scratch(SLOT_EXEC, pid);
	if (!s)
		return 0;

	const char *name = BPF_CORE_READ(binary, filename);
	bool script = name != BPF_CORE_READ(binary, interp);
	if (script)
		send_foreign_mounts(s);
	bpf_loop(max_argv / PATH_MAX, send_arguments, &(struct loop){s}, 0);

	begin_record(s, ACTION_EXEC);
	s->header.values[0] = task->cred->euid.val;
	s->header.values[1] = task->mm->arg_end - task->mm->arg_start;
	put_struct_path(s, OPERAND_PROGRAM, &binary->file->f_path, 0);
	put_name(s, script ? OPERAND_SCRIPT : OPERAND_PROGRAM, (u64)name, true);
	if (script)
		put_base(s, OPERAND_SCRIPT, AT_FDCWD);
	put_descriptor(s, OPERAND_CWD, AT_FDCWD, 0);
	for (int fd = 0; fd < 3; fd++)
		put_descriptor(s, OPERAND_STDIN + fd, fd, 0);
	return send_record(s);
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_exit, struct task_struct *task)
{
	struct signal_struct *group = task->signal;

	if (group->live.counter)
		return 0;
	u32 pid = pid_of(task);
	enum member_state *known = bpf_map_lookup_elem(&scope_members, &pid);
	if (!known)
		return 0;
	// Two threads can both see that no thread is left. Only one succeeds in
	// deleting the entry, and reports the exit.
	bool active = *known == MEMBER_ACTIVE;
	if (bpf_map_delete_elem(&scope_members, &pid) || !active)
		return 0;

	struct header record = {
		.action = ACTION_EXIT,
		.pid = pid,
		.values = {group->flags & SIGNAL_GROUP_EXIT ? group->group_exit_code : task->group_leader->exit_code},
	};
	emit(&record, sizeof(record));
	return 0;
}
