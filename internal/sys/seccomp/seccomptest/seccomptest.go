//go:build linux

// Package seccomptest runs seccomp filters in an interpreter, for tests.
package seccomptest

import (
	"encoding/binary"
	"testing"

	"golang.org/x/net/bpf"

	"tattle/internal/sys/seccomp"
)

// Verdict returns the SECCOMP_RET_ value that a filter gives to a call.
func Verdict(t *testing.T, filter seccomp.Code, id seccomp.ID, args ...uint32) int {
	t.Helper()
	var program []bpf.Instruction
	for _, i := range filter {
		program = append(program, bpf.RawInstruction{Op: i.Code, Jt: i.Jt, Jf: i.Jf, K: i.K}.Disassemble())
	}
	vm, err := bpf.NewVM(program)
	if err != nil {
		t.Fatal(err)
	}
	// This is a struct seccomp_data. The interpreter loads big-endian words, where seccomp
	// loads the machine's own.
	data := make([]byte, 64)
	binary.BigEndian.PutUint32(data, id.Number)
	binary.BigEndian.PutUint32(data[4:], id.Arch)
	for i, arg := range args {
		binary.BigEndian.PutUint32(data[16+8*i:], arg)
	}
	verdict, err := vm.Run(data)
	if err != nil {
		t.Fatal(err)
	}
	return verdict
}
