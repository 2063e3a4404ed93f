//go:build linux

package recorder

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"runtime"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"tattle/internal/run/protocol"
	"tattle/internal/sys/proc"
)

// A caller is the launcher, as the kernel names it.
type caller struct {
	protocol.Peer
	conn *protocol.Conn
}

// errLauncherGone says that the launcher hung up where it owed an answer.
var errLauncherGone = errors.New("the launcher has gone")

// startProxy has the caller start the run's proxy, and returns its address.
func (c caller) startProxy() (netip.AddrPort, error) {
	var order protocol.Order
	if err := cmp.Or(c.conn.Send(protocol.Started{WantProxy: true}), c.conn.Receive(&order)); errors.Is(err, io.EOF) || errors.Is(err, unix.EPIPE) {
		return netip.AddrPort{}, errLauncherGone
	} else if err != nil {
		return netip.AddrPort{}, fmt.Errorf("ask for a proxy: %w", err)
	}
	// Connects to this address go unrecorded, so it must lead nowhere else.
	addr, err := netip.ParseAddrPort(order.Proxy)
	if err != nil || !addr.Addr().IsLoopback() {
		return netip.AddrPort{}, fmt.Errorf("the proxy's address %q is not on loopback", order.Proxy)
	}
	return addr, nil
}

// outranked reports whether this process has rights that the caller has not.
func (c caller) outranked() bool { return c.UID != os.Geteuid() }

// as runs f with the caller's rights. They are taken on by one thread, which
// ends with f. Only its effective ids change: were its real uid the caller's,
// the caller could signal it.
func (c caller) as(f func() error) error {
	if !c.outranked() {
		return f()
	}
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		// Package syscall would change every thread.
		const same = ^uintptr(0)
		_, _, errno := unix.RawSyscall(unix.SYS_SETGROUPS, uintptr(len(c.Groups)), uintptr(unsafe.Pointer(unsafe.SliceData(c.Groups))), 0)
		if errno == 0 {
			_, _, errno = unix.RawSyscall(unix.SYS_SETRESGID, same, uintptr(c.GID), same)
		}
		if errno == 0 {
			_, _, errno = unix.RawSyscall(unix.SYS_SETRESUID, same, uintptr(c.UID), same)
		}
		if errno != 0 {
			done <- fmt.Errorf("take on the rights of user %d: %w", c.UID, errno)
			return
		}
		done <- f()
	}()
	return <-done
}

// mayStart says why the caller may not have its held process recorded.
func (c caller) mayStart(p *proc.Process) error {
	if !c.outranked() {
		return nil
	}
	status, err := p.Status()
	if err != nil || c.PID == 0 || status.PPID != c.PID {
		return fmt.Errorf("process %d is not your child; in a container, use --sensor ptrace", p.PID)
	}
	return c.owns(p.PID, status)
}

// mayAttach says why the caller may not have a running process recorded.
func (c caller) mayAttach(p *proc.Process) error {
	if !c.outranked() {
		return nil
	}
	if !sameNamespace(c.PID, "pid") {
		return errors.New("your pids are not the recorder's: attach from outside the container")
	}
	status, err := p.Status()
	if err != nil {
		return err
	}
	if err := c.owns(p.PID, status); err != nil {
		return err
	}
	for _, pid := range proc.Family(p.PID)[1:] {
		if status, err := proc.StatusOf(pid); err == nil && proc.Alive(pid) {
			if err := c.owns(pid, status); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c caller) owns(pid int, s proc.Status) error {
	if s.UIDs != [4]int{c.UID, c.UID, c.UID, c.UID} || s.Owner != c.UID {
		return fmt.Errorf("process %d is not yours, or guards its memory: only root may record it", pid)
	}
	return nil
}

// mayReadOthers reports whether the kernel lets the caller read the memory of
// its own processes that are not its descendants. The tap does no less.
func (c caller) mayReadOthers() bool {
	scope, err := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
	return !c.outranked() || err != nil || strings.TrimSpace(string(scope)) == "0"
}

func sameNamespace(pid int, kind string) bool {
	return proc.Link(pid, "ns/"+kind) == proc.Link(os.Getpid(), "ns/"+kind)
}

// kill ends a process, if the caller could have.
func (c caller) kill(pid int) {
	p, _ := os.FindProcess(pid) // from here on the pid cannot come to mean another
	defer func() { _ = p.Release() }()
	if status, err := proc.StatusOf(pid); err == nil && (!c.outranked() || status.UIDs[0] == c.UID) {
		_ = p.Kill() // it may have exited
	}
}
