package sample

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"tattle/internal/changes/contents"
	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/journal"
)

// A Tree is a run of this user's whose calls change real files, with their contents kept.
type Tree struct {
	*Run
	Home, Workspace string
	Kept            *contents.Writer
	held            []*os.File // so that no inode number is used twice
}

// BeginTree runs the shell script setup in a new workspace, and then starts a live run
// there. It points this process's state and config directories at temporary ones.
func BeginTree(t *testing.T, store, setup string) *Tree {
	t.Helper()
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	home := t.TempDir()
	machine, _ := os.Hostname()
	tree := &Tree{Home: home, Workspace: home + "/shop"}
	tree.Run = BeginAs(t, store, event.Event{Time: event.At(Start), Home: home, Workspace: tree.Workspace, Machine: machine, UID: os.Geteuid(), Undo: event.UndoOn})
	tree.check(os.Mkdir(tree.Workspace, 0o755))
	tree.Outside(setup)
	kept, err := contents.Create(contents.DefaultDir())
	tree.check(err)
	tree.Kept, err = kept.Run(tree.ID).NewWriter(contents.LimitsOf(config.Undo{MinFree: 1}))
	tree.check(err)
	t.Cleanup(func() {
		for _, f := range tree.held {
			f.Close()
		}
	})
	return tree
}

// Outside runs a shell script in the workspace, as someone other than the run.
func (tree *Tree) Outside(script string) {
	tree.t.Helper()
	cmd := exec.Command("sh", "-ec", "umask 022; "+script)
	cmd.Dir, cmd.Env = tree.Workspace, []string{"HOME=" + tree.Home, "PATH=" + os.Getenv("PATH")}
	if out, err := cmd.CombinedOutput(); err != nil {
		tree.t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

// Script writes a call that runs shell commands.
func (tree *Tree) Script(commands ...string) {
	tree.t.Helper()
	script := strings.Join(commands, "; ")
	tree.Call("", "Bash", map[string]string{"command": script}, func() string {
		shell := tree.Exec(1, "/usr/bin/bash", "-c", script)
		defer tree.Exit(shell)
		for _, command := range commands {
			tree.record(shell, command)
		}
		return ""
	})
}

// record runs a command, and writes the states before and after it of each path that it changed.
func (tree *Tree) record(proc int, command string) {
	before := tree.states()
	tree.Outside(command)
	after := tree.states()
	paths := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(paths)
	paths = slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return before[path] == after[path] })
	for _, path := range paths {
		tree.Add(proc, event.Event{Kind: event.Change, Op: event.Before, Target: path, FileState: before[path]})
	}
	for _, path := range paths {
		e := event.Event{Kind: event.Change, Op: event.After, Target: path, FileState: after[path]}
		for from, state := range before {
			if state.Inode == e.Inode && from != path {
				e.MovedFrom = from
			}
		}
		tree.Add(proc, e)
	}
}

// states returns the state of everything in the home directory, and keeps the contents.
func (tree *Tree) states() map[string]event.FileState {
	states := map[string]event.FileState{}
	tree.check(filepath.Walk(tree.Home, func(path string, info fs.FileInfo, err error) error {
		tree.check(err)
		stat := info.Sys().(*syscall.Stat_t)
		state := event.FileState{FileType: event.Directory, Perm: event.FormatPerm(stat.Mode), Inode: fmt.Sprint(stat.Ino)}
		f, err := os.OpenFile(path, unix.O_PATH|unix.O_NOFOLLOW, 0)
		tree.check(err)
		tree.held = append(tree.held, f)
		if info.Mode().IsRegular() {
			content, err := os.ReadFile(path)
			tree.check(err)
			state.FileType, state.Size, state.Kept = event.RegularFile, info.Size(), true
			state.Hash, err = tree.Kept.Put(content, path)
			tree.check(err)
		} else if target, err := os.Readlink(path); err == nil {
			state.FileType, state.Perm, state.PointsTo = event.SymbolicLink, "", event.Escape(target)
		}
		states[event.Escape(path)] = state
		return nil
	}))
	return states
}

// End ends the run, and closes its contents.
func (tree *Tree) End() *journal.Run {
	tree.check(tree.Kept.Close())
	return tree.Run.End("Done.")
}
