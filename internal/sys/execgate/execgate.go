//go:build linux

// Package execgate starts a command's process but holds it just before its exec, so that
// a sensor can attach and see the command from its first instruction. The process stays
// the caller's child, with the caller's terminal and credentials.
//
// Until the exec, the process runs a stub: this binary, as the helper "gate". The stub
// writes one byte to a control socket when it is ready, and then reads gob-encoded
// ExecSpecs from it. It answers one that has no Path with stepOK. On a failure it writes
// a 32-bit errno, or 0 followed by a message, and exits.
package execgate

import (
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"tattle/internal/sys/debuglog"
	"tattle/internal/sys/inherited"
	"tattle/internal/sys/reexec"
)

var stub = reexec.Register("gate", runStub)

// A Step is a set-up action that the held process performs on the thread that will exec,
// such as installing a seccomp filter.
type Step struct {
	Name string // as registered
	Arg  string
}

var steps = map[string]func(arg string) error{}

// RegisterStep registers a kind of Step, and returns a constructor for it. Call it while
// initialising a package variable, so that the stub has it too.
func RegisterStep(name string, run func(arg string) error) func(arg string) Step {
	steps[name] = run
	return func(arg string) Step { return Step{name, arg} }
}

// An ExecSpec says which program the held process executes, and how.
type ExecSpec struct {
	Path  string
	Argv  []string
	Env   []string
	Steps []Step // run in order, just before the exec
	State inherited.State
	// Script falls back to /bin/sh if the exec fails with ENOEXEC, as a shell does for a
	// script with no #! line.
	Script bool
}

// Held is a process that waits to be released. It is not safe for concurrent use.
type Held struct {
	Cmd      *exec.Cmd
	control  *os.File
	requests *gob.Encoder
}

// Start starts a held process. prepare sets its streams, directory and credentials.
// Start returns once the process is idle and the caller's descendants may trace it.
func Start(prepare func(*exec.Cmd)) (*Held, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("create gate: %w", err)
	}
	ours, theirs := os.NewFile(uintptr(fds[0]), "gate"), os.NewFile(uintptr(fds[1]), "gate")
	cmd := stub.Command()
	prepare(cmd)
	cmd.Args = append(cmd.Args, strconv.Itoa(3+len(cmd.ExtraFiles)))
	cmd.ExtraFiles = append(cmd.ExtraFiles, theirs)
	err = cmd.Start()
	theirs.Close()
	if err != nil {
		ours.Close()
		return nil, fmt.Errorf("start gate: %w", err)
	}
	h := &Held{cmd, ours, gob.NewEncoder(ours)}
	if _, err := io.ReadFull(ours, make([]byte, 1)); err != nil {
		h.Abort()
		return nil, fmt.Errorf("start gate: %w", err)
	}
	return h, nil
}

// PID is the process that will become the command.
func (h *Held) PID() int { return h.Cmd.Process.Pid }

// RunStep runs one step in the held process now, and leaves it held. If the step fails, the
// process exits, and the caller must call Abort.
func (h *Held) RunStep(s Step) error {
	if err := h.requests.Encode(ExecSpec{Steps: []Step{s}}); err != nil {
		return fmt.Errorf("instruct gate: %w", err)
	}
	var head [4]byte
	if _, err := io.ReadFull(h.control, head[:]); err != nil {
		return fmt.Errorf("instruct gate: %w", err)
	}
	if binary.LittleEndian.Uint32(head[:]) == stepOK {
		return nil
	}
	text, _ := io.ReadAll(h.control)
	return errors.New(string(text))
}

// stepOK is sent in place of an errno when a step succeeded and the process is still held.
const stepOK = 1<<32 - 1

// Release lets the process exec, and waits until it has. If the exec itself
// fails, the error wraps its syscall.Errno. The caller still waits for Cmd.
func (h *Held) Release(l ExecSpec) error {
	defer h.control.Close()
	if err := h.requests.Encode(l); err != nil {
		return fmt.Errorf("release gate: %w", err)
	}
	// The stub's end is close-on-exec, so a successful exec gives an empty reply.
	reply, _ := io.ReadAll(h.control)
	if len(reply) < 4 {
		return nil
	}
	if errno := binary.LittleEndian.Uint32(reply); errno != 0 {
		return &os.PathError{Op: "exec", Path: l.Path, Err: syscall.Errno(errno)}
	}
	return errors.New(string(reply[4:]))
}

// Abort ends a process that was never released.
func (h *Held) Abort() {
	h.control.Close()
	_ = h.Cmd.Wait() // the stub exits when the socket closes; its status means nothing
}

// The stub's main goroutine is locked to the main thread, so that the exec comes from the
// thread whose id is the pid, which is the one that a tracer attaches to.
func init() {
	if len(os.Args) > 1 && os.Args[1] == stub.Args()[0] {
		runtime.LockOSThread()
	}
}

// runStub is the held process's main function. args[0] is its control socket's descriptor.
func runStub(args []string) error {
	fd, err := strconv.Atoi(args[0])
	if err != nil {
		return err
	}
	unix.CloseOnExec(fd)
	control := os.NewFile(uintptr(fd), "gate")
	// Yama lets only ancestors trace, and the tracer is a sibling. Without Yama this fails.
	_ = unix.Prctl(unix.PR_SET_PTRACER, uintptr(os.Getppid()), 0, 0, 0)
	// Once a sensor attaches, whatever this process does is recorded as the command's.
	debuglog.Stop()
	if _, err := control.Write([]byte{0}); err != nil {
		return err
	}
	fail := func(errno syscall.Errno, text string) {
		_, _ = control.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(errno)), text...))
		os.Exit(125)
	}
	var l ExecSpec
	for requests := gob.NewDecoder(control); l.Path == ""; {
		if l = (ExecSpec{}); requests.Decode(&l) != nil {
			return nil // aborted
		}
		for _, s := range l.Steps {
			if err := steps[s.Name](s.Arg); err != nil {
				fail(0, s.Name+": "+err.Error())
			}
		}
		if l.Path == "" {
			_, _ = control.Write(binary.LittleEndian.AppendUint32(nil, stepOK)) // if this fails, so does the next read
		}
	}
	l.State.Restore()
	err = syscall.Exec(l.Path, l.Argv, l.Env)
	if errors.Is(err, syscall.ENOEXEC) && l.Script {
		err = syscall.Exec("/bin/sh", append([]string{"/bin/sh", l.Path}, l.Argv[1:]...), l.Env)
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	fail(errno, "")
	return nil
}
