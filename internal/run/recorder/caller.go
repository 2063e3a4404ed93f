//go:build linux

package recorder

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"tattle/internal/run/protocol"
	"tattle/internal/sys/asuser"
	"tattle/internal/sys/proc"
)

// A caller is the launcher at the other end of the socket, identified by its peer
// credentials.
type caller struct {
	protocol.Peer
	conn *protocol.Conn
}

// lessPrivileged reports whether the caller is another user than the recorder, which is
// then root.
func (c caller) lessPrivileged() bool { return c.UID != os.Geteuid() }

// user returns the credentials that the recorder takes on for the caller, or nil if they
// are its own.
func (c caller) user() *asuser.User {
	if !c.lessPrivileged() {
		return nil
	}
	return &asuser.User{UID: c.UID, GID: c.GID, Groups: c.Groups}
}

// impersonate runs f with the caller's uid and groups.
func (c caller) impersonate(f func() error) error { return c.user().Do(f) }

// checkChild returns an error unless the caller may record p as its command.
func (c caller) checkChild(p *proc.Process) error {
	if !c.lessPrivileged() {
		return nil
	}
	status, err := p.Status()
	if err != nil || c.PID == 0 || status.PPID != c.PID {
		return fmt.Errorf("process %d is not your child; in a container, use --sensor ptrace", p.PID)
	}
	return c.checkOwner(p.PID, status)
}

// checkAttach returns an error unless the caller may attach to p and its descendants.
func (c caller) checkAttach(p *proc.Process) error {
	if !c.lessPrivileged() {
		return nil
	}
	if !sameNamespace(c.PID, "pid") {
		return errors.New("your pids are not the recorder's: attach from outside the container")
	}
	status, err := p.Status()
	if err != nil {
		return err
	}
	if err := c.checkOwner(p.PID, status); err != nil {
		return err
	}
	for _, pid := range proc.Tree(p.PID)[1:] {
		if status, err := proc.StatusOf(pid); err == nil && proc.Alive(pid) {
			if err := c.checkOwner(pid, status); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c caller) checkOwner(pid int, s proc.Status) error {
	if s.UIDs != [4]int{c.UID, c.UID, c.UID, c.UID} || s.Owner != c.UID {
		return fmt.Errorf("process %d is not yours, or guards its memory: only root may record it", pid)
	}
	return nil
}

// checkMemoryAccess returns an error if Yama forbids the caller to read the memory of
// its own processes that are not its descendants. The tap must not do that for it.
func (c caller) checkMemoryAccess() error {
	scope, err := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
	if restricted := err == nil && strings.TrimSpace(string(scope)) != "0"; restricted && c.lessPrivileged() {
		return errors.New("this kernel lets only root read a running process's memory (kernel.yama.ptrace_scope)")
	}
	return nil
}

func sameNamespace(pid int, kind string) bool {
	return proc.Link(pid, "ns/"+kind) == proc.Link(os.Getpid(), "ns/"+kind)
}

// kill sends SIGKILL to a process, if the caller would be allowed to.
func (c caller) kill(pid int) {
	p, _ := os.FindProcess(pid) // holds a pidfd, so a reused pid is never signalled
	defer func() { _ = p.Release() }()
	if status, err := proc.StatusOf(pid); err == nil && (!c.lessPrivileged() || status.UIDs[0] == c.UID) {
		_ = p.Kill() // it may have exited
	}
}
