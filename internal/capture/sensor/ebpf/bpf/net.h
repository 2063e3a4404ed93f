// SPDX-License-Identifier: (MIT OR GPL-2.0-only)

// Sockets. Bytes are counted as the calls return them, which works alike for
// every protocol and wherever the process has moved.

#pragma once

#include "path.h"

#define EAGAIN 11
#define EISCONN 106
#define EALREADY 114
#define EINPROGRESS 115
#define ERESTARTSYS 512

#define AF_NETLINK 16
#define AF_ALG 38

#define MSG_PEEK 0x2
#define MSG_ERRQUEUE 0x2000
#define MSG_FASTOPEN 0x20000000
#define TCP_SYN_SENT 2
#define TCP_CLOSE 7

#define SOCKADDR_MAX 110
#define DNS_PORT 53
#define DNS_PIECES 8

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

// Set for the last sweep.
bool ending;

// socket_of returns a file's socket, unless that only talks to the kernel.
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

// put_socket adds d->socket, with its ends as the kernel has them.
__noinline int put_socket(struct draft *d)
{
	if (!d)
		return 0;
	struct socket *socket = d->socket;
	struct sock *sk = BPF_CORE_READ(socket, sk);
	struct sock_common *ends = &sk->__sk_common;
	struct socket_info *info = open_field(d, TAG_SOCKET, 0);
	if (!info)
		return 0;

	info->inode = inode_of(socket);
	info->family = BPF_CORE_READ(ends, skc_family);
	info->type = BPF_CORE_READ(sk, sk_type);
	info->protocol = BPF_CORE_READ(sk, sk_protocol);
	info->local_port = BPF_CORE_READ(ends, skc_num);
	info->peer_port = bpf_ntohs(BPF_CORE_READ(ends, skc_dport));
	if (info->family == AF_INET6 && bpf_core_field_exists(ends->skc_v6_daddr)) {
		bpf_core_read(info->local, 16, &ends->skc_v6_rcv_saddr);
		bpf_core_read(info->peer, 16, &ends->skc_v6_daddr);
	} else {
		bpf_core_read(info->local, 4, &ends->skc_rcv_saddr);
		bpf_core_read(info->peer, 4, &ends->skc_daddr);
	}
	close_field(d, sizeof(*info), 0);
	return 0;
}

// put_bound adds the name that a Unix socket is bound to, and says if it has one.
__noinline int put_bound(struct draft *d, u64 sock)
{
	struct unix_sock *sk = (void *)sock;
	struct unix_address *address = BPF_CORE_READ(sk, addr);

	if (!d || !address)
		return false;
	if (BPF_CORE_READ(sk, path.dentry)) {
		put_place(d, 0, &sk->path, 0);
		return true;
	}
	void *to = open_field(d, TAG_ADDRESS, 0);
	u64 size = (u32)BPF_CORE_READ(address, len);
	if (!to)
		return false;
	if (size > SOCKADDR_MAX)
		size = SOCKADDR_MAX;
	bpf_probe_read_kernel(to, size, (void *)address + bpf_core_field_offset(address->name));
	close_field(d, size, 0);
	return true;
}

// put_address adds the caller's struct sockaddr, and where a path in it starts.
static __always_inline void put_address(struct draft *d, u64 address, u32 size)
{
	u8 *raw = open_field(d, TAG_ADDRESS, 0);
	if (!raw)
		return;
	int got = append_user(d, address, size < SOCKADDR_MAX ? size : SOCKADDR_MAX);
	close_field(d, 0, 0);
	if (got > 2 && raw[0] == AF_UNIX && raw[2]) {
		put_name(d, 0, address + 2, false);
		put_base(d, 0, AT_FDCWD);
	}
}

static __always_inline void emit_close(struct connection *connection)
{
	struct {
		struct header header;
		struct field field;
		struct connection connection;
	} record;

	__builtin_memset(&record, 0, sizeof(record));
	record.header.action = ACTION_CLOSE;
	record.header.pid = connection->pid;
	record.field.tag = TAG_CONNECTION;
	record.field.size = sizeof(*connection);
	record.connection = *connection;
	emit(&record.header, sizeof(record));
}

static __always_inline void read_peer(struct sock *sk, u64 peer[3])
{
	struct sock_common *ends = &sk->__sk_common;

	if (BPF_CORE_READ(ends, skc_family) == AF_INET6 && bpf_core_field_exists(ends->skc_v6_daddr))
		bpf_core_read(peer, 16, &ends->skc_v6_daddr);
	else
		peer[0] = BPF_CORE_READ(ends, skc_daddr);
	peer[2] = BPF_CORE_READ(ends, skc_dport);
}

