// SPDX-License-Identifier: (MIT OR GPL-2.0-only)

// Sockets. Bytes are counted from the results of system calls, which works for
// every protocol, and for a process that has left the cgroup.

#pragma once

#include "path.h"

#define EAGAIN 11
#define EISCONN 106
#define EALREADY 114
#define EINPROGRESS 115
#define ECANCELED 125
#define ERESTARTSYS 512

#define AF_NETLINK 16
#define AF_ALG 38

#define MSG_PEEK 0x2
#define MSG_ERRQUEUE 0x2000
#define MSG_FASTOPEN 0x20000000
#define TCP_SYN_SENT 2
#define TCP_CLOSE 7

#define PROTOCOL_UDP 17

#define SOCKADDR_IN_SIZE 16
#define SOCKADDR_IN6_SIZE 28
#define SOCKADDR_MAX 110
#define DNS_PORT 53
#define MAX_DNS_IOVECS 8

// The words of a struct msghdr, and the length that follows it in a struct mmsghdr.
enum { MSG_NAME, MSG_NAME_SIZE, MSG_IOV, MSG_IOV_COUNT, MMSG_SIZE = 7, MMSG_WORDS };

// The run's open connections, by inode.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 16384);
	__type(key, u64);
	__type(value, struct connection);
} connections SEC(".maps");

// Go sets this before the last sweep, which reports the connections that are still
// open.
bool final_sweep;

// Go sets this before a sweep that is to report the open connections that have moved
// more bytes.
bool traffic_sweep;

// socket_of returns a file's socket. It returns NULL for other files, and for
// sockets that talk only to the kernel.
static __always_inline struct socket *socket_of(struct file *file)
{
	if ((BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT) != S_IFSOCK)
		return NULL;
	struct socket *socket = BPF_CORE_READ(file, private_data);
	u16 family = BPF_CORE_READ(socket, sk, __sk_common.skc_family);
	return family == AF_NETLINK || family == AF_ALG ? NULL : socket;
}

static __always_inline u64 inode_of(struct socket *socket)
{
	return BPF_CORE_READ(socket, file, f_inode, i_ino);
}

// put_socket adds s->socket, with the kernel's local and peer addresses.
__noinline int put_socket(struct scratch *s)
{
	if (!s)
		return 0;
	struct socket *socket = s->socket;
	struct sock *sk = BPF_CORE_READ(socket, sk);
	struct sock_common *common = &sk->__sk_common;
	struct socket_info *info = open_field(s, TAG_SOCKET, 0);
	if (!info)
		return 0;

	info->inode = inode_of(socket);
	info->family = BPF_CORE_READ(common, skc_family);
	info->type = BPF_CORE_READ(sk, sk_type);
	info->protocol = BPF_CORE_READ(sk, sk_protocol);
	info->local_port = BPF_CORE_READ(common, skc_num);
	info->peer_port = bpf_ntohs(BPF_CORE_READ(common, skc_dport));
	if (info->family == AF_INET6 && bpf_core_field_exists(common->skc_v6_daddr)) {
		bpf_core_read(info->local, 16, &common->skc_v6_rcv_saddr);
		bpf_core_read(info->peer, 16, &common->skc_v6_daddr);
	} else {
		bpf_core_read(info->local, 4, &common->skc_rcv_saddr);
		bpf_core_read(info->peer, 4, &common->skc_daddr);
	}
	close_field(s, sizeof(*info), 0);
	return 0;
}

// put_bound_name adds the name that a Unix socket is bound to, and reports whether
// it has one.
__noinline int put_bound_name(struct scratch *s, u64 sock)
{
	struct unix_sock *sk = (void *)sock;
	struct unix_address *address = BPF_CORE_READ(sk, addr);

	if (!s || !address)
		return false;
	if (BPF_CORE_READ(sk, path.dentry)) {
		put_struct_path(s, 0, &sk->path, 0);
		return true;
	}
	void *to = open_field(s, TAG_ADDRESS, 0);
	u64 size = (u32)BPF_CORE_READ(address, len);
	if (!to)
		return false;
	if (size > SOCKADDR_MAX)
		size = SOCKADDR_MAX;
	bpf_probe_read_kernel(to, size, (void *)address + bpf_core_field_offset(address->name));
	close_field(s, size, 0);
	return true;
}

