//go:build linux

package execgate

import (
	"encoding/binary"
	"encoding/gob"
	"errors"
	"os"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"tattle/internal/sys/debuglog"
)

// The stub's main goroutine is locked to the main thread, so that the exec comes from the
// thread whose id is the pid, which is the one that a tracer attaches to.
func init() {
	if len(os.Args) > 1 && os.Args[1] == stub.Args()[0] {
		runtime.LockOSThread()
	}
}

// runStub is the held process's main function. args[0] is its control socket's descriptor.
// After a restart, args[1] is the state to restore.
func runStub(args []string) error {
	fd, err := strconv.Atoi(args[0])
	if err != nil {
		return err
	}
	if len(args) > 1 {
		if err := finishRestart(args[1]); err != nil {
			return err
		}
	}
	unix.CloseOnExec(fd)
	control := os.NewFile(uintptr(fd), "gate")
	// Yama lets only ancestors trace, and the tracer is a sibling. Without Yama this fails.
	_ = unix.Prctl(unix.PR_SET_PTRACER, uintptr(os.Getppid()), 0, 0, 0)
	// Once a sensor attaches, whatever this process does is recorded as the command's.
	debuglog.Stop()
	// If an answer cannot be written, the next read fails too.
	answer := func(word int32, text string) {
		_, _ = control.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(word)), text...))
	}
	for answer(0, ""); ; {
		var r request
		if gob.NewDecoder(control).Decode(&r) != nil {
			return nil // aborted
		}
		if r.Call.Name != "" {
			answer(r.Call.run(fd), "")
			continue
		}
		for _, s := range r.Spec.Steps {
			if err := steps[s.Name](s.Arg); err != nil {
				answer(0, s.Name+": "+err.Error())
				os.Exit(125)
			}
		}
		if r.Spec.Path != "" {
			answer(int32(r.Spec.Exec()), "")
			os.Exit(125)
		}
		answer(stepOK, "")
	}
}

// Exec replaces this process with the program, and runs none of the Steps. The caller must be
// locked to its thread. Exec returns only if it fails.
func (l ExecSpec) Exec() syscall.Errno {
	l.State.Restore()
	err := syscall.Exec(l.Path, l.Argv, l.Env)
	if errors.Is(err, syscall.ENOEXEC) && l.Script {
		err = syscall.Exec("/bin/sh", append([]string{"/bin/sh", l.Path}, l.Argv[1:]...), l.Env)
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	return errno
}
