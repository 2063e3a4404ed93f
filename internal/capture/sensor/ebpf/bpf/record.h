// SPDX-License-Identifier: (MIT OR GPL-2.0-only)

// What the programs and the Go side say to each other. The Go types are
// generated from these.

#pragma once

#include "kernel.h"

enum action {
	ACTION_NONE,

	// From tracepoints of their own.
	ACTION_FORK,      // values: the parent; the child's pid namespace, and its pid there
	ACTION_ARGUMENTS, // a piece of the next exec's; values: its offset
	ACTION_EXEC,      // values: the uid, the size of the arguments
	ACTION_EXIT,      // values: the wait status
	ACTION_MOUNTED,   // one mount of a foreign namespace; values: its index, the table's version
	ACTION_CLOSE,
	ACTION_DNS,    // values: whether it was sent
	ACTION_UNSEEN, // values: an enum unseen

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

// Things that happened in a way that the programs cannot follow.
enum unseen {
	UNSEEN_X32,
	UNSEEN_REQUEST,
	UNSEEN_BYTES,
	UNSEEN_MEMBER,
	UNSEEN_CONNECTION,
};

// Where each interface's recipes start in the table.
enum abi {
	ABI_NATIVE = 0,
	ABI_COMPAT = 512,
	ABI_SOCKETCALL = 1024,
	ABI_URING = 1056,
	ABI_END = 1184,
};

// Where a recipe finds a value. The arguments count from 1, so that a member
// left out of a recipe reads as 0.
enum arg {
	ARG_NONE,
	ARG_CWD = 7, // AT_FDCWD
};

// How a call passes what does not fit in a register.
enum layout {
	LAYOUT_PLAIN,
	LAYOUT_POINTER, // the first value is behind a pointer
	LAYOUT_PIDFD,   // the first value is a pidfd
	LAYOUT_NARROW,  // ids have 16 bits
	LAYOUT_MSGHDR,
	LAYOUT_MMSGHDR,
};

// A recipe says what to capture of one system call or io_uring operation. Every
// member but the first two is an enum arg.
struct recipe {
	u8 action, layout;
	// A file is a name relative to a directory, or a descriptor alone.
	// A socket is dirs[0].
	u8 dirs[2], names[2];
	u8 values[3];
	u8 data;                  // the bytes sent or received, or an exec's arguments
	u8 address, address_size; // a struct sockaddr
};

// An io_uring request that names files is captured in two halves.
enum stage {
	STAGE_WHOLE,
	STAGE_SUBMITTED,
	STAGE_COMPLETED,
	STAGE_SILENT, // submitted, and asked not to be told of success
};

// A record is a header and any number of fields.
struct header {
	u64 time;
	u64 extra; // a lock's time waited, or what ties the halves of a request
	u32 pid;
	s32 result;
	u32 values[3];
	u32 mnt_ns; // 0 for the run's own
	u16 call;   // the index of the recipe
	u8 action, stage;
};

enum tag {
	TAG_NAME,   // a caller's string; word: how much of it the operand's path stands for
	TAG_UNREAD, // in place of a name that could not be read
	TAG_PATH,   // components from the leaf up, each closed by a NUL; word: enum mark
	TAG_ORIGIN, // the same, up to the root of the file system; word: its device
	TAG_PSEUDO, // a file with no path: its inode number and name; word: the file system's magic
	TAG_BYTES,  // word: enum mark
	TAG_ADDRESS,
	TAG_SOCKET,
	TAG_CONNECTION,
};

enum mark {
	MARK_CUT = 1,
	MARK_DIR = 2,
	MARK_CREATED = 4,
	MARK_BASE = 8, // the directory that the name starts from, not the file itself
};

// The operands of an exec.
enum operand {
	OPERAND_PROGRAM,
	OPERAND_SCRIPT,
	OPERAND_CWD,
	OPERAND_STDIN,
	OPERAND_COUNT = OPERAND_STDIN + 3,
};

// A field is this and then size bytes.
struct field {
	u16 size;
	u8 tag, operand;
	u32 word;
};

struct socket_info {
	u64 inode;
	u8 local[16], peer[16];
	u16 local_port, peer_port, family, type, protocol;
};

struct connection {
	u64 inode, socket;
	u64 sent, received;
	u64 peer[3]; // its address and port
	u32 pid;
	u16 error;
	u8 open; // the recording ended first
};
