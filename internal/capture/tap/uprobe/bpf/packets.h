// SPDX-License-Identifier: (MIT OR GPL-2.0-only)

// The egress filter of the run's cgroup. It holds back a ClientHello until its sender has
// probes, and a request until its session keys are found. It also slows tapped connections
// while the ring is filling up, and detects QUIC.

#pragma once

#include "sockets.h"

// The longest that a ClientHello or a request is held.
const volatile u64 max_hold_ns;

// No packet is delayed after this time. The recorder keeps moving it ahead, so it passes
// only if the recorder is stopped or stalled.
u64 delay_deadline;

// The longest that a segment is held for its send limit before its write has returned.
#define UNREPORTED_HOLD_NS 100000000

#define PROTO_UDP 17

// The members of the kernel's stable struct that are used here.
struct __sk_buff {
	u32 len;
	u32 others[41];
	void *sk;
};

// The sockets that have been reported as using QUIC, by inode.
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1024);
	__type(key, u64);
	__type(value, bool);
} quic_sockets SEC(".maps");

// sending_pid returns the pid of the run's process that is sending, or 0 if the kernel
// sends in another context, as for a retransmission.
static __always_inline u32 sending_pid(void)
{
	u32 pid = pid_of(bpf_get_current_task_btf());

	return bpf_map_lookup_elem(&scope_members, &pid) ? pid : 0;
}

// report_quic reports a socket's first QUIC Initial packet (RFC 9000, 14.1 and 17.2.2),
// because no probe reads QUIC.
static __always_inline void report_quic(struct __sk_buff *skb, u64 sk, bool v4, u32 udp)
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
		.pid = sending_pid(), .size = sizeof(e), .kind = QUIC_OPEN,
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

	struct record *r = reserve_record(&head, sizeof(e));
	if (!r)
		return count_loss();
	*(struct endpoints *)(r + 1) = e;
	bpf_ringbuf_submit(r, 0);
}

// A segment is what on_packet needs of a TCP segment.
struct segment {
	u32 seq, size;
	union prefix start; // all zeros if the data is shorter
};

static __always_inline void read_segment(struct segment *s, struct __sk_buff *skb, u32 tcp)
{
	u8 header[16] __attribute__((aligned(4)));

	if (bpf_skb_load_bytes(skb, tcp, header, sizeof(header)))
		return;

	u32 data = tcp + (header[12] >> 4) * 4;

	s->seq = bpf_ntohl(*(u32 *)(header + 4));
	s->size = skb->len - data;
	bpf_skb_load_bytes(skb, data, &s->start, sizeof(s->start));
}

// exceeds_send_limit reports whether a segment must wait for its connection's limit to rise.
static __always_inline bool exceeds_send_limit(struct conn *conn, const struct segment *s)
{
	u32 *limit = bpf_map_lookup_elem(&send_limits, &conn->inode);

	if (!limit || !conn->first_seq || !s->size)
		return false;
	if (s->seq + s->size - conn->first_seq <= *limit) {
		conn->over_limit = 0;
		return false;
	}

	u64 now = bpf_ktime_get_ns();

	if (!conn->over_limit)
		conn->over_limit = now;
	// User space sees a write only when it returns, and a large blocking one cannot return
	// until its first segments have gone.
	if ((s32)(s->seq + s->size - conn->reported_seq) > 0)
		return now - conn->over_limit < UNREPORTED_HOLD_NS;
	return now - conn->over_limit < max_hold_ns;
}

// The verdicts of a cgroup_skb program. To TCP, a dropped segment is only delayed.
enum { DELAY, PASS };

// delay returns the verdict for a segment that should wait for the recorder. Every delay
// goes through it.
static __always_inline int delay(void)
{
	return bpf_ktime_get_ns() < delay_deadline ? DELAY : PASS;
}

// on_packet is attached to the run's cgroup, and sees no other packets. A segment that it
// drops stays in the socket's send queue, and TCP sends it later. The process sees only a
// slow network, and the delay ends if the recorder dies or stalls.
SEC("cgroup_skb/egress")
int on_packet(struct __sk_buff *skb)
{
	void *pointer = skb->sk;
	u8 ip[10];
	u64 sk;

	bpf_probe_read_kernel(&sk, sizeof(sk), &pointer); // the verifier then treats the pointer as a number
	if (bpf_skb_load_bytes(skb, 0, ip, sizeof(ip)))
		return PASS;

	bool v4 = ip[0] >> 4 == 4;
	u32 header = v4 ? (ip[0] & 15) * 4 : 40, protocol = v4 ? ip[9] : ip[6];

	if (protocol == PROTO_UDP)
		report_quic(skb, sk, v4, header);
	if (protocol != PROTO_TCP)
		return PASS;

	struct conn *conn = bpf_map_lookup_elem(&conns, &sk);

	if (conn && conn->protocol == IGNORED)
		return PASS;
	if (conn && bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) > RING_SIZE / 4)
		return delay();

	struct segment s = {};

	read_segment(&s, skb, header);

	bool hello = is_client_hello(&s.start);
	bool request = !conn && is_request(&s.start) && BPF_CORE_READ((struct tcp_sock___tap *)sk, bytes_sent) == s.size;

	// A first segment shows a connection even if no system call that the tap knows wrote it.
	if (request || (hello && (!conn || conn->protocol == HTTP))) {
		u32 pid = sending_pid();
		if (!pid)
			return PASS;
		track_socket(sk, pid, hello ? TLS_OPEN : HTTP_OPEN, may_tap() ? 0 : PRIVILEGED);
		conn = bpf_map_lookup_elem(&conns, &sk);
	}
	if (!conn || conn->protocol != TLS)
		return PASS;
	if (hello && !conn->first_seq)
		conn->first_seq = s.seq;
	if (hello && copy_mode_of(conn) == COPY_AND_HOLD && bpf_ktime_get_ns() - conn->opened < max_hold_ns)
		return delay();
	return exceeds_send_limit(conn, &s) ? delay() : PASS;
}
