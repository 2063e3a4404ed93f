//go:build linux

package seccomp

import "sync"

// An architecture is one of the two system call ABIs that a kernel offers: its
// own, and that of 32-bit programs.
type architecture struct {
	audit  uint32 // the AUDIT_ARCH_ value by which seccomp and ptrace identify it
	column int    // in syscallNumbers
}

// An ID identifies a system call as seccomp and ptrace report it.
type ID struct{ Arch, Number uint32 }

// Compat reports whether the call is a 32-bit one.
func (id ID) Compat() bool { return id.Arch != architectures[0].audit }

// Args are a system call's arguments.
type Args [6]uint64

// Args returns the arguments as the kernel uses them. It ignores the upper half of a 32-bit
// call's registers.
func (id ID) Args(registers [6]uint64) Args {
	for i := 0; id.Compat() && i < len(registers); i++ {
		registers[i] = uint64(uint32(registers[i]))
	}
	return registers
}

var numbers = sync.OnceValue(syscallNumbers)

// IDs returns the IDs that a call has on this machine, the native one first. It panics if
// the name is missing from this package's table.
func IDs(name string) []ID {
	row, ok := numbers()[name]
	if !ok {
		panic("seccomp: unknown system call " + name)
	}
	var ids []ID
	for _, arch := range architectures {
		if number := row[arch.column]; number != none {
			ids = append(ids, ID{arch.audit, uint32(number)})
		}
	}
	return ids
}
