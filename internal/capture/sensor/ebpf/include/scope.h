// SPDX-License-Identifier: (MIT OR GPL-2.0-only)

// Whether a task is the run's. Every program asks run_pid before it looks at
// more than the number of the task's call. Scope.Load, in Go, ties another
// object to the sensor's maps.

#pragma once

#include "read.h"

#define MAX_PID_NS_LEVEL 32

enum standing {
	HELD = 1, // tattle's own gate, until it becomes the command
	WATCHED,
};

// The inode of the recorder's pid namespace, or 0 for the initial one.
const volatile u32 scope_pid_ns;

// The run's living processes, wherever they have moved since they were born.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 32768);
	__type(key, u32);
	__type(value, enum standing);
} scope_members SEC(".maps");

// The run's cgroup. It is empty when only a process and its descendants are watched.
struct {
	__uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, u32);
} scope_cgroup SEC(".maps");

// pid_number returns what the recorder calls a struct pid, or 0 if it cannot see
// it. The function is global so that its loop is verified once.
__noinline int pid_number(u64 address)
{
	struct pid *pid = (struct pid *)address;
	struct upid *number = (void *)pid + bpf_core_field_offset(pid->numbers);
	u32 level = BPF_CORE_READ(pid, level);

	if (!scope_pid_ns)
		return BPF_CORE_READ(number, nr);
	for (u32 i = 1; i <= MAX_PID_NS_LEVEL && i <= level; i++) {
		number = (void *)number + bpf_core_type_size(struct upid);
		if (BPF_CORE_READ(number, ns, ns.inum) == scope_pid_ns)
			return BPF_CORE_READ(number, nr);
	}
	return 0;
}

// pid_of returns what the recorder calls a task's process, or 0.
static __always_inline u32 pid_of(struct task_struct *task)
{
	return scope_pid_ns ? pid_number((u64)BPF_CORE_READ(task, group_leader, thread_pid)) : task->tgid;
}

// run_pid returns the current process's pid, in the recorder's namespace, if it
// is the run's, and otherwise 0.
static __always_inline u32 run_pid(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	u32 pid = pid_of(task);
	enum standing *known = bpf_map_lookup_elem(&scope_members, &pid);

	if (known)
		return *known == WATCHED ? pid : 0;
	if (!pid || bpf_current_task_under_cgroup(&scope_cgroup, 0) != 1)
		return 0;

	// It was put into the cgroup from outside: follow it from now on.
	enum standing watched = WATCHED;
	if (task->signal->live.counter)
		bpf_map_update_elem(&scope_members, &pid, &watched, BPF_NOEXIST);
	return pid;
}
