// SPDX-License-Identifier: (MIT OR GPL-2.0-only)

// The tracking of the run's TCP connections that are HTTP or TLS clients.

#pragma once

#include "tap.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct tcp_sock___tap {
	u32 write_seq;
	u64 bytes_sent;
};
#pragma clang attribute pop

#define PROTO_TCP 6

// An IGNORED connection is a server's, or one that has been reported as unread.
enum protocol { HTTP = 1, TLS, IGNORED };

struct conn {
	u64 inode;
	u64 opened; // when tracking began
	enum protocol protocol;
	u32 reported_seq; // the socket's write_seq after the last write that was reported
	u32 first_seq;	  // the TCP sequence number of the first ClientHello, or 0
	u64 over_limit;	  // when the send limit first held a segment after the last write, or 0
};

// The tracked connections, by the address of their struct sock. An entry lasts from the
// first request until the socket is destroyed.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 16384);
	__type(key, u64);
	__type(value, struct conn);
} conns SEC(".maps");

// Which directions of a TLS connection's ciphertext are copied to user space.
enum copy_mode {
	COPY_AND_HOLD, // both, and the ClientHello is held until the probes are attached
	COPY_BOTH,
	COPY_SENT,
	COPY_NONE,
};

// The copy mode of each TLS connection, by the socket's inode. Only user space writes to
// this map.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 16384);
	__type(key, u64);
	__type(value, enum copy_mode);
} copy_modes SEC(".maps");

// How many bytes a TLS connection may send, from its ClientHello on, by the socket's inode.
// User space sets a limit to hold a request back until it has found the session keys.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 16384);
	__type(key, u64);
	__type(value, u32);
} send_limits SEC(".maps");

struct endpoints {
	u8 local[16], remote[16];
	u16 local_port, remote_port;
};

static __always_inline enum copy_mode copy_mode_of(struct conn *conn)
{
	enum copy_mode *mode = bpf_map_lookup_elem(&copy_modes, &conn->inode);

	return mode ? *mode : COPY_AND_HOLD;
}

// A prefix is the first bytes of a read or a write, padded with zeros.
union prefix {
	u8 bytes[16];
	u32 word;
	u64 long_word;
};

#define WORD(s) ((u32)(s)[0] | (u32)(s)[1] << 8 | (u32)(s)[2] << 16 | (u32)(s)[3] << 24)

// is_hello reports whether a TLS handshake record starts with a message of the given type.
static __always_inline bool is_hello(const union prefix *start, u8 type)
{
	return start->bytes[0] == 22 && start->bytes[1] == 3 && start->bytes[2] <= 4 && start->bytes[5] == type && start->bytes[6] == 0;
}

#define is_client_hello(start) is_hello(start, 1)
#define is_server_hello(start) is_hello(start, 2)

static __always_inline bool is_tls_data(const union prefix *start)
{
	return (start->word & 0xffffff) == 0x030317 && start->bytes[3] <= 0x48;
}

static __always_inline bool is_request(const union prefix *start)
{
	u32 w = start->word;

	return w == WORD("GET ") || w == WORD("POST") || w == WORD("PUT ") || w == WORD("HEAD") || w == WORD("DELE") ||
	       w == WORD("PATC") || w == WORD("OPTI") || w == WORD("CONN") || w == WORD("PRI ");
}

static __always_inline bool is_response(const union prefix *start)
{
	return start->word == WORD("HTTP") && start->bytes[4] == '/';
}

// track_socket adds a socket to conns, and reports it to user space in a record of the
// given kind. If kind is 0 there is no report, and the socket is ignored from now on.
__noinline int track_socket(u64 address, u32 pid, u32 kind, u32 flags)
{
	struct sock *sk = (struct sock *)address;
	struct conn conn = {
		.inode = BPF_CORE_READ(sk, sk_socket, file, f_inode, i_ino),
		.opened = bpf_ktime_get_ns(),
		.protocol = !kind || flags ? IGNORED : kind == TLS_OPEN ? TLS : HTTP,
	};
	struct record head = {.id = conn.inode, .pid = pid, .size = sizeof(struct endpoints), .kind = kind, .flags = flags};

	if (kind) {
		struct record *r = reserve_record(&head, sizeof(struct endpoints));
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
	// A reading and a writing thread may both get here for HTTP. Only TLS replaces an
	// entry.
	long err = bpf_map_update_elem(&conns, &address, &conn, kind == HTTP_OPEN ? BPF_NOEXIST : BPF_ANY);
	if (err && !bpf_map_lookup_elem(&conns, &address))
		count_loss();
	return 0;
}
