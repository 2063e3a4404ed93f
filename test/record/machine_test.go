//go:build kernel || full

package record

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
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

	"golang.org/x/sys/unix"

	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/sys/proc"
	"tattle/test/harness"
)

// waitTimeout bounds a wait for something that is sure to happen.
const waitTimeout = 5 * time.Minute

type account struct {
	name   string
	uid    uint32
	groups []uint32
}

var (
	root  = account{name: "root"}
	alice = account{"alice", 61001, []uint32{61001, 61100}}
	bob   = account{"bob", 61002, []uint32{61002}}
)

// A machine is one test's mount and network namespaces, with its users.
type machine struct {
	*harness.Box
	t *testing.T
	// bin is a link to the binary, which identifies this test's processes.
	bin string
}

func newMachine(t *testing.T) *machine {
	t.Parallel()
	m := &machine{Box: harness.New(t, nil), t: t}
	m.bin = filepath.Join(m.Dir, "tattle")
	m.install(harness.Tattle(t), m.bin)
	for _, dir := range []string{"/run", "/var/lib", "/var/cache"} {
		m.Bind(m.mkdir(filepath.Join(m.Dir, dir), root), dir)
	}
	layers := fmt.Sprintf("lowerdir=/etc,upperdir=%s,workdir=%s", m.mkdir(m.Dir+"/etc", root), m.mkdir(m.Dir+"/etc-work", root))
	passwd, group := "root:x:0:0::/root:/bin/sh\n", "root:x:0:\nteam:x:61100:alice\n"
	for _, a := range []account{alice, bob} {
		passwd += fmt.Sprintf("%s:x:%d:%[2]d::%s:/bin/sh\n", a.name, a.uid, m.mkdir(m.home(a), a))
		group += fmt.Sprintf("%s:x:%d:\n", a.name, a.uid)
	}
	m.Write(m.Dir+"/etc/passwd", passwd)
	m.Write(m.Dir+"/etc/group", group)
	m.Write(m.Dir+"/etc/shadow", "root:*:1::::::\nalice:*:1::::::\nbob:*:1::::::\n")
	m.Write(m.Dir+"/etc/sudoers", "Defaults env_reset,use_pty,!fqdn,secure_path=/usr/sbin:/usr/bin\nalice ALL=(ALL) ALL, NOPASSWD: "+m.bin+"\n")
	// The overlay hides the Box's own mounts.
	for name, path := range map[string]string{"hosts": "/etc/hosts", "resolv.conf": "/etc/resolv.conf", "ca.pem": harness.CABundle} {
		m.mkdir(m.Dir+filepath.Dir(path), root)
		m.must(os.Link(filepath.Join(m.Dir, name), m.Dir+path))
	}
	m.Inside(func() error { return unix.Mount("overlay", "/etc", "overlay", 0, layers) })
	t.Cleanup(func() {
		for _, pid := range m.processes() {
			_ = unix.Kill(pid, unix.SIGTERM) // after a failure
		}
	})
	return m
}

// eachSensor runs a test as root with eBPF, and as an ordinary user with ptrace.
func eachSensor(t *testing.T, test func(t *testing.T, m *machine, a account)) {
	t.Parallel()
	t.Run("ebpf", func(t *testing.T) { test(t, newMachine(t), root) })
	t.Run("ptrace", func(t *testing.T) { test(t, newMachine(t), alice) })
}

// in returns the same machine, which reports its failures to a subtest.
func (m *machine) in(t *testing.T) *machine { return &machine{m.Box, t, m.bin} }

func (m *machine) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

func (m *machine) install(program, path string) {
	m.t.Helper()
	if err := os.Link(program, path); err != nil && !os.IsExist(err) {
		m.must(exec.Command("cp", program, path).Run())
	}
}

func (m *machine) mkdir(dir string, owner account) string {
	m.t.Helper()
	m.must(errors.Join(os.MkdirAll(dir, 0o755), os.Chown(dir, int(owner.uid), int(owner.uid))))
	return dir
}

func (m *machine) home(a account) string {
	if a.uid == 0 {
		return m.Home
	}
	return filepath.Join(m.Dir, a.name)
}

// command prepares argv to run as a, at home, with tattle on its PATH.
func (m *machine) command(a account, argv ...string) *exec.Cmd {
	if argv[0] == "tattle" {
		argv = append([]string{m.bin}, argv[1:]...)
	}
	cmd := m.Command(argv...)
	cmd.Dir = m.home(a)
	cmd.Env = []string{"HOME=" + m.home(a), "PATH=" + m.Dir + ":/usr/bin:/bin", "TERM=dumb", "COLUMNS=200"}
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: a.uid, Gid: a.uid, Groups: a.groups}
	return cmd
}

// A task is a command that has been started.
type task struct {
	*exec.Cmd
	stdout, stderr buffer
}

type buffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}

