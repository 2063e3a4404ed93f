package harness

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"

	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/sys/proc"
	"tattle/internal/sys/reexec"
)

// WaitTimeout bounds a wait for something that is sure to happen.
const WaitTimeout = 5 * time.Minute

// An Account is a user of a Machine.
type Account struct {
	Name   string
	UID    uint32
	Groups []uint32
}

// The users of every Machine. Only Alice may run tattle through sudo.
var (
	Root  = Account{Name: "root"}
	Alice = Account{"alice", 61001, []uint32{61001, 61100}}
	Bob   = Account{"bob", 61002, []uint32{61002}}
)

// A Machine is a Box with its own /etc, /run and /var/lib, and two ordinary users.
type Machine struct {
	*Box
	T *testing.T
	// Bin is a link to the binary, which identifies this test's processes.
	Bin string
}

// NewMachine makes a Machine, and marks the test as parallel.
func NewMachine(t *testing.T) *Machine {
	t.Parallel()
	m := &Machine{Box: New(t, nil), T: t}
	m.Bin = filepath.Join(m.Dir, "tattle")
	m.InstallProgram(Tattle(t), m.Bin)
	for _, dir := range []string{"/run", "/var/lib", "/var/cache"} {
		m.Bind(m.Mkdir(filepath.Join(m.Dir, dir), Root), dir)
	}
	layers := fmt.Sprintf("lowerdir=/etc,upperdir=%s,workdir=%s", m.Mkdir(m.Dir+"/etc", Root), m.Mkdir(m.Dir+"/etc-work", Root))
	passwd, group := "root:x:0:0::/root:/bin/sh\n", "root:x:0:\nteam:x:61100:alice\n"
	for _, a := range []Account{Alice, Bob} {
		passwd += fmt.Sprintf("%s:x:%d:%[2]d::%s:/bin/sh\n", a.Name, a.UID, m.Mkdir(m.HomeOf(a), a))
		group += fmt.Sprintf("%s:x:%d:\n", a.Name, a.UID)
	}
	m.Write(m.Dir+"/etc/passwd", passwd)
	m.Write(m.Dir+"/etc/group", group)
	m.Write(m.Dir+"/etc/shadow", "root:*:1::::::\nalice:*:1::::::\nbob:*:1::::::\n")
	m.Write(m.Dir+"/etc/sudoers", "Defaults env_reset,use_pty,!fqdn,secure_path=/usr/sbin:/usr/bin\nalice ALL=(ALL) ALL, NOPASSWD: "+m.Bin+"\n")
	// The overlay hides the Box's own mounts.
	for name, path := range map[string]string{"hosts": "/etc/hosts", "resolv.conf": "/etc/resolv.conf", "ca.pem": CABundle} {
		m.Mkdir(m.Dir+filepath.Dir(path), Root)
		m.Must(os.Link(filepath.Join(m.Dir, name), m.Dir+path))
	}
	m.Inside(func() error { return unix.Mount("overlay", "/etc", "overlay", 0, layers) })
	t.Cleanup(func() {
		for _, pid := range m.Processes() {
			_ = unix.Kill(pid, unix.SIGTERM) // after a failure
		}
	})
	return m
}

// In returns the same machine, which reports its failures to a subtest.
func (m *Machine) In(t *testing.T) *Machine { return &Machine{m.Box, t, m.Bin} }

// Must fails the test if err is not nil.
func (m *Machine) Must(err error) {
	m.T.Helper()
	if err != nil {
		m.T.Fatal(err)
	}
}

// InstallProgram links or copies a program to path.
func (m *Machine) InstallProgram(program, path string) {
	m.T.Helper()
	if err := os.Link(program, path); err != nil && !os.IsExist(err) {
		m.Must(exec.Command("cp", program, path).Run())
	}
}

// Mkdir makes a directory that owner owns, and returns it.
func (m *Machine) Mkdir(dir string, owner Account) string {
	m.T.Helper()
	m.Must(errors.Join(os.MkdirAll(dir, 0o755), os.Chown(dir, int(owner.UID), int(owner.UID))))
	return dir
}

