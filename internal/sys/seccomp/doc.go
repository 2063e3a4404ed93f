// Package seccomp builds and installs seccomp filters, which are classic BPF programs. Rules
// name their system calls, and apply to the machine's own ABI and to that of 32-bit programs.
package seccomp
