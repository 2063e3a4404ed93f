//go:build linux

// Package proc reads what /proc says about a process.
package proc

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// A Process is a handle on one process's /proc directory. It keeps referring to that
// process even if the pid is reused.
type Process struct {
	PID int
	dir *os.Root
}

// Status is a snapshot of /proc/PID/status.
type Status struct {
	Name    string
	State   byte // as ps shows it
	PPID    int
	UIDs    [4]int // real, effective, saved and file system
	Threads int
	// These capability sets have bit N set for capability N.
	CapInheritable, CapAmbient uint64
	// Owner owns the process's /proc files. It is root for a process that is not
	// dumpable, such as a setuid program.
	Owner int
}

// Open returns a handle on the process with this pid. The caller closes it.
func Open(pid int) (*Process, error) {
	dir, err := os.OpenRoot("/proc/" + strconv.Itoa(pid))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no process %d", pid)
	}
	if err != nil {
		return nil, err
	}
	return &Process{pid, dir}, nil
}

// Close releases the handle.
func (p *Process) Close() error { return p.dir.Close() }

// Status reads the process's status. It fails once the process has been reaped.
func (p *Process) Status() (Status, error) {
	data, err := p.dir.ReadFile("status")
	if err != nil {
		return Status{}, fmt.Errorf("process %d: %w", p.PID, err)
	}
	info, err := p.dir.Stat("status")
	if err != nil {
		return Status{}, fmt.Errorf("process %d: %w", p.PID, err)
	}
	s := Status{Owner: int(info.Sys().(*syscall.Stat_t).Uid)}
	for line := range strings.Lines(string(data)) {
		key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ":\t")
		switch key {
		case "Name":
			s.Name = value
		case "State":
			s.State = value[0]
		case "PPid":
			s.PPID, err = strconv.Atoi(value)
		case "Uid":
			_, err = fmt.Sscan(value, &s.UIDs[0], &s.UIDs[1], &s.UIDs[2], &s.UIDs[3])
		case "Threads":
			s.Threads, err = strconv.Atoi(value)
		case "CapInh":
			s.CapInheritable, err = strconv.ParseUint(value, 16, 64)
		case "CapAmb":
			s.CapAmbient, err = strconv.ParseUint(value, 16, 64)
		}
		if err != nil {
			return Status{}, fmt.Errorf("process %d: read %s: %w", p.PID, key, err)
		}
	}
	return s, nil
}

// StatusOf reads the status of whichever process has this pid now.
func StatusOf(pid int) (Status, error) {
	p, err := Open(pid)
	if err != nil {
		return Status{}, err
	}
	defer p.Close()
	return p.Status()
}

// Stopped reports whether a signal or a tracer has stopped the process.
func (s Status) Stopped() bool { return s.State == 'T' || s.State == 't' }

// Alive reports whether pid exists and has not exited.
func Alive(pid int) bool {
	s, err := StatusOf(pid)
	// A process whose first thread has exited looks like a zombie.
	return err == nil && (s.State != 'Z' && s.State != 'X' || s.Threads > 1)
}

// Strings reads a /proc file of NUL-terminated strings: "cmdline" or "environ". It
// returns nil if the file is empty or cannot be read.
func Strings(pid int, name string) []string {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	if len(data) == 0 {
		return nil
	}
	return strings.Split(strings.TrimSuffix(string(data), "\x00"), "\x00")
}

// Link reads a link such as "exe", "cwd" or "fd/0", or returns "".
func Link(pid int, name string) string {
	target, _ := os.Readlink(fmt.Sprintf("/proc/%d/%s", pid, name))
	return target
}

// Children lists the children of all of a process's threads.
func Children(pid int) []int {
	var children []int
	tasks, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	for _, task := range tasks {
		data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%s/children", pid, task.Name()))
		for field := range strings.FieldsSeq(string(data)) {
			if child, err := strconv.Atoi(field); err == nil {
				children = append(children, child)
			}
		}
	}
	return children
}

// Tree lists a process and its descendants, parents first.
func Tree(pid int) []int {
	pids := []int{pid}
	for i := 0; i < len(pids); i++ {
		pids = append(pids, Children(pids[i])...)
	}
	return pids
}