// HomeOf returns a's home directory.
func (m *Machine) HomeOf(a Account) string {
	if a.UID == 0 {
		return m.Home
	}
	return filepath.Join(m.Dir, a.Name)
}

// CommandAs prepares argv to run as a, at home, with tattle on its PATH.
func (m *Machine) CommandAs(a Account, argv ...string) *exec.Cmd {
	if argv[0] == "tattle" {
		argv = append([]string{m.Bin}, argv[1:]...)
	}
	cmd := m.Command(argv...)
	cmd.Dir = m.HomeOf(a)
	cmd.Env = []string{"HOME=" + m.HomeOf(a), "PATH=" + m.Dir + ":/usr/bin:/bin", "TERM=dumb", "COLUMNS=200"}
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: a.UID, Gid: a.UID, Groups: a.Groups}
	return cmd
}

// A Task is a command that has been started.
type Task struct {
	*exec.Cmd
	Out, Err Buffer
}

// A Buffer collects output that is read while it is written.
type Buffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(p)
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}

// StartAs starts argv as a.
func (m *Machine) StartAs(a Account, argv ...string) *Task {
	m.T.Helper()
	k := &Task{Cmd: m.CommandAs(a, argv...)}
	k.Stdout, k.Stderr = &k.Out, &k.Err
	m.Start(k.Cmd)
	return k
}

// Result waits for the command to end.
func (k *Task) Result() Output {
	_ = k.Wait() // the exit status is in the result
	exit, _ := event.ExitOf(unix.WaitStatus(k.ProcessState.Sys().(syscall.WaitStatus)))
	return Output{Exit: *exit, Stdout: k.Out.String(), Stderr: k.Err.String()}
}

// RunAs runs argv as a, and waits for it.
func (m *Machine) RunAs(a Account, argv ...string) Output {
	m.T.Helper()
	return m.StartAs(a, argv...).Result()
}

// OK runs a command that must succeed.
func (m *Machine) OK(a Account, argv ...string) Output {
	m.T.Helper()
	return m.Expect(m.RunAs(a, argv...), 0, "")
}

// Expect fails the test unless a command ended with status, and its standard error contains wantStderr.
func (m *Machine) Expect(out Output, status int, wantStderr string) Output {
	m.T.Helper()
	if out.Exit != status || !strings.Contains(out.Stderr, wantStderr) {
		m.T.Fatalf("got status %d and output:\n%s%s\nwant status %d and %q", out.Exit, out.Stdout, out.Stderr, status, wantStderr)
	}
	return out
}

// Hold is a piece of shell that says "held" and then waits for Release.
const Hold = `echo held; until [ -e ~/go ]; do sleep 0.05; done; `

// UntilHeld waits until a command has reached Hold.
func (m *Machine) UntilHeld(k *Task) {
	m.T.Helper()
	m.Until("the command to start", func() bool {
		if !proc.Alive(k.Process.Pid) {
			m.T.Fatalf("got %+v, want the command to wait for its release", k.Result())
		}
		return strings.Contains(k.Out.String(), "held")
	})
}

// Release lets a's commands go on from Hold.
func (m *Machine) Release(a Account) { m.Write(m.HomeOf(a)+"/go", "") }

// Until polls until done returns true.
func (m *Machine) Until(what string, done func() bool) {
	m.T.Helper()
	for deadline := time.Now().Add(WaitTimeout); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			m.T.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Processes lists this machine's tattle processes.
func (m *Machine) Processes() []int {
	var pids []int
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && proc.Link(pid, "exe") == m.Bin {
			pids = append(pids, pid)
		}
	}
	return pids
}

// HelperPID returns the pid of the machine's only helper process with a name.
func (m *Machine) HelperPID(name string) int {
	m.T.Helper()
	pids := slices.DeleteFunc(m.Processes(), func(pid int) bool { return !slices.Contains(proc.Strings(pid, "cmdline"), "__"+name) })
	if len(pids) != 1 {
		m.T.Fatalf("got %d %s processes, want 1", len(pids), name)
	}
	return pids[0]
}

