// Package caller inspects a thread of another process while its system call is held, by
// ptrace or by a seccomp listener. It reads the thread's memory, resolves its path arguments
// as the kernel is about to, and decodes the calls that open or change files.
//
// Nothing here is safe for concurrent use.
package caller
