// Package uprobe is the passive tap. It reads the plaintext of a run's connections from
// the kernel, with no change to any program. TLS is read through uprobes on the library
// functions that package tlsfind finds, or else by package tlskeys, from a copy of the
// ciphertext. Plain HTTP, and JSON-RPC on standard streams, are read from system calls.
//
// No file is searched and no probe is attached until a process starts a TLS handshake. The
// kernel then holds the ClientHello in the socket's send queue until probes have been
// attached to that process, and only to it.
//
// The BPF programs in bpf/ write records to a ring buffer. A Tap reads them and gives them
// to its tracker, which matches plaintext to connections and produces the chunks and gaps.
// The probeAttacher attaches the uprobes. docs/taps.md says what is read and what is not.
package uprobe

//go:generate ../../../../scripts/bpf2go -type record -type kind -type flag -type endpoints -type copy_mode streams bpf/streams.c
//go:generate ../../../../scripts/bpf2go -type function probes bpf/probes.c