// UntilNoProcesses waits until Processes is empty.
func (m *Machine) UntilNoProcesses() {
	m.T.Helper()
	m.Until("tattle's processes to end", func() bool { return len(m.Processes()) == 0 })
}

// StartDaemon starts the daemon, and waits until it listens.
func (m *Machine) StartDaemon(flags ...string) *Task {
	m.T.Helper()
	d := m.StartAs(Root, append([]string{"tattle", "daemon"}, flags...)...)
	m.Until("the daemon", func() bool { return strings.Contains(d.Err.String(), "listening") })
	return d
}

// Runs lists a's runs, protected or not, newest first.
func (m *Machine) Runs(a Account) []*journal.Run {
	m.T.Helper()
	runs, err := journal.Set{
		journal.OpenStore(journal.UserDir(m.HomeOf(a), "")),
		journal.SystemStore(filepath.Join(m.Dir, journal.SystemDir), int(a.UID)),
	}.List()
	m.Must(err)
	return runs
}

// LastOf returns a's newest run.
func (m *Machine) LastOf(a Account) *journal.Run {
	m.T.Helper()
	runs := m.Runs(a)
	if len(runs) == 0 {
		m.T.Fatalf("got no run of %s, want one", a.Name)
	}
	return runs[0]
}

// Find returns a run's events with that op whose target contains part.
func (m *Machine) Find(run *journal.Run, op event.Op, part string) []*event.Event {
	m.T.Helper()
	var found []*event.Event
	for e, err := range run.Events() {
		if m.Must(err); (op == "" || e.Op == op) && strings.Contains(e.Target, part) {
			found = append(found, e)
		}
	}
	return found
}

// WantEvent returns the first event that Find gives, which must exist.
func (m *Machine) WantEvent(run *journal.Run, op event.Op, part string) *event.Event {
	m.T.Helper()
	found := m.Find(run, op, part)
	if len(found) == 0 {
		m.T.Fatalf("run %s: got no %s of %s, want one", run.ID, op, part)
	}
	return found[0]
}

// WantNoEvent fails the test if Find gives any event.
func (m *Machine) WantNoEvent(run *journal.Run, op event.Op, part string) {
	m.T.Helper()
	if found := m.Find(run, op, part); len(found) > 0 {
		m.T.Errorf("run %s: got %s of %s, want none", run.ID, found[0].Op, found[0].Target)
	}
}

// HelperCommand returns the command line with which any user can run a helper of this
// test binary.
func (m *Machine) HelperCommand(h reexec.Helper) string {
	self, err := os.Executable()
	m.Must(err)
	m.InstallProgram(self, m.Dir+"/actor")
	return m.Dir + "/actor " + h.Args()[0]
}

// UntilRecorded waits for an event to reach the journal of a's live run.
func (m *Machine) UntilRecorded(a Account, op event.Op, part string) *journal.Run {
	m.T.Helper()
	m.Until(part+" to be recorded", func() bool { return len(m.Find(m.LastOf(a), op, part)) > 0 })
	return m.LastOf(a)
}

// StopRecorder stops the recorder, and returns a function that continues it.
func (m *Machine) StopRecorder() (resume func()) {
	pid := m.HelperPID("recorder")
	m.Must(unix.Kill(pid, unix.SIGSTOP))
	resume = func() { _ = unix.Kill(pid, unix.SIGCONT) } // it may have exited
	m.T.Cleanup(resume)
	return resume
}

// Unpack returns the content of each file below dir, decompressed. dir need not exist.
func (m *Machine) Unpack(dir string) map[string][]byte {
	files := map[string][]byte{}
	z, err := zstd.NewReader(nil)
	m.Must(err)
	defer z.Close()
	m.Must(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if path == dir && os.IsNotExist(err) {
			return nil
		}
		if err != nil || entry.IsDir() {
			return err
		}
		if files[path], err = os.ReadFile(path); err == nil && strings.HasSuffix(path, ".zst") {
			files[path], err = z.DecodeAll(files[path], nil)
		}
		return err
	}))
	return files
}