func (m *machine) start(a account, argv ...string) *task {
	m.t.Helper()
	k := &task{Cmd: m.command(a, argv...)}
	k.Stdout, k.Stderr = &k.stdout, &k.stderr
	m.Start(k.Cmd)
	return k
}

func (k *task) wait() harness.Output {
	_ = k.Wait() // the exit status is in the result
	exit, _ := event.ExitOf(unix.WaitStatus(k.ProcessState.Sys().(syscall.WaitStatus)))
	return harness.Output{Exit: *exit, Stdout: k.stdout.String(), Stderr: k.stderr.String()}
}

func (m *machine) run(a account, argv ...string) harness.Output {
	m.t.Helper()
	return m.start(a, argv...).wait()
}

// ok runs a command that must succeed.
func (m *machine) ok(a account, argv ...string) harness.Output {
	m.t.Helper()
	return m.expect(m.run(a, argv...), 0, "")
}

func (m *machine) expect(out harness.Output, status int, wantStderr string) harness.Output {
	m.t.Helper()
	if out.Exit != status || !strings.Contains(out.Stderr, wantStderr) {
		m.t.Fatalf("got status %d and output:\n%s%s\nwant status %d and %q", out.Exit, out.Stdout, out.Stderr, status, wantStderr)
	}
	return out
}

// hold is a piece of shell that says "held" and then waits for release.
const hold = `echo held; until [ -e ~/go ]; do sleep 0.05; done; `

func (m *machine) untilHeld(k *task) {
	m.t.Helper()
	m.until("the command to start", func() bool {
		if !proc.Alive(k.Process.Pid) {
			m.t.Fatalf("got %+v, want the command to wait for its release", k.wait())
		}
		return strings.Contains(k.stdout.String(), "held")
	})
}

func (m *machine) release(a account) { m.Write(m.home(a)+"/go", "") }

func (m *machine) until(what string, done func() bool) {
	m.t.Helper()
	for deadline := time.Now().Add(waitTimeout); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			m.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// processes lists this machine's tattle processes.
func (m *machine) processes() []int {
	var pids []int
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && proc.Link(pid, "exe") == m.bin {
			pids = append(pids, pid)
		}
	}
	return pids
}

// helperPID returns the pid of the machine's only helper process with a name.
func (m *machine) helperPID(name string) int {
	m.t.Helper()
	pids := slices.DeleteFunc(m.processes(), func(pid int) bool { return !slices.Contains(proc.Strings(pid, "cmdline"), "__"+name) })
	if len(pids) != 1 {
		m.t.Fatalf("got %d %s processes, want 1", len(pids), name)
	}
	return pids[0]
}

func (m *machine) untilNoProcesses() {
	m.t.Helper()
	m.until("tattle's processes to end", func() bool { return len(m.processes()) == 0 })
}

func (m *machine) startDaemon(flags ...string) *task {
	m.t.Helper()
	d := m.start(root, append([]string{"tattle", "daemon"}, flags...)...)
	m.until("the daemon", func() bool { return strings.Contains(d.stderr.String(), "listening") })
	return d
}

// runs lists a's runs, protected or not, newest first.
func (m *machine) runs(a account) []*journal.Run {
	m.t.Helper()
	runs, err := journal.Set{
		journal.OpenStore(journal.UserDir(m.home(a), "")),
		journal.SystemStore(filepath.Join(m.Dir, journal.SystemDir), int(a.uid)),
	}.List()
	m.must(err)
	return runs
}

func (m *machine) last(a account) *journal.Run {
	m.t.Helper()
	runs := m.runs(a)
	if len(runs) == 0 {
		m.t.Fatalf("got no run of %s, want one", a.name)
	}
	return runs[0]
}

// find returns a run's events with that op whose target contains part.
func (m *machine) find(run *journal.Run, op event.Op, part string) []*event.Event {
	m.t.Helper()
	var found []*event.Event
	for e, err := range run.Events() {
		if m.must(err); (op == "" || e.Op == op) && strings.Contains(e.Target, part) {
			found = append(found, e)
		}
	}
	return found
}

func (m *machine) wantEvent(run *journal.Run, op event.Op, part string) *event.Event {
	m.t.Helper()
	found := m.find(run, op, part)
	if len(found) == 0 {
		m.t.Fatalf("run %s: got no %s of %s, want one", run.ID, op, part)
	}
	return found[0]
}

func (m *machine) wantNoEvent(run *journal.Run, op event.Op, part string) {
	m.t.Helper()
	if found := m.find(run, op, part); len(found) > 0 {
		m.t.Errorf("run %s: got %s of %s, want none", run.ID, found[0].Op, found[0].Target)
	}
}

type view struct {
	Sensor              string
	Protected, Complete bool
	Lost                int64
	Exit                *int
}

// view returns what `tattle view` shows a of their last run.
func (m *machine) view(a account, args ...string) (v view) {
	m.t.Helper()
	m.must(json.Unmarshal([]byte(m.ok(a, append([]string{"tattle", "view", "--json"}, args...)...).Stdout), &v))
	return v
}
