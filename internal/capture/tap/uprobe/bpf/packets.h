// SPDX-License-Identifier: (MIT OR GPL-2.0-only)

// The packets that leave the run's cgroup, where a TLS handshake can be made to wait.

#pragma once

#include "sockets.h"

// The longest that a ClientHello waits for its sender to be hooked.
const volatile u64 max_hold_ns;

#define PROTO_UDP 17

// The kernel's stable struct, as far as it is used.
struct __sk_buff {
	u32 len;
	u32 others[41];
	void *sk;
};

// The sockets that have been reported as speaking QUIC, by inode.
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1024);
	__type(key, u64);
	__type(value, bool);
} quic_sockets SEC(".maps");

// sender returns the process that is sending, or 0 when the kernel itself is.
static __always_inline u32 sender(void)
{
	u32 pid = pid_of(bpf_get_current_task_btf());

	return bpf_map_lookup_elem(&scope_members, &pid) ? pid : 0;
}

// notice_quic reports a socket's first Initial packet (RFC 9000, 14.1 and 17.2.2),
// since no hook reads QUIC.
static __always_inline void notice_quic(struct __sk_buff *skb, u64 sk, bool v4, u32 udp)
{
	struct endpoints e = {.local[10] = 0xff, .local[11] = 0xff, .remote[10] = 0xff, .remote[11] = 0xff};
	struct {
		__be16 source, dest, size, sum;
		u8 form;
		__be32 version;
	} __attribute__((packed)) p;
	bool yes = true;

	if (skb->len < 1200 || bpf_skb_load_bytes(skb, udp, &p, sizeof(p)) || (p.form & 0xb0) != 0x80 || p.version != bpf_htonl(1))
		return;

	struct record head = {
		.id = BPF_CORE_READ((struct sock *)sk, sk_socket, file, f_inode, i_ino),
		.pid = sender(), .size = sizeof(e), .kind = QUIC_OPEN,
	};
	if (!head.pid || bpf_map_update_elem(&quic_sockets, &head.id, &yes, BPF_NOEXIST))
		return;
	if (v4) {
		bpf_skb_load_bytes(skb, 12, e.local + 12, 4);
		bpf_skb_load_bytes(skb, 16, e.remote + 12, 4);
	} else {
		bpf_skb_load_bytes(skb, 8, e.local, 16);
		bpf_skb_load_bytes(skb, 24, e.remote, 16);
	}
	e.local_port = bpf_ntohs(p.source);
	e.remote_port = bpf_ntohs(p.dest);

	struct record *r = begin(&head, sizeof(e));
	if (!r)
		return count_loss();
	*(struct endpoints *)(r + 1) = e;
	bpf_ringbuf_submit(r, 0);
}

static __always_inline bool carries_client_hello(struct __sk_buff *skb, u32 tcp)
{
	union opening o;
	u8 offset;

	return !bpf_skb_load_bytes(skb, tcp + 12, &offset, 1) &&
	       !bpf_skb_load_bytes(skb, tcp + (offset >> 4) * 4, &o, sizeof(o)) && is_client_hello(&o);
}

enum { WAIT, PASS };

// on_packet is attached to the run's cgroup, and sees no other's packets. A segment
// that it refuses stays in the socket's queue, and TCP sends it later: the process
// notices nothing but a slow network, and nothing outlasts the recorder.
SEC("cgroup_skb/egress")
int on_packet(struct __sk_buff *skb)
{
	void *pointer = skb->sk;
	u8 ip[10];
	u64 sk;

	bpf_probe_read_kernel(&sk, sizeof(sk), &pointer); // as a number, to the verifier
	if (bpf_skb_load_bytes(skb, 0, ip, sizeof(ip)))
		return PASS;

	bool v4 = ip[0] >> 4 == 4;
	u32 header = v4 ? (ip[0] & 15) * 4 : 40, protocol = v4 ? ip[9] : ip[6];

	if (protocol == PROTO_UDP)
		notice_quic(skb, sk, v4, header);
	if (protocol != PROTO_TCP)
		return PASS;

	struct conn *conn = bpf_map_lookup_elem(&conns, &sk);

	if (conn && conn->speech == IGNORED)
		return PASS;
	if (conn && bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) > RING_SIZE / 4)
		return WAIT;
	if (!carries_client_hello(skb, header))
		return PASS;
	if (!conn || conn->speech == PLAIN) {
		u32 pid = sender();
		if (!pid)
			return PASS;
		follow(sk, pid, TLS_OPEN, may_tap() ? 0 : PRIVILEGED);
		conn = bpf_map_lookup_elem(&conns, &sk);
	}
	if (conn && conn->speech == TLS && want_of(conn) == WANT_TIME && bpf_ktime_get_ns() - conn->opened < max_hold_ns)
		return WAIT;
	return PASS;
}
