//go:build linux

package ebpf

import (
	"log/slog"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"
)

// castFunction is the kfunc that include/read.h uses for fast reads. Linux 6.2
// added it.
const castFunction = "bpf_rdonly_cast"

// hasCasts reports whether the kernel has castFunction. Without this check,
// cilium/ebpf would search every kernel module for a missing one.
func hasCasts(cache *btf.Cache) bool {
	types, err := cache.Kernel()
	if err == nil {
		_, err = types.AnyTypeByName(castFunction)
	}
	return err == nil
}

// loadProgram loads one program. If casts is set it tries fast reads first, and
// falls back to slow ones if the verifier rejects those.
func loadProgram(p *ebpf.ProgramSpec, maps map[string]*ebpf.MapSpec, options ebpf.CollectionOptions, casts bool) (*ebpf.Program, error) {
	load := func(p *ebpf.ProgramSpec) (*ebpf.Program, error) {
		// Only the collection API accepts a shared BTF cache.
		one, err := ebpf.NewCollectionWithOptions(&ebpf.CollectionSpec{Maps: maps, Programs: map[string]*ebpf.ProgramSpec{p.Name: p}}, options)
		if err != nil {
			return nil, err
		}
		defer one.Close()
		return one.DetachProgram(p.Name), nil
	}
	if casts {
		program, err := load(p)
		if err == nil {
			return program, nil
		}
		slog.Debug("the kernel rejected a program with fast reads; loading it with slow ones", "program", p.Name, "err", err)
	}
	return load(withoutCasts(p))
}

// withoutCasts returns a copy of p in which the address of castFunction is NULL,
// so that the program takes its slow path.
func withoutCasts(p *ebpf.ProgramSpec) *ebpf.ProgramSpec {
	p = p.Copy()
	for i, old := range p.Instructions {
		if old.Reference() != castFunction {
			continue
		}
		if p.Instructions[i] = asm.LoadImm(old.Dst, 0, asm.DWord); old.IsKfuncCall() {
			p.Instructions[i] = asm.Mov.Imm(asm.R0, 0) // never reached
		}
		p.Instructions[i] = copyDebugInfo(p.Instructions[i], old)
	}
	return p
}

// copyDebugInfo gives ins the source line of old, and its function metadata if old
// started a function.
func copyDebugInfo(ins, old asm.Instruction) asm.Instruction {
	if fn := btf.FuncMetadata(&old); fn != nil {
		ins = btf.WithFuncMetadata(ins, fn).WithSymbol(old.Symbol())
	}
	return ins.WithSource(old.Source())
}
