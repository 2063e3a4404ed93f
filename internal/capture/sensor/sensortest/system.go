//go:build linux

package sensortest

import (
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
)

var systemCases = map[string]testCase{
	"signal":    {main: register("signal", sendSignals)},
	"ptrace":    {main: register("ptrace", traceChild)},
	"setuid":    {main: register("setuid", setUser)},
	"namespace": {main: register("namespace", enterNamespaces), ownNamespaces: true},
	"kernel":    {main: register("kernel", loadIntoKernel)},
}

func sendSignals(a *actor) {
	pid := a.start(self, sleeper.argv(), nil)
	signal := func(name string) event.Raw { return system(event.Signal, strconv.Itoa(pid), name) }
	a.succeeded(unix.Kill(pid, unix.SIGCONT), signal("SIGCONT"))
	a.succeeded(unix.Tgkill(pid, pid, unix.SIGWINCH), signal("SIGWINCH"))
	// Asking whether a process exists is no signal, and runtimes signal their own threads all the time.
	a.must(unix.Kill(pid, 0))
	a.must(unix.Tgkill(os.Getpid(), unix.Gettid(), unix.SIGURG))
	fd, err := unix.PidfdOpen(pid, 0)
	a.must(err)
	a.succeeded(unix.PidfdSendSignal(fd, unix.SIGKILL, nil, 0), signal("SIGKILL"))
	a.sendExpectation(expectation{Never: true, Event: system(event.Signal, "", "")})
	a.reap(pid, 128+int(unix.SIGKILL))
}

func traceChild(a *actor) {
	pid := a.start(self, sleeper.argv(), nil)
	a.attempted(unix.PtraceSeize(pid), system(event.Ptrace, strconv.Itoa(pid), "PTRACE_SEIZE"))
	local := []unix.Iovec{{Base: new(byte), Len: 1}}
	a.attempted(errorOf(unix.ProcessVMReadv(pid, local, []unix.RemoteIovec{{Len: 1}}, 0)),
		system(event.Ptrace, strconv.Itoa(pid), "process_vm_readv"))
	a.must(unix.Kill(pid, unix.SIGKILL))
}

func setUser(a *actor) {
	// Raw calls, since Go's own would repeat them on every thread.
	uid := os.Getuid()
	a.succeeded(errorOf(call(unix.SYS_SETUID, uintptr(uid))), system(event.Setuid, strconv.Itoa(uid), ""))
	a.attempted(errorOf(call(unix.SYS_SETRESUID, 4242, 4242, 4242)), system(event.Setuid, "4242", ""))
}

func enterNamespaces(a *actor) {
	before, err := unix.Open("/proc/thread-self/ns/net", unix.O_RDONLY, 0)
	a.must(err)
	a.succeeded(unix.Unshare(unix.CLONE_NEWNET|unix.CLONE_NEWUTS), system(event.Namespace, "net,uts", "unshare"))
	a.succeeded(unix.Setns(before, unix.CLONE_NEWNET), system(event.Namespace, "net", "setns"))

	// The child's events carry its outer pid, not 1.
	pid := a.start(self, readA.argv(), &syscall.ProcAttr{
		Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID},
	})
	a.reap(pid, 0)
	a.expect(system(event.Namespace, "pid", "clone"))
}

// loadIntoKernel makes only attempts that cannot succeed.
func loadIntoKernel(a *actor) {
	fd := a.open("a", unix.O_RDONLY, a.file(event.Read, "a"))
	a.attempted(unix.FinitModule(fd, "", 0), system(event.Module, a.path("a"), ""))
	a.attempted(unix.DeleteModule("tattle_no_such_module", 0), system(event.Module, "tattle_no_such_module", ""))
	a.attempted(errorOf(call(unix.SYS_BPF, unix.BPF_PROG_LOAD)), system(event.BPF, "BPF_PROG_LOAD", ""))
}
