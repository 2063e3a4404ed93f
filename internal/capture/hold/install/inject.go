//go:build linux

package install

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/hold"
	"tattle/internal/sys/execgate"
	"tattle/internal/sys/proc"
)

// capabilities are the sets that a process passes on to an ordinary program.
type capabilities struct{ inheritable, ambient uint64 }

// installInTrampoline installs the filter in a process that may not do so itself.
func (p *process) installInTrampoline() error {
	status, err := proc.StatusOf(p.PID)
	if err := cmp.Or(err, p.Authorize()); err != nil {
		return err
	}
	caps := capabilities{status.CapInheritable, status.CapAmbient}
	t, err := createTrampoline(hold.Filter(), caps)
	if err != nil {
		return err
	}
	defer t.remove()
	defer func(began time.Time) {
		slog.Debug("used a trampoline to install the filter", "path", t.path(), "took", time.Since(began))
	}(time.Now())

	seized, traced, answered := make(chan error), make(chan error), make(chan struct{})
	go func() {
		// The thread ends with this goroutine, and the kernel then detaches the process.
		runtime.LockOSThread()
		err := p.seize()
		if seized <- err; err == nil {
			traced <- p.trace(t, caps, answered)
		}
	}()
	if err := <-seized; err != nil {
		return err
	}
	restarted := make(chan error, 1)
	go func() {
		_, err := p.Call(execgate.Restart(t.path()))
		restarted <- err
		close(answered)
	}()
	traceErr, restartErr := <-traced, <-restarted
	errno, refused := errors.AsType[unix.Errno](restartErr)
	_, stillWaits := errors.AsType[*UnavailableError](traceErr)
	switch {
	case errors.Is(traceErr, errNoExec) && refused:
		// EPERM is what a bounding set without the capability gives.
		return unavailable("the command's process may not execute a program with CAP_SYS_ADMIN (%v)", errno)
	case stillWaits:
		return cmp.Or(restartErr, traceErr)
	}
	return cmp.Or(traceErr, restartErr)
}

// seize starts to trace the process. Once it has been authorized again, it can gain privileges
// only by an exec, at which it stops.
func (p *process) seize() error {
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_SEIZE, uintptr(p.PID), 0, unix.PTRACE_O_TRACEEXEC, 0, 0); errno != 0 {
		return unavailable("the recorder cannot trace the command's process (%v), as under a debugger", errno)
	}
	return p.Authorize()
}

var errNoExec = errors.New("the command's process did not execute the trampoline")

// trace waits until the process has executed t, or until its answer says that it will not.
// It then installs the filter, and sends the process back to the stub.
func (p *process) trace(t *trampoline, caps capabilities, answered <-chan struct{}) error {
	if err := p.awaitExec(answered); err != nil {
		return err
	}
	if !t.isProgramOf(p.PID) {
		return errNoExec // it may be a setuid program, in which no call must be injected
	}
	// The process now has one thread and descriptors of its own, and its user cannot trace it.
	// If this process dies, so must that one, or nobody would answer its calls.
	err := unix.PtraceSetOptions(p.PID, unix.PTRACE_O_TRACESYSGOOD|unix.PTRACE_O_EXITKILL)
	if err == nil {
		err = p.runToSyscallStop() // the return from the exec
	}
	var refusal unix.Errno
	if err == nil {
		refusal, err = p.installAndHandOver()
	}
	if err == nil {
		err = p.restoreCapabilities(caps)
	}
	if err == nil {
		err = p.execStub()
	}
	switch {
	case err != nil:
		p.kill()
		return fmt.Errorf("install the filter that holds calls: %w", err)
	case refusal == unix.EACCES:
		return unavailable("file capabilities have no effect on the command's process")
	case refusal != 0:
		return explain(refusal)
	}
	return nil
}

// installAndHandOver installs the filter and moves its listener out of the process. refusal is
// set if the kernel refused the filter.
func (p *process) installAndHandOver() (refusal unix.Errno, err error) {
	fd, err := p.syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, uint64(hold.FilterFlags()), programAt)
	if err != nil || fd < 0 {
		return unix.Errno(-fd), err
	}
	listener, err := p.takeListener(fd)
	if err != nil {
		return 0, err
	}
	if err := p.mustSyscall("close", unix.SYS_CLOSE, uint64(fd)); err != nil {
		listener.Close()
		return 0, err
	}
	return 0, p.Listen(listener)
}

// restoreCapabilities drops CAP_SYS_ADMIN, and leaves the process with those that it had.
func (p *process) restoreCapabilities(caps capabilities) error {
	err := p.mustSyscall("capset", unix.SYS_CAPSET, capHeaderAt, capDataAt)
	for c := uint64(0); c < 64 && err == nil; c++ {
		if caps.ambient&(1<<c) != 0 {
			err = p.mustSyscall("prctl", unix.SYS_PRCTL, unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_RAISE, c)
		}
	}
	return err
}

// execStub detaches the process just before the execve that execgate.Restart asks for. The
// process chose its arguments, and has no privilege left.
func (p *process) execStub() error {
	var regs unix.PtraceRegs
	if err := unix.PtraceGetRegs(p.PID, &regs); err != nil {
		return err
	}
	// The stack holds argc, the pointers of argv, a null pointer, and the pointers of envp.
	sp := stackPointer(&regs)
	var top [16]byte
	if _, err := unix.PtracePeekData(p.PID, uintptr(sp), top[:]); err != nil {
		return err
	}
	argc, path := binary.LittleEndian.Uint64(top[:]), binary.LittleEndian.Uint64(top[8:])
	if err := p.prepareSyscall(unix.SYS_EXECVE, path, sp+16, sp+16+8*argc); err != nil {
		return err
	}
	return os.NewSyscallError("detach", unix.PtraceDetach(p.PID))
}
