// SPDX-License-Identifier: (MIT OR GPL-2.0-only)

// The sensor's programs, as one object.

#include "process.h"
#include "net.h"
#include "call.h"
#include "uring.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

// bpf2go generates a Go type only if a variable refers to the C type.
const struct {
	enum action action;
	enum gap gap;
	enum abi abi;
	enum arg arg;
	enum layout layout;
	enum stage stage;
	enum tag tag;
	enum flag flag;
	enum operand operand;
	struct header header;
	struct field field;
	struct socket_info socket;
} *exported;
