// SPDX-License-Identifier: (MIT OR GPL-2.0-only)

// The records that the BPF programs send to Go, and the call table that Go gives
// them. bpf2go generates the Go types from these.

#pragma once

#include "kernel.h"

enum action {
	ACTION_NONE,

	// Records that do not come from the call table.
	ACTION_FORK,      // values: the parent; the child's pid namespace, and its pid there
	ACTION_ARGUMENTS, // part of the next exec's arguments; values: its offset
	ACTION_EXEC,      // values: the uid, the size of the arguments
	ACTION_EXIT,      // values: the wait status
	ACTION_FOREIGN_MOUNT,   // one mount of a foreign namespace; values: its index, the table's version
	ACTION_CLOSE,
	ACTION_TRAFFIC,
	ACTION_DNS,    // values: whether it was sent
	ACTION_GAP, // values: an enum gap

	// Calls that name files.
	ACTION_OPEN,
	ACTION_DELETE,
	ACTION_RENAME,
	ACTION_LINK,
	ACTION_SYMLINK,
	ACTION_MKDIR,
	ACTION_MKNOD,
	ACTION_TRUNCATE,
	ACTION_CHMOD,
	ACTION_CHOWN,
	ACTION_XATTR,
	ACTION_FLOCK,
	ACTION_FCNTL,
	ACTION_FAILED_EXEC,

	// Calls that act on the system.
	ACTION_SIGNAL,
	ACTION_PTRACE,
	ACTION_INSPECT, // reads or writes another process without tracing it
	ACTION_SETUID,
	ACTION_MOUNT,
	ACTION_CHROOT,
	ACTION_CLONE,
	ACTION_UNSHARE,
	ACTION_SETNS,
	ACTION_MODULE,
	ACTION_BPF,

	// Calls on sockets. These come last.
	ACTION_CONNECT,
	ACTION_LISTEN,
	ACTION_ACCEPT,
	ACTION_SEND,
	ACTION_RECEIVE,
	ACTION_SPLICE,
};

// The reasons why the programs could not record something.
enum gap {
	GAP_X32,
	GAP_URING_REQUEST,
	GAP_URING_BYTES,
	GAP_TOO_MANY_PROCESSES,
	GAP_TOO_MANY_CONNECTIONS,
};

// The index in the call table at which each ABI's calls start.
enum abi {
	ABI_NATIVE = 0,
	ABI_COMPAT = 512,
	ABI_SOCKETCALL = 1024,
	ABI_URING = 1056,
	ABI_END = 1184,
};

// The source of a value in a call_spec. 1 to 6 are the call's arguments, so a
// member that is left out is ARG_NONE, whose value is 0.
enum arg {
	ARG_NONE,
	ARG_CWD = 7, // AT_FDCWD
};

// How a call passes what does not fit in a register.
enum layout {
	LAYOUT_PLAIN,
	LAYOUT_POINTER, // the first value is behind a pointer
	LAYOUT_PIDFD,   // the first value is a pidfd
	LAYOUT_UID16,  // ids have 16 bits
	LAYOUT_MSGHDR,
	LAYOUT_MMSGHDR,
};

// A call_spec says what to capture of one system call or io_uring operation. Every
// member but the first two is an enum arg.
struct call_spec {
	u8 action, layout;
	// Each file is a name relative to a directory, or a descriptor alone. A socket
	// is dirs[0].
	u8 dirs[2], names[2];
	u8 values[3];
	u8 data;                  // the bytes sent or received, or an exec's arguments
	u8 address, address_size; // a struct sockaddr
};

// An io_uring request that names files is captured in two records, at submission
// and at completion. Everything else takes one.
enum stage {
	STAGE_SINGLE,
	STAGE_SUBMITTED,
	STAGE_COMPLETED,
	STAGE_SKIP_SUCCESS, // submitted with IOSQE_CQE_SKIP_SUCCESS, so no completion may follow
};

// A record is a header and any number of fields.
struct header {
	u64 time;
	u64 extra; // the time waited for a lock, or the id that pairs the records of an io_uring request
	u32 pid;
	s32 result;
	u32 values[3];
	u32 mnt_ns; // 0 for the run's mount namespace
	u16 call;   // the index in the call table
	u8 action, stage;
};

// The kinds of field. The meaning of a field's aux depends on its tag.
enum tag {
	TAG_NAME,   // a path argument; aux: the length of its prefix that TAG_PATH replaces
	TAG_UNREADABLE, // in place of a name that could not be read
	TAG_PATH,   // NUL-terminated components, from the leaf up; aux: enum flag
	TAG_FS_PATH, // the same, up to the root of the file system; aux: its device
	TAG_PSEUDO, // a file with no path: its inode number and name; aux: the file system's magic
	TAG_BYTES,  // aux: enum flag
	TAG_ADDRESS,
	TAG_SOCKET,
	TAG_CONNECTION,
};

enum flag {
	FLAG_CUT = 1,
	FLAG_DIR = 2,
	FLAG_CREATED = 4,
	FLAG_BASE = 8, // the directory that the name starts from, not the file itself
};

// An operand is one file of a record. These are an exec's. Other calls use 0 and
// 1.
enum operand {
	OPERAND_PROGRAM,
	OPERAND_SCRIPT,
	OPERAND_CWD,
	OPERAND_STDIN,
	OPERAND_COUNT = OPERAND_STDIN + 3,
};

// A field is this header, followed by size bytes.
struct field {
	u16 size;
	u8 tag, operand;
	u32 aux;
};

struct socket_info {
	u64 inode;
	u8 local[16], peer[16];
	u16 local_port, peer_port, family, type, protocol;
};

// track has two of these on its stack, where Linux 6.1 has no room for another word.
struct connection {
	u64 inode, socket;
	u64 sent, received;
	u64 peer[3]; // its address and port
	u32 pid;
	u16 error;
	u8 open; // it was still open when the recording ended
	u8 moved; // it has moved bytes since its last ACTION_TRAFFIC record
};
