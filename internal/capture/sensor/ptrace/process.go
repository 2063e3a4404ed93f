//go:build linux

package ptrace

import (
	"io"
	"maps"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor"
	"tattle/internal/event"
)

// A process is what its threads share.
type process struct {
	pid     int
	exe     string
	threads map[*thread]bool
	// confined says that its root, mounts or pids may differ from the tracer's.
	confined bool
	mounts   mountTable
	// opaque says that it cannot be read, and that a gap has said so.
	opaque bool

	watched map[int]*channel // by descriptor
	strays  int              // how many of those lie outside the window
	// inputSeen says that its standard input has been looked at for JSON-RPC.
	inputSeen bool
}

func (tr *tracer) addThread(tid int, p *process) *thread {
	t := &thread{tracer: tr, process: p, tid: tid, dir: "/proc/" + strconv.Itoa(tid) + "/"}
	if p.threads == nil {
		p.threads = map[*thread]bool{}
	}
	tr.threads[tid], p.threads[t] = t, true
	return t
}

func (t *thread) forget() {
	delete(t.tracer.threads, t.tid)
	delete(t.process.threads, t)
}

// addChild adds a thread of parent's, or a process that parent has started.
func (tr *tracer) addChild(tid int, parent *process, isThread bool) *thread {
	if isThread {
		return tr.addThread(tid, parent)
	}
	t := tr.addThread(tid, &process{
		pid: tid, exe: parent.exe, confined: parent.confined, inputSeen: parent.inputSeen,
		watched: maps.Clone(parent.watched), strays: parent.strays,
	})
	for _, c := range parent.watched {
		c.holders++
	}
	t.emit(&event.Raw{Kind: event.Process, Op: event.Fork, Target: parent.exe, PPID: parent.pid})
	return t
}

// cloned takes note of the thread or process that t has just made.
func (t *thread) cloned() {
	tr := t.tracer
	switch tid, err := t.eventMessage(); {
	case err != nil: // t was killed, and the child will speak for itself
	case tr.early[tid]:
		delete(tr.early, tid)
	default:
		tr.addChild(tid, t.process, unix.Tgkill(t.process.pid, tid, 0) != unix.ESRCH)
	}
}

// adopt takes note of a thread that has stopped before its maker did. Waiting
// for the maker would leave it stopped for good, should the maker be killed.
func (tr *tracer) adopt(tid int) *thread {
	related := procField(tid, "status", "Tgid")
	isThread := related != strconv.Itoa(tid)
	if !isThread {
		related = procField(tid, "status", "PPid")
	}
	pid, _ := strconv.Atoi(related)
	if t := tr.threads[pid]; t != nil {
		return tr.addChild(tid, t.process, isThread)
	}
	exe, _ := readLink("/proc/" + strconv.Itoa(tid) + "/exe")
	return tr.addChild(tid, &process{pid: pid, exe: exe, confined: true}, false)
}

// abandon finishes the call that a thread was killed in, whose outcome nobody saw.
func (t *thread) abandon() {
	t.dead = true
	t.leave(-int64(unix.EINTR))
	t.forget()
}

// ended takes note of a thread's end. The kernel reports the first thread's last.
func (t *thread) ended(status unix.WaitStatus) {
	t.abandon()
	if t.tid != t.process.pid {
		return
	}
	for fd := range t.process.watched {
		t.unwatch(fd)
	}
	code := status.ExitStatus()
	if status.Signaled() {
		code = 128 + int(status.Signal())
	}
	t.emit(&event.Raw{Kind: event.Process, Op: event.Exit, Target: t.process.exe, Exit: &code})
}

// exec notes what is being run while the caller's memory is still there. Only a
// failure comes to the finish.
func (t *thread) exec(program name, argv uint64) finish {
	e := t.inferred(event.Exec, program)
	e.Kind, t.program = event.Process, e.Target
	e.Blocked = t.refuseCall(e.Target, argv)
	emit := t.onResult(e)
	return func(result int64) {
		var cut bool
		e.Argv, cut = t.arguments(argv)
		e.Cut = e.Cut || cut
		e.Cwd = t.fileOf(unix.AT_FDCWD)
		emit(result)
	}
}

// arguments reads an argv from memory.
func (t *thread) arguments(addr uint64) (argv []string, cut bool) {
	for room := sensor.MaxArgv; addr != 0; addr += uint64(t.wordSize()) {
		pointer := t.words(addr, 1)[0]
		if pointer == 0 {
			break
		}
		arg := t.text(pointer, room)
		argv = append(argv, arg)
		if room -= len(arg) + 1; room < 0 {
			return argv, true
		}
	}
	return argv, false
}

// execed describes a new program. t is the process's first thread, whose number
// the thread that made the call has taken. It returns the one thread that is left.
func (t *thread) execed() *thread {
	tr, p, caller := t.tracer, t.process, t
	if tid, err := t.eventMessage(); err == nil && tid != t.tid && tr.threads[tid] != nil {
		caller = tr.threads[tid]
		t.abandon()
	}
	caller.forget()
	t = tr.addThread(p.pid, p)
	tr.started, p.opaque, p.inputSeen = true, false, false
	for fd, c := range p.watched {
		if link, _ := readLink(t.descriptor(fd)); link != c.link {
			t.unwatch(fd) // it was close-on-exec
		}
	}
	if tr.out.closed && tr.policy == nil {
		return t
	}

	e := &event.Raw{Kind: event.Process, Op: event.Exec, Stdio: make([]string, 3)}
	exe, _ := linkedFile(t.dir + "exe")
	if e.Target = t.outside(exe); exe == "" {
		e.Target, e.Inferred = caller.program, true
	}
	if caller.program != e.Target {
		e.Script = caller.program
	}
	if cmdline, err := os.Open(t.dir + "cmdline"); err == nil {
		block, _ := io.ReadAll(io.LimitReader(cmdline, sensor.MaxArgv+1))
		cmdline.Close()
		e.Argv, e.Cut = sensor.Argv(block[:min(len(block), sensor.MaxArgv)]), len(block) > sensor.MaxArgv
	}
	e.Cwd = t.fileOf(unix.AT_FDCWD)
	for fd := range e.Stdio {
		e.Stdio[fd] = t.fileOf(fd)
	}
	var st unix.Stat_t
	_ = unix.Stat(t.dir, &st) // fails only once it has been killed
	e.UID, p.exe = int(st.Uid), e.Target
	e.Blocked = t.refuseProgram(e.Target, e.Script)
	t.emit(e)
	return t
}
