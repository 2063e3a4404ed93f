// SPDX-License-Identifier: (MIT OR GPL-2.0-only)

// Reading the kernel's memory, on the paths that every open or read takes.

#pragma once

#include "kernel.h"

// This makes an address safe to load from, which is many times quicker than the
// helper that copies. Scope.Load, in Go, takes it out for a kernel without it.
extern void *bpf_rdonly_cast(const void *address, u32 type) __ksym __weak;

// peek returns the number at an address, or 0 if nothing is there. It is cast
// to a struct of numbers, so that the verifier sees no pointer in the result.
static __always_inline u64 peek(const void *address, const u32 size)
{
	if (bpf_rdonly_cast) {
		volatile void *p = bpf_rdonly_cast(address, bpf_core_type_id_kernel(struct timespec64));
		return size == 8 ? *(volatile u64 *)p : size == 4 ? *(volatile u32 *)p : *(volatile u16 *)p;
	}
	u64 number = 0;
	bpf_probe_read_kernel(&number, size, address);
	return number;
}

// READ is a quick BPF_CORE_READ of one field, of 2, 4 or 8 bytes. It makes a
// program longer, and so slower to load: rare paths do without.
#define READ(object, field) \
	((typeof((object)->field))peek(__builtin_preserve_access_index(&(object)->field), sizeof((object)->field)))

// file_of returns the file behind one of the current task's descriptors, or NULL.
static __always_inline struct file *file_of(int fd)
{
	struct fdtable *table = bpf_get_current_task_btf()->files->fdt;

	if ((unsigned int)fd >= table->max_fds)
		return NULL;
	struct file **files = READ(table, fd);
	return (struct file *)peek(files + fd, sizeof(*files));
}
