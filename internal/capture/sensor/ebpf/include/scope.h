// SPDX-License-Identifier: (MIT OR GPL-2.0-only)

// The scope: which tasks belong to the run. Every program calls run_pid before it
// reads anything of a task but its system call number. Scope.Load, in Go, makes
// other BPF objects share the sensor's copies of these maps.

#pragma once

#include "read.h"

#define MAX_PID_NS_LEVEL 32

enum member_state {
	MEMBER_PENDING = 1, // tattle's exec gate, which is not recorded until it executes the command
	MEMBER_ACTIVE,
};

// The inode of the recorder's pid namespace, or 0 for the initial one.
const volatile u32 scope_pid_ns;

// The run's live processes, by pid. A process stays here if it leaves the cgroup.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 32768);
	__type(key, u32);
	__type(value, enum member_state);
} scope_members SEC(".maps");

// The run's cgroup. It is empty when only a process and its descendants are watched.
struct {
	__uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, u32);
} scope_cgroup SEC(".maps");

// pid_number returns the number of a struct pid in the recorder's pid namespace,
// or 0 if it has none there. The function is global so that its loop is verified
// only once.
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

// pid_of returns the pid of a task's process in the recorder's namespace, or 0.
static __always_inline u32 pid_of(struct task_struct *task)
{
	return scope_pid_ns ? pid_number((u64)BPF_CORE_READ(task, group_leader, thread_pid)) : task->tgid;
}

// run_pid returns the current process's pid in the recorder's namespace, or 0 if
// the process is not part of the run.
static __always_inline u32 run_pid(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	u32 pid = pid_of(task);
	enum member_state *known = bpf_map_lookup_elem(&scope_members, &pid);

	if (known)
		return *known == MEMBER_ACTIVE ? pid : 0;
	if (!pid || bpf_current_task_under_cgroup(&scope_cgroup, 0) != 1)
		return 0;

	// The process was moved into the cgroup from outside. Follow it from now on.
	enum member_state active = MEMBER_ACTIVE;
	if (task->signal->live.counter)
		bpf_map_update_elem(&scope_members, &pid, &active, BPF_NOEXIST);
	return pid;
}
