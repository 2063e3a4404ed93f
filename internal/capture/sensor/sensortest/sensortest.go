//go:build linux

// Package sensortest is the one suite that every sensor passes.
//
// Each case is a process that acts in a scratch folder and says, as it goes,
// which event each action must give. Every file event inside that folder must
// have been announced, so an invented or doubled event fails too. The processes
// are the test binary itself: the suite needs no other program, only /proc and a
// temporary folder. TestMain must call reexec.Dispatch.
package sensortest

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
	"tattle/internal/sys/execgate"
	"tattle/internal/sys/reexec"
)

// Watch starts the sensor on a process that waits at the gate, and returns the
// steps with which to release it. The suite closes the Source.
type Watch func(t *testing.T, pid int) (event.Source, []execgate.Step)

// A testCase is a role that is played on its own and then checked.
type testCase struct {
	act role
	// private gives it mount and network namespaces of its own, and root's rights there.
	private bool
}

// nestedVariable marks the copy of the test that runs inside a pid namespace.
const nestedVariable = "SENSORTEST_NESTED"

// Run runs the suite. Subtests can be chosen with -run.
func Run(t *testing.T, watch Watch) {
	if os.Getenv(nestedVariable) != "" {
		runCases(t, watch, map[string]testCase{
			"open": fileCases["open"], "exit": processCases["exit"],
			"signal": systemCases["signal"], "pid-reuse": {act: reusePID},
		})
		return
	}
	cases := map[string]testCase{}
	for _, group := range []map[string]testCase{fileCases, rootCases, processCases, netCases, systemCases, rawCases} {
		maps.Copy(cases, group)
	}
	runCases(t, watch, cases)
	t.Run("daemon", func(t *testing.T) { testDaemon(t, watch) })
	self := t.Name()
	t.Run("inside-a-pid-namespace", func(t *testing.T) { runNested(t, self) })
}

// RunBubblewrap runs the one case that needs another program.
func RunBubblewrap(t *testing.T, watch Watch) {
	runCases(t, watch, map[string]testCase{"bubblewrap": {act: inBubblewrap}})
}

// runCases records one process that starts each case in turn, since a sensor
// can take seconds to load under emulation.
func runCases(t *testing.T, watch Watch, cases map[string]testCase) {
	argv := conduct.argv()
	r := Start(t, watch, "", argv...)
	orders, reports := json.NewEncoder(r.Stdin), json.NewDecoder(r.Stdout)
	play := func(t *testing.T, o order) (wants []want) {
		if err := orders.Encode(o); err != nil {
			t.Fatal(err)
		}
		for {
			var got report
			switch err := reports.Decode(&got); {
			case err != nil:
				t.Fatalf("read the case's report: %v", err)
			case got.Want != nil:
				wants = append(wants, *got.Want)
			case got.Failure != "":
				t.Errorf("the case itself failed: %s", got.Failure)
			default:
				return wants
			}
		}
	}
	play(t, order{})
	events, _ := r.Take()
	first := want{Event: event.Raw{Kind: event.Process, Op: event.Exec, Target: argv[0], Argv: argv, PID: r.PID}}
	if len(events) == 0 || !first.matches(events[0]) {
		t.Errorf("the first event is not the command's exec:\n%s", list(events[:min(len(events), 5)]))
	}
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		t.Run(name, func(t *testing.T) {
			dir := scratch(t)
			wants := play(t, order{cases[name].act, dir, cases[name].private})
			events, _ := r.Take()
			check(t, dir, wants, events)
		})
	}
}

// An order tells the conductor what to start.
type order struct {
	Role    role
	Dir     string
	Private bool
}

var conduct = define("conduct", func(a *actor) {
	for orders := json.NewDecoder(os.Stdin); ; a.report(report{}) {
		var o order
		if orders.Decode(&o) != nil {
			return
		}
		if o.Role == "" {
			continue
		}
		cmd := o.Role.command()
		cmd.Dir = o.Dir
		if o.Private {
			cmd.SysProcAttr = namespaces(unix.CLONE_NEWNS | unix.CLONE_NEWNET)
		}
		if err := cmd.Run(); err != nil {
			a.report(report{Failure: err.Error()})
		}
	}
})

// namespaces adds a user namespace where the caller has not the rights for the others.
func namespaces(flags uintptr) *syscall.SysProcAttr {
	if os.Geteuid() == 0 {
		return &syscall.SysProcAttr{Cloneflags: flags}
	}
	return &syscall.SysProcAttr{
		Cloneflags:  flags | unix.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
}

// scratch makes the folder in which every case starts.
func scratch(t *testing.T) string {
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	// Not t.TempDir, whose long names would overflow a Unix socket's address.
	made, err := os.MkdirTemp("", "sensor")
	must(err)
	t.Cleanup(func() { os.RemoveAll(made) })
	dir, err := filepath.EvalSymlinks(made)
	must(err)
	must(os.MkdirAll(dir+"/dir/sub", 0o755))
	for _, name := range []string{"a", "b", "c", "dir/d", "dir/e"} {
		must(os.WriteFile(dir+"/"+name, []byte("text\n"), 0o644))
	}
	for name, text := range map[string]string{"to-a": "a", "to-d": dir + "/dir/d", "to-sub": "dir/sub"} {
		must(os.Symlink(text, dir+"/"+name))
	}
	return dir
}

// nest is the first process of a pid namespace. It mounts that namespace's /proc
// and runs the test as its child.
var nest = reexec.Register("sensortest-nest", func(args []string) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("make mounts private: %w", err)
	}
	if err := unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return fmt.Errorf("mount /proc: %w", err)
	}
	cmd := exec.Command("/proc/self/exe", args...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
})

// runNested runs a few cases with the sensor itself inside a pid namespace. Only
// there can a pid be made to come round again without disturbing the machine.
func runNested(t *testing.T, test string) {
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(test), "/", "$/^") + "$"
	cmd := nest.Command("-test.v", "-test.run", pattern)
	cmd.Env = append(os.Environ(), nestedVariable+"=1")
	cmd.SysProcAttr = namespaces(unix.CLONE_NEWPID | unix.CLONE_NEWNS)
	out, err := cmd.CombinedOutput()
	if err != nil || !strings.Contains(string(out), "--- PASS: "+test+"/pid-reuse") {
		t.Errorf("%v\n%s", err, out)
	}
}
