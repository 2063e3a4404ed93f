//go:build linux

package ptrace

import (
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor"
	"tattle/internal/capture/sensor/caller"
	"tattle/internal/event"
	"tattle/internal/policy"
)

// An execDecoder turns execs into events, and blocks the commands that the policy denies.
//
// It checks a command twice. failIfDenied reads the caller's memory, which another
// thread can rewrite, so it serves only to give an ordinary error. killIfDenied is
// the enforcement: it reads the kernel's copy of the arguments in the new program,
// which has one thread and has not yet run an instruction.
type execDecoder struct {
	tracee *tracee
	mem    *memory
	events *emitter
	policy *policy.Policy // nil unless some commands are denied

	requested string // the path that the thread's latest exec named
}

// enforcementSyscalls are the calls that start a program, or could start one untraced.
var enforcementSyscalls = []string{"execve", "execveat", "clone", "clone3"}

func execSyscalls() []syscallSpec[execDecoder] {
	return []syscallSpec[execDecoder]{
		{"execve", trace, func(d *execDecoder, a args) exitHandler { return d.exec(d.tracee.Arg(a[0], caller.Follow), a[1]) }},
		{"execveat", trace, func(d *execDecoder, a args) exitHandler {
			return d.exec(d.tracee.ArgAt(a[0], a[1], caller.Follows(a[4])), a[2])
		}},
	}
}

// exec saves the requested path while the caller's memory still exists. Only a failed
// exec reaches the exitHandler: describeProgram reports a successful one.
func (d *execDecoder) exec(program *caller.Path, argvAddr uint64) exitHandler {
	e := d.tracee.fileEvent(event.Exec, program)
	e.Kind, d.requested = event.Process, e.Target
	e.Blocked = d.failIfDenied(e.Target, argvAddr)
	return func(result int64) {
		var cut bool
		e.Argv, cut = d.mem.argv(argvAddr)
		e.Cut = e.Cut || cut
		e.Cwd = d.tracee.FDPath(unix.AT_FDCWD)
		d.events.emitResult(e, result)
	}
}

// describeProgram returns the event for an exec that has just succeeded. requested
// is the path that the call named, which for a script is not the executable.
func (d *execDecoder) describeProgram(requested string) *event.Raw {
	e := &event.Raw{Kind: event.Process, Op: event.Exec, Stdio: make([]string, 3)}
	exe, _ := caller.ReadProcLink(d.tracee.ProcDir + "exe")
	if e.Target = d.tracee.ToRunPath(exe); exe == "" {
		e.Target, e.Inferred = requested, true
	}
	if requested != e.Target {
		e.Script = requested
	}
	if cmdline, err := os.Open(d.tracee.ProcDir + "cmdline"); err == nil {
		block, _ := io.ReadAll(io.LimitReader(cmdline, sensor.MaxArgv+1))
		cmdline.Close()
		e.Argv, e.Cut = sensor.Argv(block[:min(len(block), sensor.MaxArgv)]), len(block) > sensor.MaxArgv
	}
	e.Cwd = d.tracee.FDPath(unix.AT_FDCWD)
	for fd := range e.Stdio {
		e.Stdio[fd] = d.tracee.FDPath(fd)
	}
	var st unix.Stat_t
	_ = unix.Stat(d.tracee.ProcDir, &st) // fails only if the process was killed
	e.UID = int(st.Uid)
	return e
}

// failIfDenied makes the exec that the thread is entering fail with EACCES if the
// policy denies the command.
func (d *execDecoder) failIfDenied(program string, argvAddr uint64) (blocked bool) {
	if d.policy == nil {
		return false
	}
	argv, _ := d.mem.argv(argvAddr)
	// A search of PATH tries many files that do not exist, and those keep their ENOENT.
	if d.policy.Command(program, "", argv) == nil || unix.Access(program, unix.F_OK) != nil {
		return false
	}
	return d.tracee.failSyscall(unix.EACCES) == nil
}

// killIfDenied kills a process that has just executed a command that the policy
// denies, or whose arguments cannot be read.
func (d *execDecoder) killIfDenied(exe, script string) (blocked bool) {
	if d.policy == nil {
		return false
	}
	// Read all the arguments, since the event's copy may be cut before the one that matters.
	cmdline, err := os.ReadFile(d.tracee.ProcDir + "cmdline")
	argv := strings.Split(strings.TrimSuffix(string(cmdline), "\x00"), "\x00")
	violation := d.policy.Command(exe, script, argv)
	if violation != nil || err != nil {
		_ = unix.Kill(d.events.process.pid, unix.SIGKILL) // it may have been killed already
	}
	return violation != nil
}
