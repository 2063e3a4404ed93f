// SPDX-License-Identifier: (MIT OR GPL-2.0-only)

// Building records and sending them.
//
// Functions marked __noinline and not static are verified once, and not at
// every call, which is what keeps loading quick. The verifier makes them check
// their pointers for NULL. Older kernels allow calls to nest only eight deep,
// which a Unix socket's path uses up; test/guest finds one too many.

#pragma once

#include "record.h"

#define PATH_MAX 4096
#define NAME_MAX 255
#define AT_FDCWD -100

// No field is begun past ROOM, so that the longest still fits in the draft.
#define ROOM (27 << 10)
#define FIELD_MAX (PATH_MAX + NAME_MAX + 1)

const volatile u64 high_water;

u64 dropped;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

// A draft is a record being built, and the state of the call and of the loops
// that fill it. The verifier does not follow values kept here, so it need not
// go round a loop more than once.
struct draft {
	u64 args[8]; // by enum arg
	struct recipe recipe;
	bool compat; // the caller's pointers have 32 bits
	s32 result;

	struct mount *mount, *next_mount;
	struct dentry *dentry, *mount_root;
	struct socket *socket;
	bool whole; // the loop reached its end

	u32 size, field_at;
	union {
		struct header header;
		u8 bytes[ROOM + sizeof(struct field) + FIELD_MAX];
	};
};

// Each program has its own draft, as one may interrupt another.
enum slot { SLOT_SYSCALL, SLOT_EXEC, SLOT_SUBMIT, SLOT_COMPLETE, SLOT_COUNT };

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, SLOT_COUNT);
	__type(key, u32);
	__uint(value_size, sizeof(struct draft));
} drafts SEC(".maps");

// What bpf_loop hands to its callback, which must be on the stack.
struct loop {
	struct draft *d;
};

static __always_inline struct draft *draft_of(u32 slot, u32 pid)
{
	struct draft *d = bpf_map_lookup_elem(&drafts, &slot);

	if (d)
		d->header = (struct header){.pid = pid};
	return d;
}

static __always_inline u64 arg(struct draft *d, u8 which)
{
	return d->args[which & 7];
}

// emit stamps a record and sends it. The reader comes by on its own, so it is
// woken only when the ring is filling up.
static __always_inline void emit(struct header *record, u64 size)
{
	bool high = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > high_water;

	record->time = bpf_ktime_get_ns();
	if (bpf_ringbuf_output(&ring, record, size, high ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
		__sync_fetch_and_add(&dropped, 1);
}

static __always_inline void emit_unseen(u32 pid, enum unseen what)
{
	struct header record = {.action = ACTION_UNSEEN, .pid = pid, .values = {what}};

	emit(&record, sizeof(record));
}

static __always_inline void begin(struct draft *d, enum action action)
{
	d->header.action = action;
	d->size = sizeof(struct header);
}

__noinline int finish(struct draft *d)
{
	if (!d)
		return 0;
	u64 size = d->size;
	if (size <= sizeof(d->bytes))
		emit(&d->header, size);
	return 0;
}

// at returns the place of an offset in the record, with room for one field.
static __always_inline void *at(struct draft *d, u64 offset)
{
	barrier_var(offset);
	return offset > ROOM ? NULL : d->bytes + offset;
}

// open_field begins a field and returns where its bytes go, or NULL.
static __always_inline void *open_field(struct draft *d, enum tag tag, u8 operand)
{
	struct field *field = at(d, d->size);

	if (!field)
		return NULL;
	*field = (struct field){.tag = tag, .operand = operand};
	d->field_at = d->size;
	d->size += sizeof(*field);
	return field + 1;
}

// close_field ends the open field after size more bytes.
static __always_inline void close_field(struct draft *d, u32 size, u32 word)
{
	struct field *field = at(d, d->field_at);

	if (!field)
		return;
	d->size += size;
	field->size = d->size - d->field_at - sizeof(*field);
	field->word = word;
}

// append_user adds up to PATH_MAX bytes of the caller's memory to the open field.
__noinline int append_user(struct draft *d, u64 from, u64 size)
{
	if (!d)
		return -1;
	void *to = at(d, d->size);
	if (size > PATH_MAX)
		size = PATH_MAX;
	if (!to || bpf_probe_read_user(to, size, (void *)from))
		return -1;
	d->size += size;
	return size;
}

// user_word reads the index'th of the caller's pointer-sized words, or gives 0.
static __always_inline u64 user_word(struct draft *d, u64 array, u64 index)
{
	u64 word = 0, size = d->compat ? 4 : 8;

	bpf_probe_read_user(&word, size, (void *)(array + index * size));
	return word;
}
