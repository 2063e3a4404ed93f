//go:build linux

package install

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/sys/execgate"
)

// The methods in this file must be called on the thread that traces the process.

// awaitExec lets the process run until it stops at an exec, or until giveUp is closed.
func (p *process) awaitExec(giveUp <-chan struct{}) error {
	for pause := 50 * time.Microsecond; ; {
		status, stopped, err := p.wait(unix.WNOHANG)
		switch {
		case err != nil:
			return err
		case stopped && status.TrapCause() == unix.PTRACE_EVENT_EXEC:
			return nil
		case stopped:
			if err := unix.PtraceCont(p.PID, signalToDeliver(status)); err != nil {
				return err
			}
			continue
		}
		select {
		case <-giveUp:
			return errNoExec
		default:
		}
		// time.Sleep would take a millisecond.
		_ = unix.Nanosleep(new(unix.NsecToTimespec(int64(pause))), nil)
		pause = min(pause+pause/8, 50*time.Millisecond)
	}
}

// runToSyscallStop resumes the process until it enters or leaves a system call. Unlike a
// breakpoint's, that stop cannot be imitated by sending a signal. Signals are delivered on the
// way: the trampoline has no handlers, so none runs any code.
func (p *process) runToSyscallStop() error {
	for signal := 0; ; {
		if err := unix.PtraceSyscall(p.PID, signal); err != nil {
			return err
		}
		status, _, err := p.wait(0)
		if err != nil || status.StopSignal() == unix.SIGTRAP|0x80 {
			return err
		}
		signal = signalToDeliver(status)
	}
}

// signalToDeliver returns the signal for which a process has stopped, or 0 after a group-stop,
// which the kernel resumes when the process is detached.
func signalToDeliver(status unix.WaitStatus) int {
	if status>>16 != 0 {
		return 0
	}
	return int(status.StopSignal())
}

func (p *process) wait(options int) (status unix.WaitStatus, stopped bool, err error) {
	for {
		pid, err := unix.Wait4(p.PID, &status, options|unix.WALL, nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil || pid != 0 && !status.Stopped():
			return 0, false, execgate.ErrExited
		default:
			return status, pid != 0, nil
		}
	}
}

// prepareSyscall sets the registers for the trampoline's system call instruction.
func (p *process) prepareSyscall(number uint64, args ...uint64) error {
	var regs unix.PtraceRegs
	if err := unix.PtraceGetRegs(p.PID, &regs); err != nil {
		return err
	}
	var all [5]uint64
	copy(all[:], args)
	regs.SetPC(syscallAt)
	setSyscall(&regs, number, all)
	return unix.PtraceSetRegs(p.PID, &regs)
}

// syscall has the process make a system call. A negative result is an errno.
func (p *process) syscall(number uint64, args ...uint64) (result int, err error) {
	if err := p.prepareSyscall(number, args...); err != nil {
		return 0, err
	}
	for range 2 { // its entry, and its exit
		if err := p.runToSyscallStop(); err != nil {
			return 0, err
		}
	}
	var regs unix.PtraceRegs
	if err := unix.PtraceGetRegs(p.PID, &regs); err != nil {
		return 0, err
	}
	return syscallResult(&regs), nil
}

// mustSyscall is syscall for a call whose failure is an error.
func (p *process) mustSyscall(name string, number uint64, args ...uint64) error {
	result, err := p.syscall(number, args...)
	if result < 0 {
		return fmt.Errorf("%s: %w", name, unix.Errno(-result))
	}
	return err
}
