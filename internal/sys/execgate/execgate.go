//go:build linux

// Package execgate starts a command but holds it just before its exec, so that a
// sensor can take hold of the process and see its first instruction. The
// process stays the caller's child, with the caller's terminal and rights.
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
	"tattle/internal/sys/reexec"
)

var stub = reexec.Register("gate", hold)

// A Step is something that the held process does to itself last of all, on the
// thread that then execs: installing a seccomp filter, say.
type Step struct {
	Name string // as given to Define
	Arg  string
}

var steps = map[string]func(arg string) error{}

// Define names a kind of Step. Call it while initialising a package variable.
func Define(name string, run func(arg string) error) func(arg string) Step {
	steps[name] = run
	return func(arg string) Step { return Step{name, arg} }
}

// A Launch is what the held process becomes.
type Launch struct {
	Path  string
	Argv  []string
	Env   []string
	Steps []Step
	// Script has /bin/sh run a file that the kernel cannot, as a shell would.
	Script bool
}

// Held is a process that waits to be released.
type Held struct {
	Cmd     *exec.Cmd
	control *os.File
	orders  *gob.Encoder
}

// Start starts a held process. prepare sets its streams, directory and
// credentials. It returns once the process is idle and lets its parent's
// descendants trace it.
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

// Do has the process take a step now, and go on waiting. If the step fails, the
// process exits, and the caller calls Abort.
func (h *Held) Do(s Step) error {
	if err := h.orders.Encode(Launch{Steps: []Step{s}}); err != nil {
		return fmt.Errorf("instruct gate: %w", err)
	}
	var head [4]byte
	if _, err := io.ReadFull(h.control, head[:]); err != nil {
		return fmt.Errorf("instruct gate: %w", err)
	}
	if binary.LittleEndian.Uint32(head[:]) == stepDone {
		return nil
	}
	text, _ := io.ReadAll(h.control)
	return errors.New(string(text))
}

// stepDone is sent in place of an errno when the process waits again.
const stepDone = 1<<32 - 1

// Release lets the process exec, and waits until it has. If the exec itself
// fails, the error wraps its syscall.Errno. The caller still waits for Cmd.
func (h *Held) Release(l Launch) error {
	defer h.control.Close()
	if err := h.orders.Encode(l); err != nil {
		return fmt.Errorf("release gate: %w", err)
	}
	// A successful exec closes the other end without a word.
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
	_ = h.Cmd.Wait() // it has nothing to report
}

// The main goroutine keeps the first thread, so that the exec comes from the
// thread that a tracer knows by the pid.
func init() {
	if len(os.Args) > 1 && os.Args[1] == stub.Args()[0] {
		runtime.LockOSThread()
	}
}

func hold(args []string) error {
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
	var l Launch
	for orders := gob.NewDecoder(control); l.Path == ""; {
		if l = (Launch{}); orders.Decode(&l) != nil {
			return nil // aborted
		}
		for _, s := range l.Steps {
			if err := steps[s.Name](s.Arg); err != nil {
				fail(0, s.Name+": "+err.Error())
			}
		}
		if l.Path == "" {
			_, _ = control.Write(binary.LittleEndian.AppendUint32(nil, stepDone)) // the next read fails too
		}
	}
	err = syscall.Exec(l.Path, l.Argv, l.Env)
	if errors.Is(err, syscall.ENOEXEC) && l.Script {
		err = syscall.Exec("/bin/sh", append([]string{"/bin/sh", l.Path}, l.Argv[1:]...), l.Env)
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	fail(errno, "")
	return nil
}
