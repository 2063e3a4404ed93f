//go:build linux && full

package microvm

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"tattle/internal/event"
	"tattle/internal/sys/proc"
	"tattle/test/guest"
	"tattle/test/harness"
	"tattle/test/scriptedmodel"
)

const waitTimeout = 15 * time.Minute

// A fixture is a harness.Box with a config for its guests.
type fixture struct {
	*harness.Box
	t     *testing.T
	flags []string
}

func newFixture(t *testing.T, kernel guest.Kernel, model *scriptedmodel.Server) *fixture {
	t.Helper()
	image, err := kernel.Image()
	if err != nil {
		t.Fatal(err)
	}
	f := &fixture{Box: harness.New(t, model), t: t, flags: []string{"--vm"}}
	// One processor: on a busy machine, several spend their time waiting for each other.
	f.configure("vm: {accel: tcg, cpus: 1, kernel: %s}", image)
	return f
}

// configure adds a config file to the flags of later commands.
func (f *fixture) configure(format string, args ...any) {
	name := filepath.Join(f.Dir, fmt.Sprintf("config%d.yaml", len(f.flags)))
	f.flags = append(f.flags, "--config", f.Write(name, fmt.Sprintf(format, args...)))
}

// command is a whole command line that runs script in a guest.
func (f *fixture) command(script string, flags ...string) []string {
	return slices.Concat([]string{harness.Tattle(f.t), "--store", f.Store, "run"}, f.flags, flags, []string{"--", "sh", f.Write("script", script)})
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// wantFile checks a host file's content. An empty want means that the file is missing.
func (f *fixture) wantFile(name, want string) {
	f.t.Helper()
	if got, _ := os.ReadFile(f.Path(name)); string(got) != want {
		f.t.Errorf("%s: got %q, want %q", name, got, want)
	}
}

func (f *fixture) wantExit(out harness.Output, status int) {
	f.t.Helper()
	if out.Exit != status {
		f.t.Fatalf("exit status: got %d, want %d:\n%s\n%s", out.Exit, status, out.Stdout, out.Stderr)
	}
}

func (f *fixture) wantContains(text string, wants ...string) {
	f.t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			f.t.Errorf("got:\n%.6000s\nwant it to contain %q", text, want)
		}
	}
}

func (f *fixture) wantEvent(run *harness.Recording, what string, is func(*event.Attributed) bool) {
	f.t.Helper()
	if !slices.ContainsFunc(run.Events, is) {
		f.t.Errorf("events: got no match, want %s", what)
	}
}

func (f *fixture) await(what string, done func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(waitTimeout); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.t.Fatal("gave up waiting for " + what)
		}
	}
}

// qemuOf finds the QEMU that a tattle started.
func (f *fixture) qemuOf(tattle int) int {
	f.t.Helper()
	for _, pid := range proc.Tree(tattle) {
		if strings.Contains(proc.Link(pid, "exe"), "qemu-system") {
			return pid
		}
	}
	f.t.Fatalf("descendants of %d: got no QEMU, want one", tattle)
	return 0
}

// A screen is a file that a command prints to while the test reads it.
type screen struct {
	*os.File
	fixture *fixture
	seen    int
}

func (f *fixture) screen() *screen {
	file, err := os.Create(filepath.Join(f.t.TempDir(), "screen"))
	f.must(err)
	s := &screen{File: file, fixture: f}
	f.t.Cleanup(func() {
		if file.Close(); f.t.Failed() {
			f.t.Logf("the screen:\n%s", s)
		}
	})
	return s
}

func (s *screen) String() string {
	text, _ := os.ReadFile(s.Name()) // the test made it
	return string(text)
}

// expect waits for text to come after what was last seen.
func (s *screen) expect(text string) {
	s.fixture.t.Helper()
	s.fixture.await(text, func() bool {
		at := strings.Index(s.String()[s.seen:], text)
		if at >= 0 {
			s.seen += at + len(text)
		}
		return at >= 0
	})
}
