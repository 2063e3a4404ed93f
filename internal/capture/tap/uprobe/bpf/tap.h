// SPDX-License-Identifier: (MIT OR GPL-2.0-only)

// What the tap's two objects share: who may be tapped, and how bytes are sent
// to user space.

#pragma once

#include "scope.h"

enum kind {
	HTTP_OPEN = 1, // id: socket; data: struct endpoints
	TLS_OPEN,      // likewise
	QUIC_OPEN,     // likewise
	SOCKET_DATA,   // id: socket
	SOCKET_EOF,    // id: socket
	SOCKET_CLOSE,  // id: socket
	SESSION_DATA,  // id: session; aux: the socket written during the call, or 0
	SESSION_FREE,  // id: session
	CIPHER_DATA,   // id: thread; the plain text of one TLS record
	CIPHER_TAG,    // id: thread; aux: the end of that record's authentication tag
	STDIO_DATA,    // id: the inode of the server's input
} __attribute__((packed));

enum flag {
	OUT = 1,	  // from the client to the server
	LOST = 2,	  // bytes are missing before these
	FIRST = 4,	  // starts a call's data, or a server's input
	EARLY = 8,	  // read while a write, not yet reported, was under way
	INNER_TYPE = 16,  // the TLS record ends in its content type, as in version 1.3
	PRIVILEGED = 32,  // the process has rights that the run's user lacks
	MIDSTREAM = 64,	  // the handshake was not seen
	MORE = 128,	  // the same call's data goes on in the next record
} __attribute__((packed));

// A record is followed by size bytes of data, and then by padding.
struct record {
	u64 time, id, aux;
	u32 pid;
	u16 size;
	enum kind kind;
	u8 flags;
};

#define RING_SIZE (16 << 20)
#define MAX_PIECE (16 << 10)

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, RING_SIZE);
} records SEC(".maps");

// How many records could not be sent.
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, u64);
} lost_count SEC(".maps");

struct direction {
	u64 id;
	u32 pid;
	u16 kind, out;
};

// The directions of streams whose next record must say that bytes are missing.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1024);
	__type(key, struct direction);
	__type(value, bool);
} broken SEC(".maps");

struct last_write {
	u64 time, socket;
};

// Each thread's latest write to a TLS socket. If it falls within a call of
// SSL_write, it ties the session to the socket.
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 2048);
	__type(key, u32);
	__type(value, struct last_write);
} last_writes SEC(".maps");

// The user who may read the record.
const volatile u32 run_uid;

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct user_namespace___tap {
	struct user_namespace___tap *parent;
	int level;
	kuid_t owner;
};

typedef struct {
	u32 val;
} kgid_t___tap;

struct cred___tap {
	kuid_t uid, euid, suid;
	kgid_t___tap gid, egid, sgid;
	struct user_namespace___tap *user_ns;
};

// The set's type has changed, but not its size.
struct cred___array {
	struct {
		u32 cap[2];
	} cap_permitted;
};

struct cred___word {
	struct {
		u64 val;
	} cap_permitted;
};
#pragma clang attribute pop

// may_tap says whether the run's user could read the current process's memory
// without us. A setuid or setgid program, or one with capabilities, holds secrets
// that are not that user's.
__noinline int may_tap(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct cred___tap *cred = (void *)task->cred;
	struct user_namespace___tap *ns = cred->user_ns;
	u32 uid = cred->uid.val, gid = cred->gid.val;
	u64 caps = ~0;

	if (ns->level > 0 && ns->owner.val == run_uid)
		return true;
	if (task->mm->exe_file->f_inode->i_mode & 06000) // though it may have dropped its rights since
		return false;
	if (cred->euid.val != uid || cred->suid.val != uid || cred->egid.val != gid || cred->sgid.val != gid)
		return false;
	if (run_uid == 0)
		return true;
	if (bpf_core_field_exists(((struct cred___word *)cred)->cap_permitted.val))
		bpf_core_read(&caps, sizeof(caps), &((struct cred___word *)cred)->cap_permitted.val);
	else
		bpf_core_read(&caps, sizeof(caps), &((struct cred___array *)cred)->cap_permitted.cap);
	return uid == run_uid && !caps;
}

static __always_inline void count_loss(void)
{
	u32 zero = 0;
	u64 *count = bpf_map_lookup_elem(&lost_count, &zero);

	if (count)
		__sync_fetch_and_add(count, 1);
}

static __always_inline struct direction direction_of(const struct record *head)
{
	return (struct direction){
		.id = head->id,
		.pid = head->kind == SOCKET_DATA ? 0 : head->pid, // processes share sockets
		.kind = head->kind,
		.out = head->flags & OUT,
	};
}

// lose notes that bytes of head's stream were not sent.
static __always_inline void lose(const struct record *head)
{
	struct direction key = direction_of(head);
	bool yes = true;

	bpf_map_update_elem(&broken, &key, &yes, BPF_ANY);
	count_loss();
}

// begin reserves a record. Stamping it afterwards means that an empty ring proves
// that nothing older is on its way.
static __always_inline struct record *begin(const struct record *head, u32 room)
{
	struct record *r = bpf_ringbuf_reserve(&records, sizeof(*r) + room, 0);

	if (r) {
		*r = *head;
		r->time = bpf_ktime_get_ns();
	}
	return r;
}

// send_head sends a record without data.
static __always_inline void send_head(const struct record *head)
{
	struct record *r = begin(head, 0);

	if (r)
		bpf_ringbuf_submit(r, 0);
	else
		count_loss();
}

struct span {
	u64 base, size;
};

// A source is user memory: a span, and then an array of further ones (iovecs).
struct source {
	struct span span;
	u64 more;
	u64 size; // in all
};

struct progress {
	struct record head;
	struct source left;
};

// send_piece sends up to room bytes. Records come in a few fixed sizes because
// the ring wants constants, and a per-CPU buffer is unsafe in a uprobe, which
// can be preempted.
static __always_inline long send_piece(struct progress *p, u64 size, u32 room)
{
	struct record *r = begin(&p->head, room);

	if (!r)
		return 1;
	barrier_var(size);
	if (size > room)
		size = room;
	r->size = size;
	if (size < p->left.size)
		r->flags |= MORE;
	if (bpf_probe_read_user(r + 1, size, (void *)p->left.span.base)) {
		bpf_ringbuf_discard(r, 0);
		return 1;
	}
	bpf_ringbuf_submit(r, 0);
	p->head.flags &= ~(LOST | FIRST);
	p->left.span.base += size;
	p->left.span.size -= size;
	p->left.size -= size;
	return !p->left.size;
}

static long send_next(u32 index, struct progress *p)
{
	u64 size = p->left.span.size < p->left.size ? p->left.span.size : p->left.size;

	if (!size) {
		p->left.more += sizeof(struct span);
		return bpf_probe_read_user(&p->left.span, sizeof(struct span), (struct span *)p->left.more - 1) != 0;
	}
	if (size <= 256)
		return send_piece(p, size, 256);
	if (size <= MAX_PIECE / 2)
		return send_piece(p, size, 2048);
	return send_piece(p, size, MAX_PIECE);
}

// send sends all of source, in records like head.
__noinline int send(const struct record *head, const struct source *source)
{
	if (!head || !source || !source->size)
		return 0;

	struct progress p = {*head, *source};
	struct direction key = direction_of(head);

	if (bpf_map_lookup_elem(&broken, &key)) {
		bpf_map_delete_elem(&broken, &key);
		p.head.flags |= LOST;
	}
	bpf_loop(1 << 16, send_next, &p, 0);
	if (p.left.size)
		lose(head);
	return 0;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
