package tlsfind

import (
	"debug/elf"
	"iter"
)

// A machine recognises the few instructions of an error report. Each method takes
// code with the address of its first byte.
type machine interface {
	// references yields each instruction that loads a wanted address.
	references(code []byte, address uint64, wanted *targets) iter.Seq2[uint64, anchor]
	// reasons returns the small constants that are loaded, beside an instruction, as
	// a call's second or third argument.
	reasons(f *file, site uint64) []uint32
	// callsTo returns the instructions that call target directly.
	callsTo(target uint64, code []byte, address uint64) []uint64
	// lastPrologue returns the start of the last function that sets up a frame.
	lastPrologue(code []byte, address uint64) (start uint64, ok bool)
}

var machines = map[elf.Machine]machine{elf.EM_X86_64: amd64{}, elf.EM_AARCH64: arm64{}}

// targets is a set of addresses that is quick to say no, as it is asked for
// millions of instructions.
type targets struct {
	all   map[uint64]anchor
	maybe [1 << 16]bool
}

func newTargets(all map[uint64]anchor) *targets {
	t := &targets{all: all}
	for address := range all {
		t.maybe[uint16(address)] = true
	}
	return t
}

func (t *targets) lookup(address uint64) anchor {
	if !t.maybe[uint16(address)] {
		return ""
	}
	return t.all[address]
}
