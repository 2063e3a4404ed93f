//go:build linux && kernel

package ebpf

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tattle/internal/capture/sensor/sensortest"
	"tattle/internal/event"
	"tattle/internal/sys/execgate"
	"tattle/internal/sys/reexec"
)

// A helper is a function that the test binary runs as a process of its own.
type helper = reexec.Helper

func registerHelper(name string, act func(args []string)) helper {
	return reexec.Register("ebpf-"+name, func(args []string) error { act(args); return nil })
}

// check panics on an error. Helpers use it too, and they have no testing.T.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func argvOf(p helper, args ...string) []string {
	return append([]string{must(os.Executable())}, p.Args(args...)...)
}

// touch tries to open a file, which need not exist, to produce an event with its
// name.
func touch(name string) {
	if f, err := os.Open(name); err == nil {
		f.Close()
	}
}

// scratch makes a directory with the given files, and symbolic links written as
// "name -> target".
func scratch(t testing.TB, entries ...string) string {
	dir := must(filepath.EvalSymlinks(t.TempDir()))
	for _, entry := range entries {
		name, text, link := strings.Cut(entry, " -> ")
		check(os.MkdirAll(filepath.Dir(dir+"/"+name), 0o755))
		if link {
			check(os.Symlink(strings.ReplaceAll(text, "$DIR", dir), dir+"/"+name))
		} else {
			check(os.WriteFile(dir+"/"+name, nil, 0o644))
		}
	}
	return dir
}

// recordHelper runs a helper under the sensor, and returns its events.
func recordHelper(t *testing.T, dir string, p helper, args ...string) []*event.Raw {
	t.Helper()
	r := sensortest.Start(t, inCgroup(Options{}), dir, argvOf(p, args...)...)
	if state := r.Wait(); !state.Success() {
		t.Fatalf("the helper ended with %v, want success", state)
	}
	events, _ := r.Take()
	return events
}

// summarize returns one line for each gap, each network event, and each file event
// in dir.
func summarize(dir string, events []*event.Raw) (summary []string) {
	for _, e := range events {
		if e.Kind != event.Gap && e.Kind != event.Net && (e.Kind != event.File || !strings.HasPrefix(e.Target, dir+"/")) {
			continue
		}
		words := append([]string{string(e.Op), e.Target, e.Dest, e.Error, e.Detail}, e.Addrs...)
		if e.Sent+e.Received > 0 {
			words = append(words, fmt.Sprintf("%d/%d", e.Sent, e.Received))
		}
		line := strings.Join(strings.Fields(strings.Join(words, " ")), " ")
		summary = append(summary, strings.ReplaceAll(line, " "+dir+"/", " "))
	}
	return summary
}

func withOp(summary []string, op event.Op) []string {
	return slices.DeleteFunc(slices.Clone(summary), func(line string) bool { return !strings.HasPrefix(line, string(op)+" ") })
}

func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("events mismatch (-want +got):\n%s", diff)
	}
}

// startAtGate starts a process at the exec gate, in dir. release makes it run a
// helper.
func startAtGate(t testing.TB, dir string) (held *execgate.Held, release func(helper, ...string)) {
	held = must(execgate.Start(func(cmd *exec.Cmd) { cmd.Dir, cmd.Stderr = dir, os.Stderr }))
	t.Cleanup(func() {
		_ = held.Cmd.Process.Kill() // it may have ended
		held.Abort()
	})
	return held, func(p helper, args ...string) {
		argv := argvOf(p, args...)
		check(held.Release(execgate.ExecSpec{Path: argv[0], Argv: argv}))
	}
}

// runSensor passes a sensor's events to see until finish is called, which also
// closes the sensor.
func runSensor(s *Sensor, see func(*event.Raw)) (finish func()) {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() {
		ended <- s.Run(ctx, func(b event.Batch) {
			for _, e := range b.Events {
				see(e)
			}
		})
	}()
	return func() {
		cancel()
		check(<-ended)
		check(s.Close())
	}
}

// collect is runSensor for a test that wants all the events at the end.
func collect(s *Sensor) (finish func() []*event.Raw) {
	var events []*event.Raw
	end := runSensor(s, func(e *event.Raw) { events = append(events, e) })
	return func() []*event.Raw {
		end()
		return events
	}
}

// startPaused starts a helper with no sensor, and returns once it has called
// pause. resume lets it continue, and waits for it to exit.
func startPaused(t *testing.T, dir string, p helper, args ...string) (pid int, resume func()) {
	cmd := p.Command(args...)
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	in, out := must(cmd.StdinPipe()), must(cmd.StdoutPipe())
	check(cmd.Start())
	t.Cleanup(func() { in.Close() })
	must(io.ReadFull(out, make([]byte, 1)))
	return cmd.Process.Pid, func() {
		in.Close()
		check(cmd.Wait())
	}
}

// pause blocks a helper until the test calls the resume function from startPaused.
func pause() {
	fmt.Print(".")
	must(io.Copy(io.Discard, os.Stdin))
}

// spawn starts one helper from another.
func spawn(p helper, args ...string) *exec.Cmd {
	cmd := p.Command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	check(cmd.Start())
	return cmd
}
