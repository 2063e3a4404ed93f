package uprobe

import (
	"errors"
	"fmt"
	"math"
	"os"
	"sync"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/features"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	sensor "tattle/internal/capture/sensor/ebpf"
	"tattle/internal/capture/tap/tlsfind"
)

var cookies = map[tlsfind.Func]hooksFunction{
	tlsfind.Write:       hooksFunctionWRITE,
	tlsfind.Read:        hooksFunctionREAD,
	tlsfind.WriteEx:     hooksFunctionWRITE_EX,
	tlsfind.ReadEx:      hooksFunctionREAD_EX,
	tlsfind.Free:        hooksFunctionFREE,
	tlsfind.Seal:        hooksFunctionSEAL,
	tlsfind.SealScatter: hooksFunctionSEAL_SCATTER,
	tlsfind.Open:        hooksFunctionOPEN,
}

// A hooker puts uprobes into single processes. A library's other users, in the run
// or outside it, get no breakpoint.
type hooker struct {
	*finder
	// load waits for the first process that needs it, as most commands have none.
	load    func() error
	objects hooksPrograms
	multi   bool // one link holds all of a file's probes

	mu        sync.Mutex
	processes map[int]*process
	swept     time.Time
	unhooking sync.WaitGroup
}

type process struct {
	pidfd int
	files map[fileID]error // those that have been hooked, or could not be
	links []link.Link
}

func newHooker(o Options, shared *streamsMaps) *hooker {
	h := &hooker{finder: newFinder(o.CacheDir), processes: map[int]*process{}}
	h.load = sync.OnceValue(func() error {
		spec, err := loadHooks()
		if err != nil {
			return err
		}
		if h.multi = haveMulti(); h.multi {
			for _, p := range spec.Programs {
				p.AttachType = ebpf.AttachTraceUprobeMulti
			}
		}
		return load(spec, o, map[string]*ebpf.Map{
			"records": shared.Records, "lost_count": shared.LostCount, "broken": shared.Broken, "last_writes": shared.LastWrites,
		}, &h.objects)
	})
	return h
}

// haveMulti says whether the kernel has multi-uprobe links that follow all of a
// process's threads. The first ones followed only one, and the fix for that also
// began to refuse a negative pid.
func haveMulti() bool {
	if features.HaveBPFLinkUprobeMulti() != nil {
		return false
	}
	p, err := ebpf.NewProgram(&ebpf.ProgramSpec{
		Type: ebpf.Kprobe, AttachType: ebpf.AttachTraceUprobeMulti, License: "Dual MIT/GPL",
		Instructions: asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.Return()},
	})
	if err != nil {
		return false
	}
	defer p.Close()
	root, err := link.OpenExecutable("/") // a directory, so that no link can be made
	if err != nil {
		return false
	}
	_, err = root.UprobeMulti(nil, p, &link.UprobeMultiOptions{Addresses: []uint64{1}, PID: math.MaxUint32})
	return errors.Is(err, unix.EINVAL)
}

// hook makes sure that a process has probes in each of its libraries.
func (h *hooker) hook(pid int, libraries []library) (e examination) {
	if len(libraries) == 0 {
		return e
	}
	if e.err = h.load(); e.err != nil {
		return e
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	p, err := h.process(pid)
	if err != nil {
		return examination{err: err}
	}
	for _, lib := range libraries {
		err, tried := p.files[lib.id]
		if !tried {
			err = h.attach(p, pid, lib)
			p.files[lib.id] = err
		}
		if err != nil {
			e.err = err
			continue
		}
		e.hooked = true
		for _, hook := range lib.hooks {
			e.ciphers = e.ciphers || hook.Func == tlsfind.Open
		}
	}
	return e
}

func (h *hooker) process(pid int) (*process, error) {
	if p := h.processes[pid]; p != nil && !h.unhookIfEnded(pid, p) {
		return p, nil
	}
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return nil, os.NewSyscallError("pidfd_open", err)
	}
	h.processes[pid] = &process{pidfd: fd, files: map[fileID]error{}}
	return h.processes[pid], nil
}

// attach hooks all of a library's functions or none: half a conversation would
// pass for the whole.
func (h *hooker) attach(p *process, pid int, lib library) error {
	// The descriptor names the very file that was searched, in any mount namespace.
	file, err := link.OpenExecutable(descriptorPath(lib.file))
	if err != nil {
		return err
	}
	var links []link.Link
	keep := func(l link.Link, failure error) {
		if failure != nil {
			err = fmt.Errorf("attach a uprobe: %w", failure)
		} else {
			links = append(links, l)
		}
	}
	entries, returns := link.UprobeMultiOptions{PID: uint32(pid)}, link.UprobeMultiOptions{PID: uint32(pid)}
	for _, hook := range lib.hooks {
		entries.Addresses = append(entries.Addresses, hook.Offset)
		entries.Cookies = append(entries.Cookies, uint64(cookies[hook.Func]))
		if hook.Func != tlsfind.Free {
			returns.Addresses = append(returns.Addresses, hook.Offset)
		}
	}
	// Returns come first, so that no call is seen to start and never to end.
	if h.multi {
		keep(file.UretprobeMulti(nil, h.objects.OnReturn, &returns))
		keep(file.UprobeMulti(nil, h.objects.OnEntry, &entries))
	} else {
		for _, address := range returns.Addresses {
			keep(file.Uretprobe("", h.objects.OnReturn, &link.UprobeOptions{Address: address, PID: pid}))
		}
		for i, address := range entries.Addresses {
			keep(file.Uprobe("", h.objects.OnEntry, &link.UprobeOptions{Address: address, PID: pid, Cookie: entries.Cookies[i]}))
		}
	}
	if err != nil {
		return errors.Join(err, sensor.CloseAll(links))
	}
	p.links = append(p.links, links...)
	return nil
}

// sweep frees, now and then, the probes of processes that have ended. It never waits.
func (h *hooker) sweep() {
	if !h.mu.TryLock() {
		return
	}
	defer h.mu.Unlock()
	if time.Since(h.swept) > 250*time.Millisecond {
		h.swept = time.Now()
		for pid, p := range h.processes {
			h.unhookIfEnded(pid, p)
		}
	}
}

func (h *hooker) unhookIfEnded(pid int, p *process) bool {
	ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(p.pidfd), Events: unix.POLLIN}}, 0)
	if ready > 0 {
		h.unhook(pid, p)
	}
	return ready > 0
}

func (h *hooker) unhook(pid int, p *process) {
	delete(h.processes, pid)
	h.unhooking.Go(func() {
		_ = sensor.CloseAll(p.links) // a descriptor is gone whatever close says
		_ = unix.Close(p.pidfd)
	})
}

// Close removes every probe. No call of hook may be under way, or follow.
func (h *hooker) Close() error {
	for pid, p := range h.processes {
		h.unhook(pid, p)
	}
	h.unhooking.Wait()
	return h.objects.Close()
}
