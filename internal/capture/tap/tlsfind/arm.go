package tlsfind

import "iter"

// arm64 decodes the few A64 instructions that it needs. Each is four bytes long.
type arm64 struct{}

func (arm64) references(code []byte, address uint64, wanted *targets) iter.Seq2[uint64, anchor] {
	return func(yield func(uint64, anchor) bool) {
		// GCC reaches a constant from its neighbour's address, so sums are followed too.
		var known [32]uint64 // by register
		for i := int(-address % 4); i+4 <= len(code); i += 4 {
			in, pc := le.Uint32(code[i:]), address+uint64(i)
			immediate := uint64(int32(in<<8)>>13<<2) | uint64(in>>29&3)
			var target uint64
			switch {
			case in&0x9f000000 == 0x90000000: // adrp
				known[in&31] = pc&^0xfff + immediate<<12
				continue
			case in&0x9f000000 == 0x10000000: // adr
				target = pc + immediate
			case in&0xffc00000 == 0x91000000: // add x, x, #imm12
				target = known[in>>5&31] + uint64(in>>10&0xfff)
			case in == 0xd65f03c0: // ret
				clear(known[:19]) // those that a callee need not keep
				continue
			default:
				continue
			}
			known[in&31] = target
			if a := wanted.lookup(target); a != "" && !yield(pc, a) {
				return
			}
		}
	}
}

// reasons stays within the run of instructions, between two branches, that holds site.
func (arm64) reasons(f *file, site uint64) (reasons []uint32) {
	const reach = 6 * 4
	code := f.at(site-reach, 2*reach+4)
	for i := 0; i+4 <= len(code); i += 4 {
		switch in := le.Uint32(code[i:]); {
		case isBranch(in) && i > reach:
			return reasons
		case isBranch(in):
			reasons = nil
		case in&0xffffe000 == 0x52800000 && (in&31 == 1 || in&31 == 2) && in>>5&0xff != 0: // mov w1 or w2, #imm8
			reasons = append(reasons, in>>5&0xff)
		}
	}
	return reasons
}

func (arm64) callsTo(target uint64, code []byte, address uint64) (sites []uint64) {
	for i := 0; i+4 <= len(code); i += 4 {
		in, site := le.Uint32(code[i:]), address+uint64(i)
		if in&0xfc000000 == 0x94000000 && site+uint64(int32(in<<6)>>4) == target { // bl
			sites = append(sites, site)
		}
	}
	return sites
}

// lastPrologue finds the saving of the frame pointer, and goes back over the
// instructions that may precede it in a prologue.
func (arm64) lastPrologue(code []byte, address uint64) (start uint64, ok bool) {
	for i := len(code) - 4; i >= 0; i -= 4 {
		if le.Uint32(code[i:])&0xfe407fff != 0xa8007bfd { // stp x29, x30, [sp…]
			continue
		}
		for i >= 4 && isPrologue(le.Uint32(code[i-4:])) {
			i -= 4
		}
		return address + uint64(i), true
	}
	return 0, false
}

func isPrologue(in uint32) bool {
	return in&0xff8003ff == 0xd10003ff || // sub sp, sp, #imm
		in&0x3a4003e0 == 0x280003e0 || // stp to the stack
		in&0xfbe003e0 == 0xf80003e0 || // str to the stack
		in == 0xd503233f || in == 0xd503245f // paciasp, bti c
}

func isBranch(in uint32) bool {
	return in&0x7c000000 == 0x14000000 || // b, bl
		in&0x7c000000 == 0x34000000 || // cbz, cbnz, tbz, tbnz
		in&0xff000000 == 0x54000000 || // b.cond
		in&0xfe000000 == 0xd6000000 // br, blr, ret
}
