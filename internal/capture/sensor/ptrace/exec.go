//go:build linux

package ptrace

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// A command is checked twice. The first check reads the caller's memory, which
// another thread can rewrite: it is there to give an ordinary error. The second
// reads the kernel's copy in the new program, which has one thread and has not
// run an instruction: that is the enforcement.

// launchCalls are those by which a program is started, or could be out of sight.
var launchCalls = []string{"execve", "execveat", "clone", "clone3"}

// refuseCall makes an exec that is about to be made fail, if the policy denies it.
func (t *thread) refuseCall(program string, argvAt uint64) (refused bool) {
	if t.tracer.policy == nil {
		return false
	}
	argv, _ := t.arguments(argvAt)
	// A search of PATH tries many files that do not exist.
	if t.tracer.policy.Command(program, "", argv) == nil || unix.Access(program, unix.F_OK) != nil {
		return false
	}
	var regs unix.PtraceRegs
	denied := -int64(unix.EACCES)
	return t.registers(unix.PTRACE_GETREGSET, &regs) == nil && t.skip(&regs, uint64(denied)) == nil
}

// refuseProgram kills a process that has just become a command that the policy denies.
func (t *thread) refuseProgram(exe, script string) (refused bool) {
	if t.tracer.policy == nil {
		return false
	}
	// All of it, as the record's copy may be cut before the word that matters.
	cmdline, err := os.ReadFile(t.dir + "cmdline")
	argv := strings.Split(strings.TrimSuffix(string(cmdline), "\x00"), "\x00")
	breach := t.tracer.policy.Command(exe, script, argv)
	if breach != nil || err != nil {
		_ = unix.Kill(t.process.pid, unix.SIGKILL) // it may have been killed already
	}
	return breach != nil
}