// is_tracked says whether d->socket still has the peer that it was tracked with.
__noinline int is_tracked(struct draft *d)
{
	if (!d)
		return false;
	struct socket *socket = d->socket;
	u64 inode = inode_of(socket), peer[3] = {};
	struct connection *known = bpf_map_lookup_elem(&connections, &inode);

	read_peer(BPF_CORE_READ(socket, sk), peer);
	return known && !known->error && known->peer[0] == peer[0] && known->peer[1] == peer[1] && known->peer[2] == peer[2];
}

// track starts counting the bytes of d->socket. A socket that connects anew
// ends its former connection.
__noinline int track(struct draft *d)
{
	if (!d)
		return 0;
	struct socket *socket = d->socket;
	struct connection fresh = {.inode = inode_of(socket), .socket = (u64)socket, .pid = d->header.pid};
	read_peer(BPF_CORE_READ(socket, sk), fresh.peer);
	struct connection *former = bpf_map_lookup_elem(&connections, &fresh.inode);
	if (former) {
		former->open = false;
		emit_close(former);
	}
	if (bpf_map_update_elem(&connections, &fresh.inode, &fresh, BPF_ANY))
		emit_unseen(fresh.pid, UNSEEN_CONNECTION);
	return 0;
}

__noinline int report_connect(struct draft *d, u64 address, u32 size, int result)
{
	if (!d)
		return 0;
	struct socket *socket = d->socket;
	struct sock *sk = BPF_CORE_READ(socket, sk);
	bool local = BPF_CORE_READ(sk, __sk_common.skc_family) == AF_UNIX;
	bool stream = BPF_CORE_READ(sk, sk_type) == SOCK_STREAM;
	u64 inode = inode_of(socket);

	// A TCP handshake goes on after the call that began it, and a further call
	// only asks how it went.
	if (!local && (result == -EINPROGRESS || result == -ERESTARTSYS))
		result = 0;
	if (result == -EALREADY || result == -EISCONN || (!result && stream && is_tracked(d)))
		return 0;
	if (!result)
		track(d);
	// A refusal can come before the call returns. on_tcp_state sees a later one.
	if (!result && stream && !local && (result = -BPF_CORE_READ(sk, sk_err)))
		bpf_map_delete_elem(&connections, &inode);
	if (local)
		note_mounts(d);

	begin(d, ACTION_CONNECT);
	d->header.result = result;
	put_socket(d);
	if (!local || result || !put_bound(d, (u64)BPF_CORE_READ((struct unix_sock *)sk, peer)))
		put_address(d, address, size);
	return finish(d);
}

// report_socket reports a listen or an accept.
__noinline int report_socket(struct draft *d)
{
	if (!d)
		return 0;
	struct socket *socket = d->socket;
	struct sock *sk = BPF_CORE_READ(socket, sk);

	begin(d, d->recipe.action);
	d->header.result = d->result;
	put_socket(d);
	if (BPF_CORE_READ(sk, __sk_common.skc_family) == AF_UNIX)
		put_bound(d, (u64)sk);
	return finish(d);
}

// report_dns sends size bytes of a flat buffer or, if pieces > 0, of an array of struct iovec.
__noinline int report_dns(struct draft *d, u64 data, u64 pieces, u32 size)
{
	if (!d)
		return 0;
	begin(d, ACTION_DNS);
	d->header.values[0] = d->recipe.action == ACTION_SEND;
	d->header.result = size;
	put_socket(d);
	open_field(d, TAG_BYTES, 0);
	if (!pieces)
		append_user(d, data, size);
	for (u32 i = 0; i < DNS_PIECES && i < pieces && size; i++) {
		u64 room = user_word(d, data, 2 * i + 1), part = room < size ? room : size;
		if (append_user(d, user_word(d, data, 2 * i), part) != part)
			break;
		size -= part;
	}
	close_field(d, 0, 0);
	return finish(d);
}

__noinline int count_bytes(u64 socket, bool sent, u32 size)
{
	u64 inode = inode_of((struct socket *)socket);
	struct connection *connection = bpf_map_lookup_elem(&connections, &inode);

	if (connection)
		__sync_fetch_and_add(sent ? &connection->sent : &connection->received, size);
	return connection != NULL;
}

// A message is what the many calls that send and receive have in common.
struct message {
	u64 address, data, pieces;
	u32 address_size;
	s32 result;
};