// put_address adds the caller's struct sockaddr and, if that holds a path, the
// directory that the path is relative to.
static __always_inline void put_address(struct scratch *s, u64 address, u32 size)
{
	u8 *raw = open_field(s, TAG_ADDRESS, 0);
	if (!raw)
		return;
	int got = append_user(s, address, size < SOCKADDR_MAX ? size : SOCKADDR_MAX);
	close_field(s, 0, 0);
	if (got > 2 && raw[0] == AF_UNIX && raw[2]) {
		put_name(s, 0, address + 2, false);
		put_base(s, 0, AT_FDCWD);
	}
}

static __always_inline void emit_connection(struct connection *connection, enum action action)
{
	struct {
		struct header header;
		struct field field;
		struct connection connection;
	} record;

	__builtin_memset(&record, 0, sizeof(record));
	record.header.action = action;
	record.header.pid = connection->pid;
	record.field.tag = TAG_CONNECTION;
	record.field.size = sizeof(*connection);
	record.connection = *connection;
	emit(&record.header, sizeof(record));
}

static __always_inline void read_peer(struct sock *sk, u64 peer[3])
{
	struct sock_common *common = &sk->__sk_common;

	if (BPF_CORE_READ(common, skc_family) == AF_INET6 && bpf_core_field_exists(common->skc_v6_daddr))
		bpf_core_read(peer, 16, &common->skc_v6_daddr);
	else
		peer[0] = BPF_CORE_READ(common, skc_daddr);
	peer[2] = BPF_CORE_READ(common, skc_dport);
}

// is_tracked reports whether s->socket is in connections, with the peer that it
// has now.
__noinline int is_tracked(struct scratch *s)
{
	if (!s)
		return false;
	struct socket *socket = s->socket;
	u64 inode = inode_of(socket), peer[3] = {};
	struct connection *known = bpf_map_lookup_elem(&connections, &inode);

	read_peer(BPF_CORE_READ(socket, sk), peer);
	return known && !known->error && known->peer[0] == peer[0] && known->peer[1] == peer[1] && known->peer[2] == peer[2];
}

// track starts counting the bytes of s->socket. If the socket was connected
// before, it reports the end of that connection.
__noinline int track(struct scratch *s)
{
	if (!s)
		return 0;
	struct socket *socket = s->socket;
	struct connection fresh = {.inode = inode_of(socket), .socket = (u64)socket, .pid = s->header.pid};
	read_peer(BPF_CORE_READ(socket, sk), fresh.peer);
	struct connection *former = bpf_map_lookup_elem(&connections, &fresh.inode);
	if (former) {
		former->open = false;
		emit_connection(former, ACTION_CLOSE);
	}
	if (bpf_map_update_elem(&connections, &fresh.inode, &fresh, BPF_ANY))
		emit_gap(fresh.pid, GAP_TOO_MANY_CONNECTIONS);
	return 0;
}

__noinline int report_connect(struct scratch *s, u64 address, u32 size, int result)
{
	if (!s)
		return 0;
	struct socket *socket = s->socket;
	struct sock *sk = BPF_CORE_READ(socket, sk);
	bool local = BPF_CORE_READ(sk, __sk_common.skc_family) == AF_UNIX;
	bool stream = BPF_CORE_READ(sk, sk_type) == SOCK_STREAM;
	u64 inode = inode_of(socket);

	// A TCP handshake can continue after connect returns, and a second connect
	// only asks for its outcome.
	if (!local && (result == -EINPROGRESS || result == -ERESTARTSYS))
		result = 0;
	if (result == -EALREADY || result == -EISCONN || (!result && stream && is_tracked(s)))
		return 0;
	if (!result)
		track(s);
	// The handshake can fail before the call returns. on_tcp_state sees a later
	// failure.
	if (!result && stream && !local && (result = -BPF_CORE_READ(sk, sk_err)))
		bpf_map_delete_elem(&connections, &inode);
	if (local)
		send_foreign_mounts(s);

	begin_record(s, ACTION_CONNECT);
	s->header.result = result;
	put_socket(s);
	if (!local || result || !put_bound_name(s, (u64)BPF_CORE_READ((struct unix_sock *)sk, peer)))
		put_address(s, address, size);
	return send_record(s);
}

