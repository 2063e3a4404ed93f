// SPDX-License-Identifier: (MIT OR GPL-2.0-only)

// The sensor's programs, as one object.

#include "process.h"
#include "net.h"
#include "call.h"
#include "uring.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

// A type reaches the Go side only if a variable mentions it.
const struct {
	enum action action;
	enum unseen unseen;
	enum abi abi;
	enum arg arg;
	enum layout layout;
	enum stage stage;
	enum tag tag;
	enum mark mark;
	enum operand operand;
	struct header header;
	struct field field;
	struct socket_info socket;
} *exported;