static __always_inline void report_message(struct draft *d, struct message *m)
{
	struct socket *socket = d->socket;
	struct sock *sk = BPF_CORE_READ(socket, sk);
	bool sent = d->recipe.action == ACTION_SEND;
	bool stream = BPF_CORE_READ(sk, sk_type) == SOCK_STREAM;

	if (sent && m->address && stream && arg(d, d->recipe.values[0]) & MSG_FASTOPEN)
		report_connect(d, m->address, m->address_size, m->result < 0 ? m->result : 0);
	if (sent && m->address && !stream) {
		begin(d, ACTION_SEND);
		d->header.result = m->result;
		put_socket(d);
		put_address(d, m->address, m->address_size);
		finish(d);
	} else if (m->result > 0) {
		count_bytes((u64)socket, sent, m->result);
	}

	u16 family = BPF_CORE_READ(sk, __sk_common.skc_family);
	if (m->result <= 0 || !m->data || (family != AF_INET && family != AF_INET6))
		return;
	__be16 port = BPF_CORE_READ(sk, __sk_common.skc_dport);
	if (m->address && !stream && (sent || !port))
		bpf_probe_read_user(&port, sizeof(port), (void *)m->address + 2);
	if (port == bpf_htons(DNS_PORT))
		report_dns(d, m->data, m->pieces, m->result);
}

static long read_message(u32 i, struct loop *loop)
{
	struct draft *d = loop->d;
	struct recipe *r = &d->recipe;
	struct message m = {
		.address = arg(d, r->address),
		.address_size = arg(d, r->address_size),
		.data = arg(d, r->data),
		.pieces = arg(d, r->values[1]),
		.result = d->result,
	};

	if (r->layout == LAYOUT_MSGHDR || r->layout == LAYOUT_MMSGHDR) {
		u64 header = m.data + i * MMSG_WORDS * (d->compat ? 4 : 8);
		m.address_size = user_word(d, header, MSG_NAME_SIZE);
		m.address = m.address_size ? user_word(d, header, MSG_NAME) : 0;
		m.data = user_word(d, header, MSG_IOV);
		m.pieces = user_word(d, header, MSG_IOV_COUNT);
		if (r->layout == LAYOUT_MMSGHDR && m.result > 0)
			m.result = user_word(d, header, MMSG_SIZE);
	}
	report_message(d, &m);
	return 0;
}

// capture_socket_call reports the finished call in d, which was made on a file.
__noinline int capture_socket_call(struct draft *d, u64 file)
{
	if (!d)
		return 0;
	struct recipe *r = &d->recipe;
	int result = d->result;

	if (r->action == ACTION_SPLICE) {
		struct socket *to = socket_of((void *)file), *from = socket_of(file_of(arg(d, r->dirs[1])));
		if (to && result > 0)
			count_bytes((u64)to, true, result);
		if (from && result > 0)
			count_bytes((u64)from, false, result);
		return 0;
	}
	d->socket = socket_of(r->action == ACTION_ACCEPT ? file_of(result) : (void *)file);
	if (!d->socket)
		return 0;

	switch (r->action) {
	case ACTION_CONNECT:
		return report_connect(d, arg(d, r->address), arg(d, r->address_size), result);
	case ACTION_ACCEPT:
		track(d);
		return report_socket(d);
	case ACTION_LISTEN:
		return report_socket(d);
	case ACTION_RECEIVE:
		if (result <= 0 || arg(d, r->values[0]) & (MSG_PEEK | MSG_ERRQUEUE))
			return 0;
	}
	if (result != -EAGAIN && result != -ERESTARTSYS)
		bpf_loop(r->layout == LAYOUT_MMSGHDR && result > 0 ? result : 1, read_message, &(struct loop){d}, 0);
	return 0;
}

// The outcome of a non-blocking connect arrives in no task's context, so the
// scope here is the table of the run's connections.
SEC("tp_btf/inet_sock_set_state")
int BPF_PROG(on_tcp_state, struct sock *sk, int from, int to)
{
	if (from != TCP_SYN_SENT || to != TCP_CLOSE)
		return 0;
	u64 inode = inode_of(BPF_CORE_READ(sk, sk_socket));
	struct connection *connection = bpf_map_lookup_elem(&connections, &inode);
	if (connection)
		connection->error = sk->sk_err;
	return 0;
}

static long sweep_one(void *map, u64 *inode, struct connection *connection, void *unused)
{
	// The socket may have been freed. Reading it is safe, and it then no longer
	// leads to its inode.
	connection->open = inode_of((struct socket *)connection->socket) == *inode;
	if (!connection->open || ending) {
		emit_close(connection);
		bpf_map_delete_elem(map, inode);
	}
	return 0;
}

// No tracepoint marks the end of every kind of socket, so the reader runs this
// now and then to find the connections that have closed.
SEC("raw_tp")
int sweep(void *ctx)
{
	bpf_for_each_map_elem(&connections, sweep_one, NULL, 0);
	return 0;
}
