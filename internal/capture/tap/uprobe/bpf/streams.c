// SPDX-License-Identifier: (MIT OR GPL-2.0-only)

// The bytes that the run's processes read and write: plain HTTP, the cipher text
// that ties TLS sessions to sockets, and JSON-RPC on standard streams.

#include "packets.h"
#include "sockets.h"
#include "syscalls.h"

#define S_IFIFO 0010000

struct stdio {
	u64 in, out; // inodes
};

// What was behind descriptors 0 and 1 when each process started: some servers
// move them, to keep stray prints out of the protocol.
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 2048);
	__type(key, u32);
	__type(value, struct stdio);
} started_with SEC(".maps");

// The processes whose input looked like JSON-RPC. User space removes them.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1024);
	__type(key, u32);
	__type(value, struct stdio);
} servers SEC(".maps");

static __always_inline struct stdio current_stdio(void)
{
	struct file *in = file_of(0), *out = file_of(1);

	return (struct stdio){BPF_CORE_READ(in, f_inode, i_ino), BPF_CORE_READ(out, f_inode, i_ino)};
}

static __always_inline union opening opening_of(const struct source *source)
{
	union opening o = {};
	u64 size = source->span.size < source->size ? source->span.size : source->size;

	barrier_var(size);
	bpf_probe_read_user(&o, size < sizeof(o) ? size : sizeof(o), (void *)source->span.base);
	return o;
}

// is_json_rpc knows the members that a request can start with.
static __always_inline bool is_json_rpc(const union opening *o)
{
	u32 member = o->long_word >> 16;

	return o->bytes[0] == '{' && o->bytes[1] == '"' &&
	       (member == WORD("json") || member == WORD("meth") || member == WORD("id\":") || member == WORD("para"));
}

// on_stdio follows the server's side, whose reads come before whatever it does.
__noinline int on_stdio(u32 pid, u64 inode, const struct transfer *t)
{
	if (!t)
		return 0;

	struct record head = {.pid = pid, .kind = STDIO_DATA, .flags = t->write ? 0 : OUT};
	struct stdio *server = bpf_map_lookup_elem(&servers, &pid);

	if (server) {
		if (inode != (t->write ? server->out : server->in) || !may_tap())
			return 0;
		head.id = server->in;
		return send(&head, &t->source);
	}
	if (t->write)
		return 0;

	union opening o = opening_of(&t->source);
	if (!is_json_rpc(&o) || !may_tap())
		return 0;

	struct stdio stdio = current_stdio(), *first = bpf_map_lookup_elem(&started_with, &pid);
	if (stdio.in != inode && first)
		stdio = *first;
	if (stdio.in != inode)
		return 0;
	if (bpf_map_update_elem(&servers, &pid, &stdio, BPF_ANY))
		count_loss();
	head.id = inode;
	head.flags |= FIRST;
	return send(&head, &t->source);
}

// recognise starts to follow a socket if these bytes say what it speaks. A plain
// one can still turn to TLS, through a proxy.
__noinline int recognise(u32 pid, u64 sk, bool known, const struct transfer *t)
{
	if (!t)
		return 0;

	union opening o = opening_of(&t->source);

	if (t->write && is_client_hello(&o))
		return follow(sk, pid, TLS_OPEN, may_tap() ? 0 : PRIVILEGED);
	if (known)
		return 0;
	// One thread can read the response before another returns from its write.
	if (t->write ? is_request(&o) : is_response(&o))
		return follow(sk, pid, HTTP_OPEN, may_tap() ? 0 : PRIVILEGED);
	if (t->write && is_server_hello(&o))
		return follow(sk, pid, 0, 0);
	if (t->write && is_tls_data(&o))
		return follow(sk, pid, TLS_OPEN, MIDSTREAM);
	return 0;
}

__noinline int on_tcp(u32 pid, u64 sk, const struct transfer *t)
{
	struct conn *conn = bpf_map_lookup_elem(&conns, &sk);

	if (!t)
		return 0;
	if (!conn || (conn->speech == PLAIN && t->write)) {
		recognise(pid, sk, conn != NULL, t);
		conn = bpf_map_lookup_elem(&conns, &sk);
	}
	if (!conn || conn->speech == IGNORED)
		return 0;

	struct record head = {.id = conn->inode, .pid = pid, .kind = SOCKET_DATA, .flags = t->write ? OUT : 0};
	u32 written = BPF_CORE_READ((struct tcp_sock___tap *)sk, write_seq);

	if (conn->speech == TLS) {
		enum want want = want_of(conn);
		if (t->write) {
			u32 thread = bpf_get_current_pid_tgid();
			struct last_write last = {bpf_ktime_get_ns(), conn->inode};
			bpf_map_update_elem(&last_writes, &thread, &last, BPF_ANY);
		}
		if (want == WANT_NONE || (want == WANT_SENT && !t->write))
			return 0;
	} else if (!t->source.size && !t->write) {
		head.kind = SOCKET_EOF;
		send_head(&head);
		return 0;
	} else if (!t->write && written != conn->reported) {
		head.flags |= EARLY;
	}
	if (t->unseen || !may_tap())
		lose(&head);
	else
		send(&head, &t->source);
	if (t->write)
		conn->reported = written;
	return 0;
}

SEC("tp_btf/sys_exit")
int BPF_PROG(on_syscall, struct pt_regs *regs, long result)
{
	// Every call on the machine comes by here, so the cheaper test goes first.
	enum shape shape = shape_of(regs);
	u32 pid;

	if (!shape || result < 0 || !(pid = run_pid()) || is_32_bit())
		return 0;

	if (shape == EXEC) {
		struct stdio stdio = current_stdio();
		bpf_map_update_elem(&started_with, &pid, &stdio, BPF_ANY);
		bpf_map_delete_elem(&servers, &pid);
		return 0;
	}

	struct file *file = file_of(ARG1(regs));
	struct inode *inode = READ(file, f_inode);
	u16 type = READ(inode, i_mode) & S_IFMT;
	struct transfer t;

	if ((type != S_IFSOCK && type != S_IFIFO) || !describe(&t, regs, shape, result))
		return 0;
	if (type == S_IFSOCK) {
		struct socket *socket = BPF_CORE_READ(file, private_data);
		struct sock *sk = BPF_CORE_READ(socket, sk);
		if (BPF_CORE_READ(sk, sk_type) != SOCK_STREAM)
			return 0;
		if (BPF_CORE_READ(sk, __sk_common.skc_family) != AF_UNIX) {
			if (BPF_CORE_READ(sk, sk_protocol) == PROTO_TCP)
				on_tcp(pid, (u64)sk, &t);
			return 0;
		}
	}
	on_stdio(pid, BPF_CORE_READ(inode, i_ino), &t);
	return 0;
}

// A socket is destroyed in any context, so its scope is that the run wrote to it.
SEC("tp_btf/tcp_destroy_sock")
int BPF_PROG(on_destroy, struct sock *sk)
{
	u64 key = (u64)sk;
	struct conn *conn = bpf_map_lookup_elem(&conns, &key);

	if (!conn)
		return 0;
	struct record head = {.id = conn->inode, .kind = SOCKET_CLOSE};
	bpf_map_delete_elem(&conns, &key);
	send_head(&head);
	return 0;
}

// For bpf2go, which generates the types that a variable has.
const struct record *record_type;
const struct endpoints *endpoints_type;
const enum flag *flag_type;