// report_socket reports a listen or an accept.
__noinline int report_socket(struct scratch *s)
{
	if (!s)
		return 0;
	struct socket *socket = s->socket;
	struct sock *sk = BPF_CORE_READ(socket, sk);

	begin_record(s, s->spec.action);
	s->header.result = s->result;
	put_socket(s);
	if (BPF_CORE_READ(sk, __sk_common.skc_family) == AF_UNIX)
		put_bound_name(s, (u64)sk);
	return send_record(s);
}

// report_dns sends size bytes from a buffer or, if iov_count > 0, from an array of
// struct iovec.
__noinline int report_dns(struct scratch *s, u64 data, u64 iov_count, u32 size)
{
	if (!s)
		return 0;
	begin_record(s, ACTION_DNS);
	s->header.values[0] = s->spec.action == ACTION_SEND;
	s->header.result = size;
	put_socket(s);
	open_field(s, TAG_BYTES, 0);
	if (!iov_count)
		append_user(s, data, size);
	for (u32 i = 0; i < MAX_DNS_IOVECS && i < iov_count && size; i++) {
		u64 room = user_word(s, data, 2 * i + 1), part = room < size ? room : size;
		if (append_user(s, user_word(s, data, 2 * i), part) != part)
			break;
		size -= part;
	}
	close_field(s, 0, 0);
	return send_record(s);
}

__noinline int count_bytes(u64 socket, bool sent, u32 size)
{
	u64 inode = inode_of((struct socket *)socket);
	struct connection *connection = bpf_map_lookup_elem(&connections, &inode);

	if (!connection)
		return false;
	__sync_fetch_and_add(sent ? &connection->sent : &connection->received, size);
	connection->moved = true;
	return true;
}

// A message is what the many calls that send and receive have in common.
struct message {
	u64 address, data, iov_count;
	u32 address_size;
	s32 result;
};

static __always_inline void report_message(struct scratch *s, struct message *m)
{
	struct socket *socket = s->socket;
	struct sock *sk = BPF_CORE_READ(socket, sk);
	bool sent = s->spec.action == ACTION_SEND;
	bool stream = BPF_CORE_READ(sk, sk_type) == SOCK_STREAM;
	u16 family = BPF_CORE_READ(sk, __sk_common.skc_family);
	bool ip = family == AF_INET || family == AF_INET6;
	__be16 port = BPF_CORE_READ(sk, __sk_common.skc_dport);

	if (sent && m->address && stream && arg(s, s->spec.values[0]) & MSG_FASTOPEN)
		report_connect(s, m->address, m->address_size, m->result < 0 ? m->result : 0);
	if (sent && m->address && !stream) {
		begin_record(s, ACTION_SEND);
		s->header.result = m->result;
		put_socket(s);
		put_address(s, m->address, m->address_size);
		send_record(s);
	} else if (!sent && ip && !port && !stream && BPF_CORE_READ(sk, sk_protocol) == PROTOCOL_UDP) {
		begin_record(s, ACTION_RECEIVE);
		s->header.result = m->result;
		put_socket(s);
		if (m->address)
			put_address(s, m->address, family == AF_INET ? SOCKADDR_IN_SIZE : SOCKADDR_IN6_SIZE);
		send_record(s);
	} else if (m->result > 0) {
		count_bytes((u64)socket, sent, m->result);
	}

	if (m->result <= 0 || !m->data || !ip)
		return;
	if (m->address && !stream && (sent || !port))
		bpf_probe_read_user(&port, sizeof(port), (void *)m->address + 2);
	if (port == bpf_htons(DNS_PORT))
		report_dns(s, m->data, m->iov_count, m->result);
}

