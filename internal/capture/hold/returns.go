//go:build linux

package hold

import (
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	bpfsensor "tattle/internal/capture/sensor/ebpf"
	"tattle/internal/sys/seccomp"
)

// Programs are the BPF programs in bpf/calls.c. They report when a held call has returned, and
// restart one that a signal interrupted while it was held.
type Programs struct {
	objects  *ebpf.Collection
	links    []link.Link
	inFlight []atomic.Uint32 // the BPF map in_flight, mapped for the rest of the process's life
}

// LoadPrograms loads the programs, which do nothing until a Holder has a listener.
func LoadPrograms(scope bpfsensor.Scope) (*Programs, error) {
	p, err := loadPrograms(scope, true)
	if err != nil {
		slog.Debug("loading the hold's programs without the right to edit signal frames", "error", err)
		p, err = loadPrograms(scope, false)
	}
	if err != nil {
		return nil, fmt.Errorf("load the programs that follow held calls: %w", err)
	}
	return p, nil
}

func loadPrograms(scope bpfsensor.Scope, canWrite bool) (*Programs, error) {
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
	if err := errors.Join(spec.Variables["held_calls"].Set(held), spec.Variables["can_write"].Set(canWrite)); err != nil {
		return nil, err
	}
	objects, err := scope.Load(spec, nil)
	if err != nil {
		return nil, err
	}
	slots := objects.Maps["in_flight"]
	memory, err := unix.Mmap(slots.FD(), 0, int(slots.ValueSize()), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		objects.Close()
		return nil, err
	}
	return &Programs{objects: objects, inFlight: unsafe.Slice((*atomic.Uint32)(unsafe.Pointer(&memory[0])), len(memory)/4)}, nil
}

// attach starts the programs on the threads that have l's filter. It returns the descriptors
// that keep them attached.
func (p *Programs) attach(l listener) (fds []int, err error) {
	if _, err := p.objects.Programs["find_filter"].Run(&ebpf.RunOptions{Context: uint64(l)}); err != nil {
		return nil, err
	}
	for _, name := range []string{"on_enter", "on_exit"} {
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

// slot returns the word that holds tid from when the recorder stores it there until the thread's
// current call returns.
func (p *Programs) slot(tid uint32) *atomic.Uint32 { return &p.inFlight[int(tid)%len(p.inFlight)] }

// notRestarted returns how many calls have failed with EINTR because they were held.
func (p *Programs) notRestarted() (count uint64) {
	_ = p.objects.Variables["not_restarted"].Get(&count) // fails only after Close
	return count
}

// Close frees this process's share of the programs.
func (p *Programs) Close() error {
	defer p.objects.Close()
	return bpfsensor.CloseAll(p.links)
}
