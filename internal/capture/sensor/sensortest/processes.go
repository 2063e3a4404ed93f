//go:build linux

package sensortest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor"
	"tattle/internal/event"
)

var processCases = map[string]testCase{
	"exec":             {main: register("exec", execPlain)},
	"exec-script":      {main: register("exec-script", execScript)},
	"exec-memfd":       {main: register("exec-memfd", execMemfd)},
	"exec-from-thread": {main: register("exec-from-thread", execFromThread)},
	"exec-failing":     {main: register("exec-failing", execFailing)},
	"exec-arguments":   {main: register("exec-arguments", execArguments)},
	"exit":             {main: register("exit", exitWays)},
}

// quit exits with the status in its first argument.
var quit = register("quit", func(a *actor) {
	status, _ := strconv.Atoi(strings.Join(a.args[:min(1, len(a.args))], ""))
	os.Exit(status)
})

// sleeper sleeps until it is killed.
var sleeper = register("sleep", func(*actor) { time.Sleep(timeout) })

func process(op event.Op, pid int, target string) event.Raw {
	return event.Raw{Kind: event.Process, Op: op, PID: pid, Target: target}
}

func exited(pid, status int) event.Raw {
	e := process(event.Exit, pid, "")
	if e.Exit = &status; status > 128 {
		e.Signal = event.SignalName(status - 128)
	}
	return e
}

// start starts a child, and expects its fork. Unlike package os, it creates no
// other process and opens no file.
func (a *actor) start(path string, argv []string, attr *syscall.ProcAttr) int {
	if attr == nil {
		attr = &syscall.ProcAttr{Files: []uintptr{0, 1, 2}}
	}
	pid, err := syscall.ForkExec(path, argv, attr)
	fork := process(event.Fork, pid, "")
	fork.PPID = a.pid
	a.succeeded(err, fork)
	return pid
}

// reap waits for a child. It expects exactly one exit and no further fork, since
// the child's threads are not processes.
func (a *actor) reap(pid, status int) {
	_, err := unix.Wait4(pid, nil, 0, nil)
	a.succeeded(err, exited(pid, status))
	a.sendExpectation(expectation{Never: true, Event: process(event.Exit, pid, "")})
	a.sendExpectation(expectation{Never: true, Event: process(event.Fork, pid, "")})
}

// run runs a child to its end, and expects its exec to match a pattern.
func (a *actor) run(path string, argv []string, attr *syscall.ProcAttr, exec event.Raw) {
	pid := a.start(path, argv, attr)
	exec.Kind, exec.Op, exec.PID = event.Process, event.Exec, pid
	a.expect(exec)
	a.reap(pid, 0)
}

func execPlain(a *actor) {
	a.succeeded(unix.Symlink(self, "dir/program"), a.moved(event.Symlink, self, "dir/program"))
	var pipe [2]int
	var st unix.Stat_t
	a.must(unix.Pipe2(pipe[:], unix.O_CLOEXEC))
	a.must(unix.Fstat(pipe[0], &st))
	in, log := a.open("a", unix.O_RDONLY, a.file(event.Read, "a")), a.open("b", unix.O_WRONLY, a.file(event.Write, "b"))
	argv := quit.argv()
	argv[0] = "a false name"
	a.run("./program", argv, &syscall.ProcAttr{Dir: "dir", Files: []uintptr{uintptr(in), uintptr(pipe[1]), uintptr(log)}},
		event.Raw{
			Target: self, Argv: argv, Cwd: a.path("dir"), UID: os.Getuid(),
			Stdio: []string{a.path("a"), fmt.Sprintf("pipe:[%d]", st.Ino), a.path("b")},
		})
}

func execScript(a *actor) {
	line := quit.argv()
	a.write("script", []byte("#!"+strings.Join(line, " ")+"\n"))
	a.run("./script", []string{"script", "x"}, nil,
		event.Raw{Target: self, Script: a.path("script"), Argv: append(line, "./script", "x")})
}

func execMemfd(a *actor) {
	fd, err := unix.MemfdCreate("dropped", 0)
	a.must(err)
	executable, err := os.Open(self)
	a.must(err)
	memory := os.NewFile(uintptr(fd), "memfd")
	a.must(errorOf(io.Copy(memory, executable)))
	a.run("/proc/self/fd/"+strconv.Itoa(fd), quit.argv(), nil, event.Raw{Target: "/memfd:dropped"})

	// Then as fexecve does it.
	argv, err := syscall.SlicePtrFromStrings(quit.argv())
	a.succeeded(err, process(event.Exec, a.pid, "/memfd:dropped"))
	a.must(errorOf(call(unix.SYS_EXECVEAT, memory.Fd(), uintptr(cString("")), uintptr(unsafe.Pointer(&argv[0])), 0, unix.AT_EMPTY_PATH)))
}

