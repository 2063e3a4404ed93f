// Package uprobe is the passive tap. It reads the plain text of a run's
// connections from the kernel, with no proxy and no change to any program: TLS
// through uprobes on the libraries that package tlsfind knows, and plain HTTP and
// JSON-RPC on standard streams from system calls.
//
// Nothing is searched or hooked until a process starts a TLS handshake. The kernel
// then keeps its ClientHello in the socket's queue until that process, and no
// other, has been hooked. docs/taps.md says what is read and what is not.
package uprobe

//go:generate ../../../../scripts/bpf2go -type record -type kind -type flag -type endpoints -type want streams bpf/streams.c
//go:generate ../../../../scripts/bpf2go -type function hooks bpf/hooks.c
