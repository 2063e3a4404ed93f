// SPDX-License-Identifier: (MIT OR GPL-2.0-only)

// Fast reads of kernel memory, for the code that runs on every open or read.

#pragma once

#include "kernel.h"

// bpf_rdonly_cast (Linux 6.2) makes an address safe to load from directly, which
// is many times faster than bpf_probe_read_kernel. On a kernel without it,
// Scope.Load, in Go, removes the calls.
extern void *bpf_rdonly_cast(const void *address, u32 type) __ksym __weak;

// read_integer returns the integer at a kernel address, or 0 if the address is not
// mapped. It casts to a struct of integers so that the verifier does not treat the
// result as a pointer.
static __always_inline u64 read_integer(const void *address, const u32 size)
{
	if (bpf_rdonly_cast) {
		volatile void *p = bpf_rdonly_cast(address, bpf_core_type_id_kernel(struct timespec64));
		return size == 8 ? *(volatile u64 *)p : size == 4 ? *(volatile u32 *)p : *(volatile u16 *)p;
	}
	u64 number = 0;
	bpf_probe_read_kernel(&number, size, address);
	return number;
}

// READ is a fast BPF_CORE_READ of one field of 2, 4 or 8 bytes. It makes a program
// longer, and so slower to load. Use BPF_CORE_READ in code that seldom runs.
#define READ(object, field) \
	((typeof((object)->field))read_integer(__builtin_preserve_access_index(&(object)->field), sizeof((object)->field)))

// file_of returns the file behind one of the current task's descriptors, or NULL.
static __always_inline struct file *file_of(int fd)
{
	struct fdtable *table = bpf_get_current_task_btf()->files->fdt;

	if ((unsigned int)fd >= table->max_fds)
		return NULL;
	struct file **files = READ(table, fd);
	return (struct file *)read_integer(files + fd, sizeof(*files));
}
