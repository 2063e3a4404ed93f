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

// A part is something that the test binary does as a process of its own.
type part = reexec.Helper

func define(name string, act func(args []string)) part {
	return reexec.Register("ebpf-"+name, func(args []string) error { act(args); return nil })
}

// check stops a part at an error.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func argvOf(p part, args ...string) []string {
	return append([]string{must(os.Executable())}, p.Args(args...)...)
}

// touch opens a file, which need not exist, to leave a mark in the record.
func touch(name string) {
	if f, err := os.Open(name); err == nil {
		f.Close()
	}
}

// scratch makes a folder with the given files, and links written as "name -> text".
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

// play records a part from its start to its end.
func play(t *testing.T, dir string, p part, args ...string) []*event.Raw {
	t.Helper()
	r := sensortest.Start(t, inCgroup(Options{}), dir, argvOf(p, args...)...)
	if state := r.Wait(); !state.Success() {
		t.Fatalf("the part failed: %v", state)
	}
	events, _ := r.Take()
	return events
}

// lines sums up the gaps, the network events and the file events in dir.
func lines(dir string, events []*event.Raw) (summary []string) {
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

func only(summary []string, op event.Op) []string {
	return slices.DeleteFunc(slices.Clone(summary), func(line string) bool { return !strings.HasPrefix(line, string(op)+" ") })
}

func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("events (-want +got):\n%s", diff)
	}
}

// hold starts a process at the gate, in dir. release turns it into a part.
func hold(t testing.TB, dir string) (held *execgate.Held, release func(part, ...string)) {
	held = must(execgate.Start(func(cmd *exec.Cmd) { cmd.Dir, cmd.Stderr = dir, os.Stderr }))
	t.Cleanup(func() {
		_ = held.Cmd.Process.Kill() // it may have ended
		held.Abort()
	})
	return held, func(p part, args ...string) {
		argv := argvOf(p, args...)
		check(held.Release(execgate.Launch{Path: argv[0], Argv: argv}))
	}
}

// run reads a sensor until finish is called, which also closes it.
func run(s *Sensor, see func(*event.Raw)) (finish func()) {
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

// collect is run for a test that wants every event.
func collect(s *Sensor) (finish func() []*event.Raw) {
	var events []*event.Raw
	end := run(s, func(e *event.Raw) { events = append(events, e) })
	return func() []*event.Raw {
		end()
		return events
	}
}

// begin starts a part that is not recorded, and returns once that has written a
// byte. resume closes its standard input and waits for it.
func begin(t *testing.T, dir string, p part, args ...string) (pid int, resume func()) {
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

// pause is a part's side of begin.
func pause() {
	fmt.Print(".")
	must(io.Copy(io.Discard, os.Stdin))
}

// spawn starts a part from within another.
func spawn(p part, args ...string) *exec.Cmd {
	cmd := p.Command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	check(cmd.Start())
	return cmd
}