var readA = register("read-a", func(a *actor) { a.open("a", unix.O_RDONLY, a.file(event.Read, "a")) })

func execFromThread(a *actor) {
	exec := process(event.Exec, a.pid, self)
	exec.Argv = readA.argv()
	a.expect(exec, exited(a.pid, 0))
	a.sendExpectation(expectation{Never: true, Event: process(event.Exit, a.pid, "")})
	// The actor is locked to its thread, so another goroutine has a different one.
	if unix.Gettid() == os.Getpid() {
		go func() { a.must(syscall.Exec(self, exec.Argv, nil)) }()
		time.Sleep(timeout)
	}
	a.must(syscall.Exec(self, exec.Argv, nil))
}

func execFailing(a *actor) {
	a.write("garbage", []byte("neither ELF nor a script"))
	for name, errno := range map[string]unix.Errno{"missing": unix.ENOENT, "a": unix.EACCES, "garbage": unix.ENOEXEC} {
		a.failedWith(syscall.Exec("./"+name, []string{name}, nil), errno, process(event.Exec, a.pid, a.path(name)))
	}
}

func execArguments(a *actor) {
	many := make([]string, 1000)
	for i := range many {
		many[i] = "argument-" + strconv.Itoa(i)
	}
	large := strings.Repeat("x", 100<<10)
	for _, args := range [][]string{{"", "x", "", ""}, {"\xff\xfe", "two\nlines"}, many, {large, "last"}} {
		a.run(self, quit.argv(args...), nil, event.Raw{Target: self, Argv: quit.argv(args...)})
	}
	argv := quit.argv(large, large, "past the limit")
	kept := sensor.Argv([]byte(strings.Join(argv, "\x00"))[:sensor.MaxArgv])
	a.run(self, argv, nil, event.Raw{Target: self, Argv: kept, Cut: true})
}

func exitWays(a *actor) {
	a.reap(a.start(self, quit.argv("0"), nil), 0)
	a.reap(a.start(self, quit.argv("7"), nil), 7)
	pid := a.start(self, sleeper.argv(), nil)
	a.must(unix.Kill(pid, unix.SIGKILL))
	a.reap(pid, 128+int(unix.SIGKILL))
}

// reusePID runs only in a pid namespace of the suite's own.
var reusePID = register("pid-reuse", func(a *actor) {
	var pids []int
	for status := 1; status < 100; status++ {
		// A new thread of the sensor's may take the number first, so try again.
		a.must(os.WriteFile("/proc/sys/kernel/ns_last_pid", []byte("5000"), 0))
		argv := quit.argv(strconv.Itoa(status))
		pid := a.start(self, argv, nil)
		exec := process(event.Exec, pid, self)
		exec.Argv = argv
		a.succeeded(errorOf(unix.Wait4(pid, nil, 0, nil)), exec, exited(pid, status))
		if slices.Contains(pids, pid) {
			return
		}
		pids = append(pids, pid)
	}
	a.must(errors.New("no pid was reused"))
})

// daemonise leaves behind an orphan in a session of its own, which acts once
// the file in its argument exists.
var daemonise = register("daemonise", func(a *actor) {
	a.start(self, orphan.argv(a.args...), &syscall.ProcAttr{Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Setsid: true}})
})

var orphan = register("orphan", func(a *actor) {
	for began := time.Now(); unix.Access(a.args[0], unix.F_OK) != nil && time.Since(began) < timeout; {
		time.Sleep(10 * time.Millisecond)
	}
	a.open("a", unix.O_RDONLY, a.file(event.Read, "a"))
})

var startDaemon = register("start-daemon", func(a *actor) { a.reap(a.start(self, daemonise.argv(a.args...), nil), 0) })

// testDaemon checks that a grandchild is still recorded after the command has ended.
func testDaemon(t *testing.T, startSensor StartSensor) {
	dir := scratch(t)
	r := Start(t, startSensor, dir, startDaemon.argv("go")...)
	r.Wait()
	if err := os.WriteFile(dir+"/go", nil, 0o644); err != nil {
		t.Fatal(err)
	}
	expectations := []expectation{{Event: exited(r.PID, 0)}}
	for reports := json.NewDecoder(r.Stdout); reports.More(); {
		var got report
		if err := reports.Decode(&got); err != nil || got.Expectation == nil {
			t.Fatalf("the case itself failed: %v %s", err, got.Failure)
		}
		expectations = append(expectations, *got.Expectation)
	}
	if last := expectations[len(expectations)-1].Event; last.Op != event.Read {
		t.Errorf("the last expectation: got %s, want the orphan's read", show(&last))
	}
	events, _ := r.Take()
	check(t, dir, expectations, events)
}
