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

// A program is a function that the test binary runs as a process of its own.
type program string

// An actor is the process that runs a program. It writes reports to its standard
// output.
type actor struct {
	dir  string // where it started
	pid  int    // as the sensor numbers it
	args []string
}

// A report is one line from an actor. An empty one ends a case.
type report struct {
	Expectation *expectation
	Failure     string
}

// self is the test binary.
var self, _ = os.Executable()

func register(name string, main func(*actor)) program {
	return program(reexec.Register("sensortest-"+name, func(args []string) error {
		// Namespaces and the ptrace calls belong to a thread.
		runtime.LockOSThread()
		a := &actor{args: args}
		var err error
		a.dir, err = unix.Getwd()
		a.must(err)
		// Unlike getpid, /proc keeps the outer number inside a new pid namespace.
		pid, _ := os.Readlink("/proc/self")
		a.pid, _ = strconv.Atoi(pid)
		main(a)
		return nil
	}))
}

func (r program) argv(args ...string) []string {
	return append([]string{self}, reexec.Helper(r).Args(args...)...)
}

func (r program) command(args ...string) *exec.Cmd {
	return &exec.Cmd{Path: self, Args: r.argv(args...), Stdout: os.Stdout, Stderr: os.Stderr}
}

func (a *actor) report(r report) {
	if json.NewEncoder(os.Stdout).Encode(r) != nil {
		os.Exit(1)
	}
}

// must reports a failure and exits if err is not nil.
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

// sendExpectation reports an expectation. A pattern with no PID is for this
// process.
func (a *actor) sendExpectation(w expectation) {
	prepare := func(e *event.Raw) {
		e.PID = cmp.Or(e.PID, a.pid)
		escape(e)
	}
	prepare(&w.Event)
	for i := range w.Or {
		prepare(&w.Or[i])
	}
	a.report(report{Expectation: &w})
}

// expect reports that each pattern must match one event.
func (a *actor) expect(patterns ...event.Raw) {
	for _, e := range patterns {
		a.sendExpectation(expectation{Event: e})
	}
}

// succeeded checks that an action succeeded, and expects its events.
func (a *actor) succeeded(err error, patterns ...event.Raw) {
	a.must(err)
	a.expect(patterns...)
}

// attempted expects the event of an action, with whatever error it had.
func (a *actor) attempted(err error, e event.Raw) {
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		e.Error = unix.ErrnoName(errno)
	}
	a.expect(e)
}

// failedWith checks that an action failed with errno, and expects its event.
func (a *actor) failedWith(err error, errno unix.Errno, e event.Raw) {
	if !errors.Is(err, errno) {
		a.must(fmt.Errorf("got %w, want %s", err, unix.ErrnoName(errno)))
	}
	a.attempted(err, e)
}

// path makes a name in the scratch directory absolute.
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

// open opens a file, expects the patterns, and returns the descriptor.
func (a *actor) open(name string, flags int, patterns ...event.Raw) int {
	fd, err := unix.Open(name, flags|unix.O_CLOEXEC, 0o755)
	a.succeeded(err, patterns...)
	return fd
}

// write makes an executable file.
func (a *actor) write(name string, content []byte) {
	a.succeeded(os.WriteFile(name, content, 0o755), a.created(name))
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

// cString returns s as a NUL-terminated string.
func cString(s string) unsafe.Pointer { return unsafe.Pointer(&append([]byte(s), 0)[0]) }
