//go:build linux

// Package sensortest is the test suite that every sensor must pass.
//
// Each case is a process, called an actor, that acts in a scratch directory and
// reports which event each action must produce. Every file event inside that
// directory must be expected, so a spurious or duplicate event also fails. The
// actors are the test binary itself, so the suite needs no other program, only
// /proc and a temporary directory. TestMain must call reexec.Dispatch.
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

// A StartSensor starts the sensor under test on a process that waits at the exec
// gate, and returns the steps with which to release that process. The suite closes
// the Source.
type StartSensor func(t *testing.T, pid int) (event.Source, []execgate.Step)

// A testCase is a program that runs on its own, and whose events are then checked.
type testCase struct {
	main program
	// ownNamespaces gives it its own mount and network namespaces, and root's
	// capabilities in them.
	ownNamespaces bool
}

// nestedVariable marks the copy of the test that runs inside a pid namespace.
const nestedVariable = "SENSORTEST_NESTED"

// Run runs the suite. Subtests can be chosen with -run.
func Run(t *testing.T, startSensor StartSensor) {
	if os.Getenv(nestedVariable) != "" {
		runCases(t, startSensor, map[string]testCase{
			"open": fileCases["open"], "exit": processCases["exit"],
			"signal": systemCases["signal"], "pid-reuse": {main: reusePID},
		})
		return
	}
	cases := map[string]testCase{}
	for _, group := range []map[string]testCase{fileCases, mountCases, processCases, netCases, systemCases, bypassCases} {
		maps.Copy(cases, group)
	}
	runCases(t, startSensor, cases)
	t.Run("daemon", func(t *testing.T) { testDaemon(t, startSensor) })
	t.Run("open-then-killed", func(t *testing.T) { testOpenConnection(t, startSensor, true) })
	t.Run("open-at-the-end", func(t *testing.T) { testOpenConnection(t, startSensor, false) })
	self := t.Name()
	t.Run("inside-a-pid-namespace", func(t *testing.T) { runNested(t, self) })
}

// RunBubblewrap runs the one case that needs another program.
func RunBubblewrap(t *testing.T, startSensor StartSensor) {
	runCases(t, startSensor, map[string]testCase{"bubblewrap": {main: inBubblewrap}})
}

// runCases records one process that starts each case in turn, since a sensor
// can take seconds to load under emulation.
func runCases(t *testing.T, startSensor StartSensor, cases map[string]testCase) {
	argv := caseRunner.argv()
	r := Start(t, startSensor, "", argv...)
	requests, reports := json.NewEncoder(r.Stdin), json.NewDecoder(r.Stdout)
	runCase := func(t *testing.T, o caseRequest) (expectations []expectation) {
		if err := requests.Encode(o); err != nil {
			t.Fatal(err)
		}
		for {
			var got report
			switch err := reports.Decode(&got); {
			case err != nil:
				t.Fatalf("read the case's report: %v", err)
			case got.Expectation != nil:
				expectations = append(expectations, *got.Expectation)
			case got.Failure != "":
				t.Errorf("the case itself failed: %s", got.Failure)
			default:
				return expectations
			}
		}
	}
	runCase(t, caseRequest{})
	events, _ := r.Take()
	first := expectation{Event: event.Raw{Kind: event.Process, Op: event.Exec, Target: argv[0], Argv: argv, PID: r.PID}}
	if len(events) == 0 || !first.matches(events[0]) {
		t.Errorf("want the command's exec as the first event, got:\n%s", list(events[:min(len(events), 5)]))
	}
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		t.Run(name, func(t *testing.T) {
			dir := scratch(t)
			expectations := runCase(t, caseRequest{cases[name].main, dir, cases[name].ownNamespaces})
			events, _ := r.Take()
			check(t, dir, expectations, events)
		})
	}
}

// A caseRequest tells caseRunner which case to start. An empty one only waits for
// the runner to be ready.
type caseRequest struct {
	Program       program
	Dir           string
	OwnNamespaces bool
}

// caseRunner is the recorded command. It starts one case for each caseRequest on
// its standard input.
var caseRunner = register("case-runner", func(a *actor) {
	for requests := json.NewDecoder(os.Stdin); ; a.report(report{}) {
		var o caseRequest
		if requests.Decode(&o) != nil {
			return
		}
		if o.Program == "" {
			continue
		}
		cmd := o.Program.command()
		cmd.Dir = o.Dir
		if o.OwnNamespaces {
			cmd.SysProcAttr = namespaces(unix.CLONE_NEWNS | unix.CLONE_NEWNET)
		}
		if err := cmd.Run(); err != nil {
			a.report(report{Failure: err.Error()})
		}
	}
})

// namespaces returns the attributes for a child in new namespaces. For an
// unprivileged caller it adds a user namespace.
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

// scratch makes the directory in which every case starts.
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

// namespaceInit is the first process of a pid namespace. It mounts that
// namespace's /proc, and runs the test as its child.
var namespaceInit = reexec.Register("sensortest-namespace-init", func(args []string) error {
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
// there can a test force a pid to be reused without disturbing the machine.
func runNested(t *testing.T, test string) {
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(test), "/", "$/^") + "$"
	cmd := namespaceInit.Command("-test.v", "-test.run", pattern)
	cmd.Env = append(os.Environ(), nestedVariable+"=1")
	cmd.SysProcAttr = namespaces(unix.CLONE_NEWPID | unix.CLONE_NEWNS)
	out, err := cmd.CombinedOutput()
	if err != nil || !strings.Contains(string(out), "--- PASS: "+test+"/pid-reuse") {
		t.Errorf("the nested test ended with %v, want pid-reuse to pass:\n%s", err, out)
	}
}
