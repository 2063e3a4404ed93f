//go:build linux

package ptrace

// An architecture is one of the two sets of system calls that a kernel offers:
// its own, and that of 32-bit programs.
type architecture struct {
	audit  uint32 // as seccomp and ptrace name it
	column int    // in numbers
}

func (arch architecture) number(name string) (uint32, bool) {
	n := numbers[name][arch.column]
	return uint32(n), n != none
}

// The handlers by name, and by architecture and number. They are filled in init,
// because one of them looks up others.
var (
	handlers = map[string]handler{}
	numbered = map[[2]uint32]handler{}
)

func init() {
	for _, c := range calls {
		handlers[c.name] = c.enter
		for _, arch := range architectures {
			if number, ok := arch.number(c.name); ok {
				numbered[[2]uint32{arch.audit, number}] = c.enter
			}
		}
	}
}

// enter runs the handler of the call that t is going into, if it has one.
func (t *thread) enter(info syscallInfo) finish {
	enter := numbered[[2]uint32{info.arch, uint32(info.value)}]
	if enter == nil {
		return nil
	}
	if t.narrow = info.arch != architectures[0].audit; t.narrow {
		for i, arg := range info.args {
			info.args[i] = uint64(uint32(arg))
		}
	}
	return enter(t, info.args)
}
