//go:build linux

package ptrace

import (
	"encoding/binary"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	classic "golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// TestOnlyCallsOfInterestStop runs the filter in an interpreter.
func TestOnlyCallsOfInterestStop(t *testing.T) {
	var program []classic.Instruction
	for _, i := range compileFilter() {
		program = append(program, classic.RawInstruction{Op: i.Code, Jt: i.Jt, Jf: i.Jf, K: i.K}.Disassemble())
	}
	vm, err := classic.NewVM(program)
	must(t, err)
	for _, c := range []struct {
		name   string
		number uint32
		args   []uint32
		stops  bool
	}{
		{"read of a file", unix.SYS_READ, []uint32{3, 0, 4096}, false},
		{"read of a byte of input", unix.SYS_READ, []uint32{0, 0, 1}, false},
		{"read of a buffer of input", unix.SYS_READ, []uint32{0, 0, 4096}, true},
		{"read in the socket range", unix.SYS_READ, []uint32{firstSocketFD, 0, 1}, true},
		{"write of output", unix.SYS_WRITE, []uint32{1, 0, 4096}, false},
		{"write below the socket range", unix.SYS_WRITE, []uint32{firstSocketFD - 1}, false},
		{"write at the end of the socket range", unix.SYS_WRITE, []uint32{lastSocketFD}, true},
		{"write above the socket range", unix.SYS_WRITE, []uint32{lastSocketFD + 1}, false},
		{"close of a file", unix.SYS_CLOSE, []uint32{3}, false},
		{"open", unix.SYS_OPENAT, nil, true},
		{"open with O_PATH", unix.SYS_OPENAT, []uint32{0, 0, unix.O_PATH}, false},
		{"fcntl of flags", unix.SYS_FCNTL, []uint32{firstSocketFD, unix.F_SETFL}, false},
		{"fcntl of a lock", unix.SYS_FCNTL, []uint32{3, unix.F_SETLKW}, true},
		{"fork", unix.SYS_CLONE, []uint32{uint32(unix.SIGCHLD)}, false},
		{"futex", unix.SYS_FUTEX, nil, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			// The interpreter loads big-endian words, where seccomp loads the machine's own.
			data := make([]byte, 64)
			binary.BigEndian.PutUint32(data[numberAt:], c.number)
			binary.BigEndian.PutUint32(data[archAt:], architectures[0].audit)
			for i, arg := range c.args {
				binary.BigEndian.PutUint32(data[argsAt+8*i:], arg)
			}
			want := map[bool]int{true: unix.SECCOMP_RET_TRACE, false: unix.SECCOMP_RET_ALLOW}[c.stops]
			if got, err := vm.Run(data); got != want || err != nil {
				t.Errorf("filter verdict: got %#x, %v, want %#x", got, err, want)
			}
		})
	}
}

func TestTableAndNumbersListTheSameCalls(t *testing.T) {
	var names []string
	for _, spec := range syscallTable() {
		names = append(names, spec.name)
	}
	slices.Sort(names)
	if diff := cmp.Diff(slices.Sorted(maps.Keys(syscallNumbers())), names); diff != "" {
		t.Errorf("names in syscallTable mismatch (-want +got):\n%s", diff)
	}
}
