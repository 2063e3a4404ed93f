//go:build linux

package ebpf

import (
	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"
)

// castFunction is what include/read.h reads quickly with. It came with Linux 6.2.
const castFunction = "bpf_rdonly_cast"

// hasCasts reports whether the kernel has castFunction. The library would look
// for a missing one in every module.
func hasCasts(cache *btf.Cache) bool {
	types, err := cache.Kernel()
	if err == nil {
		_, err = types.AnyTypeByName(castFunction)
	}
	return err == nil
}

// loadProgram loads a program with quick reads if casts allows, or else without.
func loadProgram(p *ebpf.ProgramSpec, maps map[string]*ebpf.MapSpec, options ebpf.CollectionOptions, casts bool) (*ebpf.Program, error) {
	load := func(p *ebpf.ProgramSpec) (*ebpf.Program, error) {
		// Only a collection can share the kernel's types.
		one, err := ebpf.NewCollectionWithOptions(&ebpf.CollectionSpec{Maps: maps, Programs: map[string]*ebpf.ProgramSpec{p.Name: p}}, options)
		if err != nil {
			return nil, err
		}
		defer one.Close()
		return one.DetachProgram(p.Name), nil
	}
	if casts {
		if program, err := load(p); err == nil {
			return program, nil
		}
	}
	return load(withoutCasts(p))
}

// withoutCasts returns a program that finds castFunction missing.
func withoutCasts(p *ebpf.ProgramSpec) *ebpf.ProgramSpec {
	p = p.Copy()
	for i, old := range p.Instructions {
		if old.Reference() != castFunction {
			continue
		}
		if p.Instructions[i] = asm.LoadImm(old.Dst, 0, asm.DWord); old.IsKfuncCall() {
			p.Instructions[i] = asm.Mov.Imm(asm.R0, 0) // never reached
		}
		p.Instructions[i] = keepPlace(p.Instructions[i], old)
	}
	return p
}

// keepPlace gives an instruction the line, and any function, that began at another.
func keepPlace(ins, old asm.Instruction) asm.Instruction {
	if fn := btf.FuncMetadata(&old); fn != nil {
		ins = btf.WithFuncMetadata(ins, fn).WithSymbol(old.Symbol())
	}
	return ins.WithSource(old.Source())
}
