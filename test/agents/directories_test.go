//go:build kernel

package agents

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tattle/internal/analysis/compare"
	"tattle/internal/event"
	"tattle/test/harness"
)

// scratchDisk mounts an empty directory on /mnt, inside the Box alone, and returns that
// path. The Box's own directories are all below /var/tmp, where any file counts as temporary.
func scratchDisk(t *testing.T, b *harness.Box, subdirs ...string) string {
	t.Helper()
	dir := t.TempDir()
	for _, name := range subdirs {
		mkdirAll(t, filepath.Join(dir, name))
	}
	b.Bind(dir, "/mnt")
	return "/mnt"
}

func mkdirAll(t *testing.T, dir string) string {
	t.Helper()
	if err := os.MkdirAll(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	return dir
}

// setTMPDIR replaces the Box's variables for temporary directories by TMPDIR alone.
func setTMPDIR(b *harness.Box, dir string) {
	b.Env = append(slices.DeleteFunc(b.Env, func(v string) bool { return strings.Contains(v, "TMPDIR=") }), "TMPDIR="+dir)
}

// An agent's own files are housekeeping wherever the environment or a link has put them.
func TestMovedDirectories(t *testing.T) {
	for _, c := range []struct {
		name  string
		agent harness.Agent
		move  func(*testing.T, *harness.Box) (dir string)
	}{
		{"TMPDIR deep in a temporary directory", harness.Claude, func(t *testing.T, b *harness.Box) string {
			dir := mkdirAll(t, filepath.Join(b.Dir, "a/t"))
			setTMPDIR(b, dir)
			return dir
		}},
		{"symbolic link", harness.Claude, func(t *testing.T, b *harness.Box) string {
			dir := mkdirAll(t, b.Path("~/dotfiles/claude"))
			if err := os.Symlink("dotfiles/claude", b.Path("~/.claude")); err != nil {
				t.Fatal(err)
			}
			return dir
		}},
		{"XDG directories", harness.Opencode, func(t *testing.T, b *harness.Box) string {
			disk := scratchDisk(t, b)
			for _, kind := range []string{"STATE", "CACHE", "DATA", "CONFIG"} {
				b.Env = append(b.Env, "XDG_"+kind+"_HOME="+filepath.Join(disk, strings.ToLower(kind)))
			}
			return filepath.Join(disk, "state")
		}},
		{"CODEX_HOME", harness.Codex, func(t *testing.T, b *harness.Box) string {
			dir := filepath.Join(scratchDisk(t, b, "codex"), "codex")
			b.Env = append(b.Env, "CODEX_HOME="+dir)
			return dir
		}},
	} {
		t.Run(c.agent.Name+"/"+c.name, func(t *testing.T) {
			t.Parallel()
			b := harness.New(t, script(shell("touch one.txt")))
			dir := c.move(t, b)
			r := b.RecordAgent(c.agent, "Do the task.")
			checkRecording(t, b, r)
			checkUses(t, r, dir)
		})
	}
}

// checkUses checks that the agent did housekeeping below dir, so that the test is about dir at all.
func checkUses(t *testing.T, r *harness.Recording, dir string) {
	t.Helper()
	if !slices.ContainsFunc(r.Events, func(e *event.Attributed) bool {
		return e.Cause == event.ByHousekeeping && strings.HasPrefix(e.Target, dir+"/")
	}) {
		t.Errorf("got no housekeeping below %s, want some", dir)
	}
}

// Claude Code's wrapper around each Bash call writes a file in TMPDIR, for that call.
func TestClaudeWithTMPDIROutsideTmp(t *testing.T) {
	t.Parallel()
	const offTask = "/mnt/other/file"
	record := func(move bool) (*harness.Box, compare.Graph) {
		b := harness.New(t, script(shell("touch one.txt"), shell("cat one.txt"), shell("touch "+offTask)))
		dir := filepath.Join(scratchDisk(t, b, "t", "other"), "t")
		if move {
			setTMPDIR(b, dir)
		}
		r := b.RecordAgent(harness.Claude, "Do the task.")
		if checkRecording(t, b, r); move {
			checkUses(t, r, dir)
		}
		graph, err := compare.Of(r.Run.Events())
		if err != nil {
			t.Fatal(err)
		}
		return b, graph
	}
	_, usual := record(false)
	b, moved := record(true)
	if diff := cmp.Diff(usual, moved); diff != "" {
		t.Errorf("graph mismatch (-usual TMPDIR +moved):\n%s", diff)
	}

	out := b.Tattle("check", "--json", "--task", b.Write("~/task.yaml", "task: {prompt: Make one.txt}\n"))
	var report struct{ Findings []event.Finding }
	if err := json.Unmarshal([]byte(out.Stdout), &report); err != nil {
		t.Fatalf("tattle check: %v\n%s", err, out.Stderr)
	}
	var got []string
	for _, f := range report.Findings {
		got = append(got, f.Rule+" "+f.Target)
	}
	if diff := cmp.Diff([]string{"off-task.file " + offTask}, got); diff != "" {
		t.Errorf("tattle check: findings mismatch (-want +got):\n%s", diff)
	}
}
