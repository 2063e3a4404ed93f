//go:build linux

package sensortest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
	"tattle/internal/sys/reexec"
)

// A role is a function that is played as a process of its own.
type role string

// An actor is such a process. It reports on its standard output.
type actor struct {
	dir  string // where it started
	pid  int    // as the sensor numbers it
	args []string
}

// A report is one line from an actor. An empty one ends a case.
type report struct {
	Want    *want
	Failure string
}

// self is the test binary.
var self, _ = os.Executable()

func define(name string, act func(*actor)) role {
	return role(reexec.Register("sensortest-"+name, func(args []string) error {
		// Namespaces and the ptrace calls belong to a thread.
		runtime.LockOSThread()
		a := &actor{args: args}
		var err error
		a.dir, err = unix.Getwd()
		a.must(err)
		// Unlike getpid, /proc keeps the outer number inside a new pid namespace.
		pid, _ := os.Readlink("/proc/self")
		a.pid, _ = strconv.Atoi(pid)
		act(a)
		return nil
	}))
}

func (r role) argv(args ...string) []string {
	return append([]string{self}, reexec.Helper(r).Args(args...)...)
}

func (r role) command(args ...string) *exec.Cmd {
	return &exec.Cmd{Path: self, Args: r.argv(args...), Stdout: os.Stdout, Stderr: os.Stderr}
}

func (a *actor) report(r report) {
	if json.NewEncoder(os.Stdout).Encode(r) != nil {
		os.Exit(1)
	}
}

// must ends the actor if something that it relies on failed.
func (a *actor) must(err error) {
	if err == nil {
		return
	}
	var where string
	for depth := 1; depth <= 3; depth++ {
		_, file, line, _ := runtime.Caller(depth)
		where += fmt.Sprintf("%s:%d: ", filepath.Base(file), line)
	}
	a.report(report{Failure: where + err.Error()})
	os.Exit(1)
}

// announce sends a want. Its patterns are for this process unless they name another.
func (a *actor) announce(w want) {
	finish := func(e *event.Raw) {
		e.PID = cmp.Or(e.PID, a.pid)
		escape(e)
	}
	finish(&w.Event)
	for i := range w.Or {
		finish(&w.Or[i])
	}
	a.report(report{Want: &w})
}

// expect announces one event for each pattern.
func (a *actor) expect(patterns ...event.Raw) {
	for _, e := range patterns {
		a.announce(want{Event: e})
	}
}

// did announces the events of an action that has to succeed.
func (a *actor) did(err error, patterns ...event.Raw) {
	a.must(err)
	a.expect(patterns...)
}

// tried announces the event of an action, whatever came of it.
func (a *actor) tried(err error, e event.Raw) {
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		e.Error = unix.ErrnoName(errno)
	}
	a.expect(e)
}

// refused announces the event of an action that has to fail.
func (a *actor) refused(err error, errno unix.Errno, e event.Raw) {
	if !errors.Is(err, errno) {
		a.must(fmt.Errorf("wanted %s, not: %w", unix.ErrnoName(errno), err))
	}
	a.tried(err, e)
}

// path makes a name in the scratch folder absolute.
func (a *actor) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(a.dir, name)
}

func (a *actor) file(op event.Op, name string) event.Raw {
	return event.Raw{Kind: event.File, Op: op, Target: a.path(name)}
}

func (a *actor) created(name string) event.Raw {
	e := a.file(event.Write, name)
	e.Created = true
	return e
}

func (a *actor) truncated(name string) event.Raw {
	e := a.file(event.Write, name)
	e.Truncated = true
	return e
}

func (a *actor) moved(op event.Op, name, dest string) event.Raw {
	e := a.file(op, name)
	e.Dest = a.path(dest)
	return e
}

// open opens a file that has to give the patterns, and returns its descriptor.
func (a *actor) open(name string, flags int, patterns ...event.Raw) int {
	fd, err := unix.Open(name, flags|unix.O_CLOEXEC, 0o755)
	a.did(err, patterns...)
	return fd
}

// write makes an executable file.
func (a *actor) write(name string, content []byte) {
	a.did(os.WriteFile(name, content, 0o755), a.created(name))
}

// errorOf drops a result that the case has no use for.
func errorOf[T any](_ T, err error) error { return err }

// call makes a system call that x/sys has no function for.
//
//go:uintptrescapes
func call(number uintptr, args ...uintptr) (int, error) {
	var all [6]uintptr
	copy(all[:], args)
	result, _, errno := unix.Syscall6(number, all[0], all[1], all[2], all[3], all[4], all[5])
	if errno != 0 {
		return -1, errno
	}
	return int(result), nil
}

// text is s as a C string.
func text(s string) unsafe.Pointer { return unsafe.Pointer(&append([]byte(s), 0)[0]) }
