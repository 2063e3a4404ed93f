// SPDX-License-Identifier: (MIT OR GPL-2.0-only)

// Building records and sending them.
//
// The verifier checks a global (not static) __noinline function once, instead of
// at every call, which keeps loading fast. It requires such a function to check
// its pointer arguments for NULL. Older kernels allow only eight nested calls, all
// of which a Unix socket's path needs. test/guest detects a ninth.

#pragma once

#include "record.h"

#define PATH_MAX 4096
#define NAME_MAX 255
#define AT_FDCWD -100

// No field starts after this offset, so that the longest field still fits in the
// buffer.
#define MAX_FIELD_OFFSET (27 << 10)
#define FIELD_MAX (PATH_MAX + NAME_MAX + 1)

const volatile u64 high_water;

u64 dropped;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

// A scratch is per-CPU working memory: the record being built, the current call,
// and the state of the loops that fill the record. The verifier does not track
// values in a map, so it checks each loop's body only once.
struct scratch {
	u64 args[8]; // by enum arg
	struct call_spec spec;
	bool compat; // the caller's pointers have 32 bits
	s32 result;

	struct mount *mount, *next_mount;
	struct dentry *dentry, *mount_root;
	struct socket *socket;
	bool complete; // the last loop ran to its end

	u32 size, field_at;
	union {
		struct header header;
		u8 bytes[MAX_FIELD_OFFSET + sizeof(struct field) + FIELD_MAX];
	};
};

// Each program has its own scratch, because one program may interrupt another.
enum slot { SLOT_SYSCALL, SLOT_EXEC, SLOT_SUBMIT, SLOT_COMPLETE, SLOT_COUNT };

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, SLOT_COUNT);
	__type(key, u32);
	__uint(value_size, sizeof(struct scratch));
} scratch_buffers SEC(".maps");

// The context that bpf_loop passes to its callback. It must be on the stack.
struct loop {
	struct scratch *s;
};

static __always_inline struct scratch *get_scratch(u32 slot, u32 pid)
{
	struct scratch *s = bpf_map_lookup_elem(&scratch_buffers, &slot);

	if (s)
		s->header = (struct header){.pid = pid};
	return s;
}

static __always_inline u64 arg(struct scratch *s, u8 which)
{
	return s->args[which & 7];
}

// emit timestamps a record and puts it in the ring buffer. The reader polls, so it
// is woken only above the high-water mark.
static __always_inline void emit(struct header *record, u64 size)
{
	bool high = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > high_water;

	record->time = bpf_ktime_get_ns();
	if (bpf_ringbuf_output(&ring, record, size, high ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
		__sync_fetch_and_add(&dropped, 1);
}

static __always_inline void emit_gap(u32 pid, enum gap what)
{
	struct header record = {.action = ACTION_GAP, .pid = pid, .values = {what}};

	emit(&record, sizeof(record));
}

static __always_inline void begin_record(struct scratch *s, enum action action)
{
	s->header.action = action;
	s->size = sizeof(struct header);
}

__noinline int send_record(struct scratch *s)
{
	if (!s)
		return 0;
	u64 size = s->size;
	if (size <= sizeof(s->bytes))
		emit(&s->header, size);
	return 0;
}

// record_at returns a pointer to an offset in the record, or NULL if there is no
// room there for a whole field.
static __always_inline void *record_at(struct scratch *s, u64 offset)
{
	barrier_var(offset);
	return offset > MAX_FIELD_OFFSET ? NULL : s->bytes + offset;
}

// open_field begins a field and returns where its bytes go, or NULL.
static __always_inline void *open_field(struct scratch *s, enum tag tag, u8 operand)
{
	struct field *field = record_at(s, s->size);

	if (!field)
		return NULL;
	*field = (struct field){.tag = tag, .operand = operand};
	s->field_at = s->size;
	s->size += sizeof(*field);
	return field + 1;
}

// close_field ends the open field after size more bytes.
static __always_inline void close_field(struct scratch *s, u32 size, u32 aux)
{
	struct field *field = record_at(s, s->field_at);

	if (!field)
		return;
	s->size += size;
	field->size = s->size - s->field_at - sizeof(*field);
	field->aux = aux;
}

// append_user adds up to PATH_MAX bytes of the caller's memory to the open field.
__noinline int append_user(struct scratch *s, u64 from, u64 size)
{
	if (!s)
		return -1;
	void *to = record_at(s, s->size);
	if (size > PATH_MAX)
		size = PATH_MAX;
	if (!to || bpf_probe_read_user(to, size, (void *)from))
		return -1;
	s->size += size;
	return size;
}

// user_word reads one element of an array of pointer-sized words in the caller's
// memory, or returns 0.
static __always_inline u64 user_word(struct scratch *s, u64 array, u64 index)
{
	u64 word = 0, size = s->compat ? 4 : 8;

	bpf_probe_read_user(&word, size, (void *)(array + index * size));
	return word;
}
