//go:build linux

package hold

import (
	"errors"
	"fmt"
	"sync/atomic"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	bpfsensor "tattle/internal/capture/sensor/ebpf"
	"tattle/internal/sys/seccomp"
)

// Programs are the BPF programs in bpf/calls.c. They report when a held call has returned, and
// when a signal has made one fail.
type Programs struct {
	objects  *ebpf.Collection
	links    []link.Link
	inFlight threadSlots
}

// threadSlots is the BPF map in_flight, which has a word for each thread.
type threadSlots []atomic.Uint32

// mapThreadSlots maps in_flight for the rest of the process's life.
func mapThreadSlots(m *ebpf.Map) (threadSlots, error) {
	memory, err := unix.Mmap(m.FD(), 0, int(m.ValueSize()), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	return unsafe.Slice((*atomic.Uint32)(unsafe.Pointer(&memory[0])), len(memory)/4), nil
}

func (s threadSlots) of(tid uint32) *atomic.Uint32 { return &s[int(tid)%len(s)] }

// LoadPrograms loads the programs, which do nothing until a Holder has a listener.
func LoadPrograms(scope bpfsensor.Scope) (*Programs, error) {
	spec, err := loadBpf()
	if err != nil {
		return nil, err
	}
	held := make([]bool, spec.Variables["held_calls"].Size())
	for _, rule := range rules() {
		for _, id := range seccomp.IDs(rule.Call) {
			if id.Compat() {
				id.Number += uint32(len(held) / 2)
			}
			held[id.Number] = true
		}
	}
	if err := errors.Join(spec.Variables["held_calls"].Set(held), spec.Variables["reader_cpus"].Set(readerCPUs())); err != nil {
		return nil, err
	}
	objects, err := scope.Load(spec, nil)
	if err != nil {
		return nil, fmt.Errorf("load the programs that follow held calls: %w", err)
	}
	slots, err := mapThreadSlots(objects.Maps["in_flight"])
	if err != nil {
		objects.Close()
		return nil, err
	}
	return &Programs{objects: objects, inFlight: slots}, nil
}

// attach starts the programs on the threads that have l's filter. It returns the descriptors
// for startRestarting, followed by those that keep the programs attached.
func (p *Programs) attach(l listener) (fds []int, err error) {
	if _, err := p.objects.Programs["find_filter"].Run(&ebpf.RunOptions{Context: uint64(l)}); err != nil {
		return nil, err
	}
	for _, name := range []string{"in_flight", "requests", "restarts"} {
		fds = append(fds, p.objects.Maps[name].FD())
	}
	for _, name := range []string{"on_enter", "on_exit", "await_restart"} {
		attached, err := link.AttachTracing(link.TracingOptions{Program: p.objects.Programs[name], AttachType: ebpf.AttachTraceRawTp})
		if err != nil {
			return nil, err
		}
		p.links = append(p.links, attached)
		withFD, ok := attached.(interface{ FD() int })
		if !ok {
			return nil, errors.New("a BPF link has no descriptor")
		}
		fds = append(fds, withFD.FD())
	}
	return fds, nil
}

// Close frees this process's share of the programs.
func (p *Programs) Close() error {
	defer p.objects.Close()
	return bpfsensor.CloseAll(p.links)
}