static long read_message(u32 i, struct loop *loop)
{
	struct scratch *s = loop->s;
	struct call_spec *spec = &s->spec;
	struct message m = {
		.address = arg(s, spec->address),
		.address_size = arg(s, spec->address_size),
		.data = arg(s, spec->data),
		.iov_count = arg(s, spec->values[1]),
		.result = s->result,
	};

	if (spec->layout == LAYOUT_MSGHDR || spec->layout == LAYOUT_MMSGHDR) {
		u64 header = m.data + i * MMSG_WORDS * (s->compat ? 4 : 8);
		m.address_size = user_word(s, header, MSG_NAME_SIZE);
		m.address = m.address_size ? user_word(s, header, MSG_NAME) : 0;
		m.data = user_word(s, header, MSG_IOV);
		m.iov_count = user_word(s, header, MSG_IOV_COUNT);
		if (spec->layout == LAYOUT_MMSGHDR && m.result > 0)
			m.result = user_word(s, header, MMSG_SIZE);
	}
	report_message(s, &m);
	return 0;
}

// capture_socket_call reports the finished socket call in s. file is the file that
// the call was made on.
__noinline int capture_socket_call(struct scratch *s, u64 file)
{
	if (!s)
		return 0;
	struct call_spec *spec = &s->spec;
	int result = s->result;

	if (spec->action == ACTION_SPLICE) {
		struct socket *to = socket_of((void *)file), *from = socket_of(file_of(arg(s, spec->dirs[1])));
		if (to && result > 0)
			count_bytes((u64)to, true, result);
		if (from && result > 0)
			count_bytes((u64)from, false, result);
		return 0;
	}
	s->socket = socket_of(spec->action == ACTION_ACCEPT ? file_of(result) : (void *)file);
	if (!s->socket)
		return 0;

	switch (spec->action) {
	case ACTION_CONNECT:
		return report_connect(s, arg(s, spec->address), arg(s, spec->address_size), result);
	case ACTION_ACCEPT:
		track(s);
		return report_socket(s);
	case ACTION_LISTEN:
		return report_socket(s);
	case ACTION_RECEIVE:
		if (result <= 0 || arg(s, spec->values[0]) & (MSG_PEEK | MSG_ERRQUEUE))
			return 0;
	}
	if (result != -EAGAIN && result != -ERESTARTSYS)
		bpf_loop(spec->layout == LAYOUT_MMSGHDR && result > 0 ? result : 1, read_message, &(struct loop){s}, 0);
	return 0;
}

// A non-blocking connect fails in softirq context, with no current task to test.
// So this function's scope is the run's entries in connections.
static __always_inline int note_failed_handshake(struct sock *sk, int from, int to)
{
	if (from != TCP_SYN_SENT || to != TCP_CLOSE)
		return 0;
	u64 inode = inode_of(BPF_CORE_READ(sk, sk_socket));
	struct connection *connection = bpf_map_lookup_elem(&connections, &inode);
	if (!connection)
		return 0;
	// Without an error, the program gave up. With TCP Fast Open its data may have
	// arrived all the same.
	if (sk->sk_err)
		connection->error = sk->sk_err;
	else if (!connection->sent && !connection->error)
		connection->error = ECANCELED;
	return 0;
}

// The kernel skips a program that an interrupt would re-enter, as when a handshake
// fails while any other socket changes its state. An interrupt arrives in one
// program at a time, so the other of these two runs.
SEC("tp_btf/inet_sock_set_state")
int BPF_PROG(on_tcp_state, struct sock *sk, int from, int to)
{
	return note_failed_handshake(sk, from, to);
}

SEC("tp_btf/inet_sock_set_state")
int BPF_PROG(on_tcp_state2, struct sock *sk, int from, int to)
{
	return note_failed_handshake(sk, from, to);
}

static long sweep_one(void *map, u64 *inode, struct connection *connection, void *unused)
{
	// The socket may have been freed. Reading it is still safe, and a freed socket
	// no longer points to its inode.
	connection->open = inode_of((struct socket *)connection->socket) == *inode;
	if (!connection->open || final_sweep) {
		emit_connection(connection, ACTION_CLOSE);
		bpf_map_delete_elem(map, inode);
	} else if (traffic_sweep && connection->moved) {
		connection->moved = false;
		emit_connection(connection, ACTION_TRAFFIC);
	}
	return 0;
}

// No tracepoint fires at the close of every kind of socket, so the reader runs
// this program at each poll to find the connections that have closed.
SEC("raw_tp")
int sweep(void *ctx)
{
	bpf_for_each_map_elem(&connections, sweep_one, NULL, 0);
	return 0;
}
