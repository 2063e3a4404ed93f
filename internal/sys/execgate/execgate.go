//go:build linux

// Package execgate starts a command's process but holds it just before its exec, so that
// a sensor can attach and see the command from its first instruction. The process stays
// the caller's child, with the caller's terminal and credentials.
//
// Until the exec, the process runs a stub: this binary, as the helper "gate". The stub
// reads gob-encoded requests from a control socket, one at a time, and answers in 32-bit
// words. It writes 0 when it is ready, and answers an ExecSpec that has no Path with stepOK.
// If a step or the exec fails, it writes an errno, or 0 followed by a message, and exits.
// It answers a Call with the result, or with the errno negated.
package execgate

import (
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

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

// A request is an ExecSpec, unless Call has a name.
type request struct {
	Spec ExecSpec
	Call Call
}

// ErrExited says that the process ended while it was held.
var ErrExited = errors.New("the command's process ended before it could start the command")

// Held is a process that waits to be released. It is not safe for concurrent use.
type Held struct {
	Cmd     *exec.Cmd
	control *os.File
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
	h := &Held{cmd, ours}
	if _, err := h.receive(); err != nil {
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
	if answer, err := h.exchange(request{Spec: ExecSpec{Steps: []Step{s}}}); err != nil || answer == stepOK {
		return err
	}
	text, _ := io.ReadAll(h.control)
	return errors.New(string(text))
}

// stepOK is sent in place of an errno when a step succeeded and the process is still held.
const stepOK = -1

// send starts a new gob stream for each request, because the stub may have restarted.
func (h *Held) send(r request) error { return gob.NewEncoder(h.control).Encode(r) }

func (h *Held) receive() (answer int32, err error) {
	err = binary.Read(h.control, binary.LittleEndian, &answer)
	return answer, err
}

func (h *Held) exchange(r request) (answer int32, err error) {
	if err = h.send(r); err == nil {
		answer, err = h.receive()
	}
	if err != nil {
		return 0, ErrExited // nothing else breaks the socket
	}
	return answer, nil
}

// Release lets the process exec, and waits until it has. If the exec itself
// fails, the error wraps its syscall.Errno. The caller still waits for Cmd.
func (h *Held) Release(l ExecSpec) error {
	defer h.control.Close()
	if err := h.send(request{Spec: l}); err != nil {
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
