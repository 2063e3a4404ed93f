//go:build linux

package jobcontrol

import (
	"os"
	"runtime"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"tattle/internal/sys/proc"
	"tattle/internal/sys/signals"
)

// A witness is an idle process in the launcher's process group, which reports each signal
// that it gets. The kernel does not say whether a signal was sent to a process or to its
// group, but only one to the group reaches the witness too. It reaches the witness first,
// because the kernel signals a group's newest member first.
//
// The witness is a fork with no exec, which spares a second start of Go's runtime. It
// shares the launcher's descriptor table, so it keeps no file open by itself.
//
// The methods do nothing on a nil witness.
type witness struct {
	pid     int
	reports [2]int // a pipe of unix.Siginfo
	killed  chan struct{}
}

// witnessName replaces the launcher's name and arguments in the witness. Otherwise
// `pkill tattle` would signal both, and look like a signal to the group.
const witnessName = "signal-witness\x00"

func startWitness(set signals.Set) (*witness, error) {
	w := &witness{killed: make(chan struct{})}
	if err := unix.Pipe2(w.reports[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return nil, err
	}
	child := &witnessState{set: set, parent: uintptr(os.Getpid()), pipe: uintptr(w.reports[1]), name: []byte(witnessName)}
	for _, arg := range os.Args { // which point into the kernel's copy
		child.args = append(child.args, unsafe.Slice(unsafe.StringData(arg), len(arg)))
	}
	forked := make(chan syscall.Errno)
	go func() {
		// The kernel kills the witness when the thread that forked it exits.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		mask := signals.SetMask(^signals.Set(0))
		pid, errno := forkWitness(child)
		signals.SetMask(mask)
		w.pid = int(pid)
		if forked <- errno; errno == 0 {
			<-w.killed
		}
	}()
	if errno := <-forked; errno != 0 {
		w.closePipe()
		return nil, errno
	}
	return w, nil
}

// witnessState is all the memory that the witness uses.
type witnessState struct {
	set          signals.Set
	parent, pipe uintptr
	name         []byte
	args         [][]byte
	info         unix.Siginfo
}

// forkWitness returns only in the parent. The child has one thread and no runtime, so it
// must not allocate, grow its stack or handle a signal.
//
//go:nosplit
//go:norace
//go:nocheckptr
func forkWitness(s *witnessState) (uintptr, syscall.Errno) {
	if pid, _, errno := syscall.RawSyscall(unix.SYS_CLONE, unix.CLONE_FILES|uintptr(unix.SIGCHLD), 0, 0); pid != 0 || errno != 0 {
		return pid, errno
	}
	_, _, _ = syscall.RawSyscall(unix.SYS_PRCTL, unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0)
	_, _, _ = syscall.RawSyscall(unix.SYS_PRCTL, unix.PR_SET_NAME, uintptr(unsafe.Pointer(&s.name[0])), 0)
	for _, arg := range s.args {
		for i := range arg {
			arg[i] = 0
		}
	}
	for {
		if parent, _, _ := syscall.RawSyscall(unix.SYS_GETPPID, 0, 0, 0); parent != s.parent {
			_, _, _ = syscall.RawSyscall(unix.SYS_EXIT, 0, 0, 0)
		}
		_, _, errno := syscall.RawSyscall6(unix.SYS_RT_SIGTIMEDWAIT, uintptr(unsafe.Pointer(&s.set)), uintptr(unsafe.Pointer(&s.info)), 0, signals.SetSize, 0, 0)
		if errno == 0 {
			_, _, _ = syscall.RawSyscall(unix.SYS_WRITE, s.pipe, uintptr(unsafe.Pointer(&s.info)), unsafe.Sizeof(s.info))
		}
	}
}

// read returns the signals that were sent to the witness since the last call.
func (w *witness) read() (list []unix.Siginfo) {
	if w == nil {
		return nil
	}
	// Sending a signal makes the witness runnable, and it sleeps only after its report.
	for deadline := time.Now().Add(time.Second); w.busy() && time.Now().Before(deadline); {
		time.Sleep(200 * time.Microsecond)
	}
	for {
		var info unix.Siginfo
		if n, _ := unix.Read(w.reports[0], unsafe.Slice((*byte)(unsafe.Pointer(&info)), unsafe.Sizeof(info))); n <= 0 {
			return list
		}
		list = append(list, info)
	}
}

func (w *witness) busy() bool {
	status, err := proc.StatusOf(w.pid)
	return err == nil && (status.State == 'R' || status.State == 'D')
}

// resume continues a witness that was stopped with its group.
func (w *witness) resume() {
	if w != nil {
		_ = unix.Kill(w.pid, unix.SIGCONT) // someone may have killed it
	}
}

func (w *witness) kill() {
	if w == nil {
		return
	}
	_ = unix.Kill(w.pid, unix.SIGKILL) // the pid is ours until the wait
	_, _ = unix.Wait4(w.pid, nil, 0, nil)
	close(w.killed)
	w.closePipe()
}

func (w *witness) closePipe() {
	unix.Close(w.reports[0])
	unix.Close(w.reports[1])
}
