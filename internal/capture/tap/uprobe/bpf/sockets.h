// SPDX-License-Identifier: (MIT OR GPL-2.0-only)

// The run's TCP connections that speak HTTP or TLS as clients.

#pragma once

#include "tap.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct tcp_sock___tap {
	u32 write_seq;
};
#pragma clang attribute pop

#define PROTO_TCP 6

enum speech { PLAIN = 1, TLS, IGNORED };

struct conn {
	u64 inode;
	u64 opened;
	enum speech speech;
	u32 reported; // the socket's write_seq after the last write that was sent up
};

// By the address of the struct sock, from its first request to its destruction.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 16384);
	__type(key, u64);
	__type(value, struct conn);
} conns SEC(".maps");

// How much of a TLS connection's cipher text user space wants.
enum want {
	WANT_TIME, // all, and time to hook the process
	WANT_BOTH,
	WANT_SENT,
	WANT_NONE,
};

// By the socket's inode. Only user space writes here.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 16384);
	__type(key, u64);
	__type(value, enum want);
} wants SEC(".maps");

struct endpoints {
	u8 local[16], remote[16];
	u16 local_port, remote_port;
};

static __always_inline enum want want_of(struct conn *conn)
{
	enum want *want = bpf_map_lookup_elem(&wants, &conn->inode);

	return want ? *want : WANT_TIME;
}

// An opening is the first bytes of a read or a write, padded with zeros.
union opening {
	u8 bytes[16];
	u32 word;
	u64 long_word;
};

#define WORD(s) ((u32)(s)[0] | (u32)(s)[1] << 8 | (u32)(s)[2] << 16 | (u32)(s)[3] << 24)

static __always_inline bool is_hello(const union opening *o, u8 type)
{
	return o->bytes[0] == 22 && o->bytes[1] == 3 && o->bytes[2] <= 4 && o->bytes[5] == type && o->bytes[6] == 0;
}

#define is_client_hello(o) is_hello(o, 1)
#define is_server_hello(o) is_hello(o, 2)

static __always_inline bool is_tls_data(const union opening *o)
{
	return (o->word & 0xffffff) == 0x030317 && o->bytes[3] <= 0x48;
}

static __always_inline bool is_request(const union opening *o)
{
	u32 w = o->word;

	return w == WORD("GET ") || w == WORD("POST") || w == WORD("PUT ") || w == WORD("HEAD") || w == WORD("DELE") ||
	       w == WORD("PATC") || w == WORD("OPTI") || w == WORD("CONN") || w == WORD("PRI ");
}

static __always_inline bool is_response(const union opening *o)
{
	return o->word == WORD("HTTP") && o->bytes[4] == '/';
}

// follow starts to follow a socket, and tells user space unless kind is 0.
__noinline int follow(u64 address, u32 pid, u32 kind, u32 flags)
{
	struct sock *sk = (struct sock *)address;
	struct conn conn = {
		.inode = BPF_CORE_READ(sk, sk_socket, file, f_inode, i_ino),
		.opened = bpf_ktime_get_ns(),
		.speech = !kind || flags ? IGNORED : kind == TLS_OPEN ? TLS : PLAIN,
	};
	struct record head = {.id = conn.inode, .pid = pid, .size = sizeof(struct endpoints), .kind = kind, .flags = flags};

	if (kind) {
		struct record *r = begin(&head, sizeof(struct endpoints));
		if (!r) {
			count_loss();
			return 0;
		}
		struct endpoints *e = (void *)(r + 1);
		*e = (struct endpoints){
			.local[10] = 0xff, .local[11] = 0xff, .remote[10] = 0xff, .remote[11] = 0xff,
			.local_port = BPF_CORE_READ(sk, __sk_common.skc_num),
			.remote_port = bpf_ntohs(BPF_CORE_READ(sk, __sk_common.skc_dport)),
		};
		if (BPF_CORE_READ(sk, __sk_common.skc_family) == AF_INET) {
			bpf_core_read(e->local + 12, 4, &sk->__sk_common.skc_rcv_saddr);
			bpf_core_read(e->remote + 12, 4, &sk->__sk_common.skc_daddr);
		} else if (bpf_core_field_exists(sk->__sk_common.skc_v6_daddr)) {
			bpf_core_read(e->local, 16, &sk->__sk_common.skc_v6_rcv_saddr);
			bpf_core_read(e->remote, 16, &sk->__sk_common.skc_v6_daddr);
		}
		bpf_ringbuf_submit(r, 0);
	}
	// A reader and a writer may both get here; only TLS replaces what came before.
	long err = bpf_map_update_elem(&conns, &address, &conn, kind == HTTP_OPEN ? BPF_NOEXIST : BPF_ANY);
	if (err && !bpf_map_lookup_elem(&conns, &address))
		count_loss();
	return 0;
}
