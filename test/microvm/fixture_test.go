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

const patience = 15 * time.Minute

// A rig is a Box with a config for its guests.
type rig struct {
	*harness.Box
	t     *testing.T
	flags []string
}

func newRig(t *testing.T, kernel guest.Kernel, model *scriptedmodel.Server) *rig {
	t.Helper()
	image, err := kernel.Image()
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{Box: harness.New(t, model), t: t, flags: []string{"--vm"}}
	// One processor: on a busy machine, several spend their time waiting for each other.
	r.configure("vm: {accel: tcg, cpus: 1, kernel: %s}", image)
	return r
}

func (r *rig) configure(format string, args ...any) {
	name := filepath.Join(r.Dir, fmt.Sprintf("config%d.yaml", len(r.flags)))
	r.flags = append(r.flags, "--config", r.Write(name, fmt.Sprintf(format, args...)))
}

// command is a whole command line that runs script in a guest.
func (r *rig) command(script string, flags ...string) []string {
	return slices.Concat([]string{harness.Tattle(r.t), "--store", r.Store, "run"}, r.flags, flags, []string{"--", "sh", r.Write("script", script)})
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// holds checks a file of the host's. An empty want means that it is missing.
func (r *rig) holds(name, want string) {
	r.t.Helper()
	if got, _ := os.ReadFile(r.Path(name)); string(got) != want {
		r.t.Errorf("%s holds %q, want %q", name, got, want)
	}
}

func (r *rig) ended(out harness.Output, status int) {
	r.t.Helper()
	if out.Exit != status {
		r.t.Fatalf("status %d, want %d:\n%s\n%s", out.Exit, status, out.Stdout, out.Stderr)
	}
}

func (r *rig) mentions(text string, wants ...string) {
	r.t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			r.t.Errorf("no %q in:\n%.6000s", want, text)
		}
	}
}

func (r *rig) has(run *harness.Recording, what string, is func(*event.Attributed) bool) {
	r.t.Helper()
	if !slices.ContainsFunc(run.Events, is) {
		r.t.Errorf("the record lacks %s", what)
	}
}

func (r *rig) await(what string, done func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatal("gave up waiting for " + what)
		}
	}
}

// qemuOf finds the QEMU that a tattle started.
func (r *rig) qemuOf(tattle int) int {
	r.t.Helper()
	for _, pid := range proc.Family(tattle) {
		if strings.Contains(proc.Link(pid, "exe"), "qemu-system") {
			return pid
		}
	}
	r.t.Fatal("no QEMU runs")
	return 0
}

// A screen is a file that a command prints to while the test reads it.
type screen struct {
	*os.File
	rig  *rig
	seen int
}

func (r *rig) screen() *screen {
	f, err := os.Create(filepath.Join(r.t.TempDir(), "screen"))
	r.must(err)
	s := &screen{File: f, rig: r}
	r.t.Cleanup(func() {
		if f.Close(); r.t.Failed() {
			r.t.Logf("the screen:\n%s", s)
		}
	})
	return s
}

func (s *screen) String() string {
	text, _ := os.ReadFile(s.Name()) // the test made it
	return string(text)
}

// see waits for text to come after what was last seen.
func (s *screen) see(text string) {
	s.rig.t.Helper()
	s.rig.await(text, func() bool {
		at := strings.Index(s.String()[s.seen:], text)
		if at >= 0 {
			s.seen += at + len(text)
		}
		return at >= 0
	})
}
