//go:build kernel || full

package undo

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"tattle/internal/sys/reexec"
	"tattle/test/harness"
)

func TestMain(m *testing.M) {
	reexec.Dispatch()
	os.Exit(m.Run())
}

// A mode is a way to record a run.
type mode struct {
	name    string
	account harness.Account
	sensor  string // that the run must get
	flags   string
	sudo    bool // tattle itself is started by sudo
	daemon  bool
}

var (
	rootless = mode{name: "rootless", account: harness.Alice, sensor: "ptrace"}
	asRoot   = mode{name: "root", account: harness.Root, sensor: "ebpf"}
	daemon   = mode{name: "daemon", account: harness.Alice, sensor: "ebpf", daemon: true}

	allModes = []mode{
		rootless, asRoot, daemon,
		{name: "--sudo", account: harness.Alice, sensor: "ebpf", flags: "--sudo"},
		{name: "sudo", account: harness.Alice, sensor: "ebpf", sudo: true},
		{name: "sudo with ptrace", account: harness.Alice, sensor: "ptrace", flags: "--sensor ptrace", sudo: true},
		{name: "rootless --enforce", account: harness.Alice, sensor: "ptrace", flags: "--enforce"},
		{name: "daemon --enforce", account: harness.Alice, sensor: "ebpf", flags: "--enforce", daemon: true},
	}
	// eachTransport has one mode for each way in which calls are held.
	eachTransport = []mode{rootless, daemon}
)

// A user is an account on a machine, who records runs in one mode.
type user struct {
	*harness.Machine
	mode
	home string // has the workspace, ~/project
	temp string // a temporary directory on the same mount
}

func inModes(t *testing.T, modes []mode, test func(t *testing.T, u *user)) {
	t.Parallel()
	for _, mode := range modes {
		t.Run(mode.name, func(t *testing.T) {
			m := harness.NewMachine(t)
			u := &user{m, mode, m.HomeOf(mode.account), m.Mkdir(m.Dir+"/tmp", mode.account)}
			m.Mkdir(u.home+"/project", mode.account)
			m.Inside(func() error { return unix.Mount("tmpfs", "/tmp", "tmpfs", 0, "") })
			if mode.daemon {
				m.StartDaemon()
			}
			test(t, u)
		})
	}
}

// inProject returns argv as a command that starts in the workspace.
func inProject(argv ...string) []string { return append([]string{"env", "-C", "project"}, argv...) }

// sh runs a script in the workspace, unrecorded.
func (u *user) sh(script string) string {
	u.T.Helper()
	return u.OK(u.account, inProject("sh", "-ec", script)...).Stdout
}

func (u *user) tattle(args ...string) harness.Output {
	u.T.Helper()
	return u.RunAs(u.account, inProject(append([]string{u.Bin}, args...)...)...)
}

// startRun starts to record a script.
func (u *user) startRun(script string, flags ...string) *harness.Task {
	u.T.Helper()
	argv := slices.Concat([]string{u.Bin, "run"}, strings.Fields(u.flags), flags, []string{"--", "sh", "-ec", script})
	if u.sudo {
		argv = append([]string{"sudo"}, argv...)
	}
	return u.StartAs(u.account, inProject(argv...)...)
}

// record records a script that must succeed.
func (u *user) record(script string, flags ...string) harness.Output {
	u.T.Helper()
	return u.Expect(u.startRun(script, flags...).Result(), 0, "")
}

// config returns the flags that give a run this configuration.
func (u *user) config(yaml string) []string {
	return []string{"--config", u.Write(u.Dir+"/config.yaml", yaml)}
}

type change struct {
	Path, Change string
	Undoable     bool
}

// changes returns the last run's changes, with paths from the home directory.
func (u *user) changes() []change {
	u.T.Helper()
	var view struct {
		Sensor  string
		Changes []change
	}
	u.Must(json.Unmarshal([]byte(u.Expect(u.tattle("view", "--json"), 0, "").Stdout), &view))
	if view.Sensor != u.sensor {
		u.T.Fatalf("got the sensor %s, want %s", view.Sensor, u.sensor)
	}
	for i := range view.Changes {
		view.Changes[i].Path = strings.TrimPrefix(view.Changes[i].Path, u.home+"/")
	}
	return view.Changes
}

func (u *user) wantSame(got, want []change) {
	u.T.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		u.T.Errorf("changes mismatch (-want +got):\n%s", diff)
	}
}

// A tree describes each path below the home directory: its type and mode, its content or
// target, and the first of its other names.
type tree map[string]string

// tree leaves out the directories in which tattle keeps its own files.
func (u *user) tree() tree {
	u.T.Helper()
	found, names := tree{}, map[uint64]string{}
	u.Must(filepath.Walk(u.home, func(path string, info fs.FileInfo, err error) error {
		name := strings.TrimPrefix(path, u.home)
		if err != nil {
			return err
		}
		if name == "/.local" || name == "/.cache" {
			return filepath.SkipDir
		}
		st := info.Sys().(*syscall.Stat_t)
		text := fmt.Sprintf("%s uid %d", info.Mode(), st.Uid)
		switch {
		case info.Mode().IsRegular():
			var content []byte
			content, err = os.ReadFile(path)
			if text += fmt.Sprintf(" %q", content); names[st.Ino] != "" {
				text += " = " + names[st.Ino]
			} else {
				names[st.Ino] = name
			}
		case info.Mode()&fs.ModeSymlink != 0:
			var target string
			target, err = os.Readlink(path)
			text += " -> " + target
		}
		found[name] = text
		return err
	}))
	return found
}

// diff returns a line for each path at which got differs from want.
func (want tree) diff(got tree) string {
	var lines []string
	for name, text := range want {
		if got[name] != text {
			lines = append(lines, fmt.Sprintf("%s: got %s, want %s\n", name, orNothing(got[name]), text))
		}
	}
	for name, text := range got {
		if want[name] == "" {
			lines = append(lines, fmt.Sprintf("%s: got %s, want nothing\n", name, text))
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

func orNothing(text string) string {
	if text == "" {
		return "nothing"
	}
	return text
}

// checkUndoAndRedo checks that undo brings back first, and redo the tree as it is now.
func (u *user) checkUndoAndRedo(first tree) error {
	u.T.Helper()
	last := u.tree()
	if first.diff(last) == "" {
		return nil
	}
	for _, step := range []struct {
		command string
		want    tree
	}{{"undo", first}, {"redo", last}} {
		out := u.tattle(step.command, "--yes")
		if diff := step.want.diff(u.tree()); diff != "" || out.Exit != 0 {
			return fmt.Errorf("after %s, with status %d:\n%s\nit printed:\n%s%s", step.command, out.Exit, diff, out.Stdout, out.Stderr)
		}
	}
	return nil
}

// wantReversible records a script that changes something, and checks undo and redo.
func (u *user) wantReversible(script string, flags ...string) harness.Output {
	u.T.Helper()
	first := u.tree()
	out := u.record(script, flags...)
	if first.diff(u.tree()) == "" {
		u.T.Fatal("the script changed nothing")
	}
	if err := u.checkUndoAndRedo(first); err != nil {
		u.T.Fatalf("%v\nthe run printed:\n%s%s", err, out.Stdout, out.Stderr)
	}
	return out
}
