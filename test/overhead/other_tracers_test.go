//go:build full

package overhead

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/sys/cgroup"
	"tattle/test/harness"
)

// straceCalls are those that tattle makes events of. strace is not asked for
// resolved paths, nor for any bytes that are read or written.
const straceCalls = "?open,?creat,openat,openat2,execve,execveat,?fork,?vfork,clone,clone3," +
	"?unlink,unlinkat,?rmdir,?rename,?renameat,renameat2,?link,linkat,?symlink,symlinkat,?mkdir,mkdirat," +
	"?chmod,fchmod,fchmodat,?chown,fchown,fchownat,truncate,ftruncate,flock,connect,listen,accept,accept4,kill"

var strace = watcher{"strace --seccomp-bpf", func(b *testing.B, box *harness.Box, w workload) measurement {
	log := filepath.Join(box.Dir, "strace.log")
	t := timed(b, box, w, []string{"strace", "-f", "--seccomp-bpf", "-ttt", "-s", "4096", "-o", log, "-e", "trace=" + straceCalls})
	checkLog(b, log, w)
	return t
}}

// bpftrace is started before the clock and stopped after it, as it takes long to
// compile its script.
var bpftrace = watcher{"bpftrace", func(b *testing.B, box *harness.Box, w workload) measurement {
	group, err := cgroup.Create(fmt.Sprint("tattle-bench-", os.Getpid()), os.Getpid())
	must(b, err)
	defer func() { must(b, cgroup.Teardown(group.Path)) }()
	dir, err := os.Open(group.Path)
	must(b, err)
	defer dir.Close()

	script, err := filepath.Abs("testdata/equivalent.bt")
	must(b, err)
	log := box.Write(filepath.Join(box.Dir, "bpftrace.log"), "")
	tracer := box.Command("bpftrace", "-B", "full", "-o", log, script, fmt.Sprint(group.ID))
	var stderr bytes.Buffer
	tracer.Env, tracer.Stderr = append(tracer.Env, "BPFTRACE_STRLEN=200", "BPFTRACE_PERF_RB_PAGES=4096"), &stderr
	box.Inside(func() error { return unix.Mount("tracefs", "/sys/kernel/tracing", "tracefs", 0, "") })
	defer box.Inside(func() error { return unix.Unmount("/sys/kernel/tracing", unix.MNT_DETACH) })
	box.Start(tracer)
	inGroup := func(cmd *exec.Cmd) { cmd.SysProcAttr.UseCgroupFD, cmd.SysProcAttr.CgroupFD = true, int(dir.Fd()) }
	// It is ready once it has filled its output's buffer.
	for tries := 0; len(readFile(b, log)) < 4096; tries++ {
		if tries == 600 {
			_ = tracer.Process.Kill() // it may have exited
			b.Fatalf("bpftrace did not start: %v\n%s", tracer.Wait(), &stderr)
		}
		time.Sleep(100 * time.Millisecond)
		timed(b, box, workload{argv: []string{"true"}}, nil, inGroup)
	}
	time.Sleep(time.Second) // for the last of its probes

	t := timed(b, box, w, nil, inGroup)
	time.Sleep(200 * time.Millisecond) // for the last of its events
	must(b, tracer.Process.Signal(os.Interrupt))
	must(b, tracer.Wait())
	checkLog(b, log, w)
	return measurement{work: t.work}
}}

// checkLog fails if another tracer's log reports a loss, or is too short to hold the workload.
func checkLog(b *testing.B, path string, w workload) {
	log := readFile(b, path)
	if lines := int64(bytes.Count(log, []byte("\n"))); lines < w.wantEvents || bytes.Contains(log, []byte("\nLost ")) {
		b.Fatalf("%s has lost events: it has %d lines, want at least %d", path, lines, w.wantEvents)
	}
	must(b, os.Remove(path))
}

func readFile(b *testing.B, path string) []byte {
	data, err := os.ReadFile(path)
	must(b, err)
	return data
}
