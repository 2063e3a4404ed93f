//go:build linux

package hold

import (
	"encoding/binary"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/ringbuf"
	"golang.org/x/sys/unix"
)

// Until the recorder has received a held call, the kernel treats the hold as a wait like any
// other: if a signal's handler lacks SA_RESTART, the call fails with EINTR. Programs do not expect
// that of unlink or mkdir. So when such a handler returns, bpf/calls.c keeps the thread in the
// kernel, and the standby traces it for a moment to move it back to the system call instruction.

// These are AWAITS_RESTART and BEING_SERVED in bpf/calls.c.
const awaitsRestart, beingServed = 1 << 31, 1 << 30

// stopCheckInterval is how often a restarter looks whether its threads have stopped.
const stopCheckInterval = 200 * time.Microsecond

// readerCPUs returns the CPUs of the two threads that read requests. They differ if they can,
// because a thread that waits for a restart occupies its CPU.
func readerCPUs() (cpus [2]uint32) {
	var allowed unix.CPUSet
	_ = unix.SchedGetaffinity(0, &allowed) // the set is too small past 1,024 CPUs, and then stays empty
	for cpu, found := 0, 0; found < min(allowed.Count(), len(cpus)); cpu++ {
		if allowed.IsSet(cpu) {
			cpus[found], cpus[1] = uint32(cpu), uint32(cpu)
			found++
		}
	}
	return cpus
}

// A restarter serves the BPF programs' requests.
type restarter struct {
	slots          threadSlots
	state          *sharedState
	ring, restarts *ebpf.Map

	mu       sync.Mutex
	requests *ringbuf.Reader
}

// startRestarting serves requests for the rest of the process's life. fds begins with the maps
// in_flight, requests and restarts.
func startRestarting(fds []int, state *sharedState) error {
	inFlight, err := ebpf.NewMapFromFD(fds[0])
	if err != nil {
		return err
	}
	defer inFlight.Close()
	s := &restarter{state: state}
	if s.slots, err = mapThreadSlots(inFlight); err != nil {
		return err
	}
	if s.ring, err = ebpf.NewMapFromFD(fds[1]); err != nil {
		return err
	}
	if s.restarts, err = ebpf.NewMapFromFD(fds[2]); err != nil {
		return err
	}
	if s.requests, err = ringbuf.NewReader(s.ring); err != nil {
		return err
	}
	s.requests.SetDeadline(time.Unix(1, 0)) // serve does its own waiting
	cpus := readerCPUs()
	runtime.GOMAXPROCS(len(cpus) + 2) // a reader must never wait for another goroutine to yield
	var ready sync.WaitGroup
	for _, cpu := range slices.Compact(cpus[:]) {
		ready.Add(1)
		go func() {
			runUrgentlyOn(int(cpu))
			ready.Done()
			s.serve()
		}()
	}
	ready.Wait()
	return nil
}

// serve is one reader. It never waits for a thread to stop, since that may take until the thread
// is next scheduled, and another request may come meanwhile.
func (s *restarter) serve() {
	var stopping []uint32
	var record ringbuf.Record
	for fds := []unix.PollFd{{Fd: int32(s.ring.FD()), Events: unix.POLLIN}}; ; {
		var timeout *unix.Timespec
		if len(stopping) > 0 {
			timeout = new(unix.NsecToTimespec(int64(stopCheckInterval)))
		}
		_, _ = unix.Ppoll(fds, timeout, nil) // a signal only shortens it
		for tid, ok := s.next(&record); ok; tid, ok = s.next(&record) {
			if s.attach(tid) {
				stopping = append(stopping, tid)
			}
		}
		stopping = slices.DeleteFunc(stopping, s.finish)
	}
}

// next takes a request, if there is one and the other reader is not taking it.
func (s *restarter) next(record *ringbuf.Record) (tid uint32, ok bool) {
	if !s.mu.TryLock() {
		return 0, false
	}
	defer s.mu.Unlock()
	if s.requests.AvailableBytes() == 0 || s.requests.ReadInto(record) != nil {
		return 0, false
	}
	return binary.NativeEndian.Uint32(record.RawSample), true
}

// attach asks a waiting thread to stop, and ends its wait. It fails if the thread has gone on to
// another held call, or already has a tracer.
func (s *restarter) attach(tid uint32) bool {
	slot, waiting := s.slots.of(tid), tid|awaitsRestart
	defer slot.CompareAndSwap(waiting|beingServed, 0)
	if !slot.CompareAndSwap(waiting, waiting|beingServed) || ptrace(unix.PTRACE_SEIZE, int(tid), 0) != nil {
		s.state.notRestarted.Add(1)
		return false
	}
	_ = ptrace(unix.PTRACE_INTERRUPT, int(tid), 0) // if it was killed, wait reports that
	return true
}

// finish restarts a thread's call and detaches, if the thread has stopped. It reports whether the
// thread is no longer traced.
func (s *restarter) finish(tid uint32) bool {
	var status unix.WaitStatus
	switch changed, err := unix.Wait4(int(tid), &status, unix.WALL|unix.WNOHANG, nil); {
	case changed == 0 && err == nil:
		return false
	case err != nil || !status.Stopped():
		return true
	}
	// Only now that the thread has stopped is it certain which call it is in.
	var r bpfRestart
	if s.restarts.Lookup(tid%s.restarts.MaxEntries(), &r) == nil && r.Tid == uint64(tid) && rewind(int(tid), r) {
		s.state.restarted.Add(1)
	} else {
		s.state.notRestarted.Add(1)
	}
	var signal uintptr
	if status>>16 == 0 { // not the stop that was asked for, but a signal that must still be delivered
		signal = uintptr(status.StopSignal())
	}
	// This fails if it was killed. Its parent is told only once its tracer has waited for it.
	return ptrace(unix.PTRACE_DETACH, int(tid), signal) == nil
}

// ptrace makes a request that does not block, and so bypasses Go's scheduler.
//
//go:uintptrescapes
func ptrace(request uintptr, tid int, data uintptr) error {
	if _, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, request, uintptr(tid), 0, data, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// runUrgentlyOn binds the calling goroutine to a thread on one CPU, with as high a priority as is
// allowed, because another CPU spins while it works. It still works if any of that is refused.
func runUrgentlyOn(cpu int) {
	runtime.LockOSThread()
	var only unix.CPUSet
	only.Set(cpu)
	_ = unix.SchedSetaffinity(0, &only)
	if unix.SchedSetAttr(0, &unix.SchedAttr{Policy: unix.SCHED_FIFO, Priority: 1}, 0) != nil {
		_ = unix.Setpriority(unix.PRIO_PROCESS, 0, -20)
	}
}
