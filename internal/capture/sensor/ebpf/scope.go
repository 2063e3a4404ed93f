//go:build linux

package ebpf

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"weak"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
)

// A Scope holds the maps with which BPF programs test whether a task belongs to
// the run (run_pid in include/scope.h). It is valid until its Sensor is closed,
// and Load is safe for concurrent use.
type Scope struct {
	members, cgroup *ebpf.Map
	pidNS           uint32 // 0 for the initial namespace
	noCasts         bool   // for tests: load as for Linux 6.1
}

// open creates the scope's maps, as spec describes them.
func (s *Scope) open(spec *ebpf.CollectionSpec) (err error) {
	if s.members, err = ebpf.NewMap(spec.Maps["scope_members"]); err == nil {
		s.cgroup, err = ebpf.NewMap(spec.Maps["scope_cgroup"])
	}
	return err
}

func (s *Scope) close() error { return errors.Join(s.members.Close(), s.cgroup.Close()) }

// Load loads a BPF object that includes scope.h. The scope's maps, and those in
// shared, replace the object's own. Verification is most of the cost of a short
// run, so the programs are loaded concurrently.
func (s Scope) Load(spec *ebpf.CollectionSpec, shared map[string]*ebpf.Map) (*ebpf.Collection, error) {
	if err := spec.Variables["scope_pid_ns"].Set(s.pidNS); err != nil {
		return nil, fmt.Errorf("share scope: %w", err)
	}
	options := ebpf.CollectionOptions{
		Cache:           kernelTypes(),
		MapReplacements: map[string]*ebpf.Map{"scope_members": s.members, "scope_cgroup": s.cgroup},
	}
	maps.Copy(options.MapReplacements, shared)
	objects, err := ebpf.NewCollectionWithOptions(&ebpf.CollectionSpec{Maps: spec.Maps, Variables: spec.Variables}, options)
	if err != nil {
		return nil, err
	}
	options.MapReplacements = objects.Maps

	casts := !s.noCasts && hasCasts(options.Cache)
	slog.Debug("loading BPF programs", "count", len(spec.Programs), castFunction, casts)
	names := slices.Sorted(maps.Keys(spec.Programs))
	programs, errs := make([]*ebpf.Program, len(names)), make([]error, len(names))
	var loaders sync.WaitGroup
	for i, name := range names {
		loaders.Go(func() { programs[i], errs[i] = loadProgram(spec.Programs[name], spec.Maps, options, casts) })
	}
	loaders.Wait()
	for i, name := range names {
		objects.Programs[name] = programs[i]
	}
	if err := cmp.Or(errs...); err != nil {
		objects.Close()
		return nil, err
	}
	return objects, nil
}

var sharedTypes struct {
	sync.Mutex
	weak.Pointer[btf.Cache]
}

// kernelTypes returns a cache of the kernel's parsed BTF. That is slow to build
// and large, so concurrent loads share it, and it is collected once none of them
// holds it.
func kernelTypes() *btf.Cache {
	sharedTypes.Lock()
	defer sharedTypes.Unlock()
	cache := sharedTypes.Value()
	if cache == nil {
		cache = btf.NewCache()
		sharedTypes.Pointer = weak.Make(cache)
	}
	return cache
}
