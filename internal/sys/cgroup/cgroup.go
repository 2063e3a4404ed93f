//go:build linux

// Package cgroup creates and controls the cgroup v2 that contains a run's processes.
package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// A Group is a cgroup v2 directory. Its methods are safe for concurrent use.
type Group struct {
	Path  string
	ID    uint64 // as bpf_get_current_cgroup_id gives it
	Owned bool   // Create made it, so tattle may add to it and freeze it

	mu          sync.Mutex
	freezeCount int // Freeze(true) calls not yet matched by Freeze(false)
}

var errNotOwned = errors.New("tattle did not make this cgroup")

// Of returns the cgroup that a process is in.
func Of(pid int) (*Group, error) { return of(strconv.Itoa(pid)) }

// Own returns the cgroup that this process is in, even if /proc is that of an outer pid namespace.
func Own() (*Group, error) { return of("self") }

func of(process string) (*Group, error) {
	data, err := os.ReadFile("/proc/" + process + "/cgroup")
	if err != nil {
		return nil, err
	}
	mounts, err := mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup2"))
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(data)) {
		path, ok := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "0::")
		if !ok {
			continue
		}
		for _, mount := range mounts {
			if rel, err := filepath.Rel(mount.Root, path); err == nil && filepath.IsLocal(rel) {
				return Open(filepath.Join(mount.Mountpoint, rel))
			}
		}
	}
	return nil, errors.New("cgroup v2 is not mounted")
}

// Open returns an existing cgroup.
func Open(path string) (*Group, error) {
	var fs unix.Statfs_t
	var st unix.Stat_t
	if err := errors.Join(unix.Statfs(path, &fs), unix.Stat(path, &st)); err != nil || fs.Type != unix.CGROUP2_SUPER_MAGIC {
		return nil, fmt.Errorf("%s is not a cgroup v2 directory", path)
	}
	return &Group{Path: path, ID: st.Ino}, nil
}

// Create makes an empty cgroup below the one that pid is in, so that the same resource
// limits apply to it.
func Create(name string, pid int) (*Group, error) {
	parent, err := Of(pid)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(parent.Path, name)
	if err := os.Mkdir(path, 0o755); err != nil {
		return nil, fmt.Errorf("create cgroup: %w", err)
	}
	g, err := Open(path)
	if err != nil {
		return nil, errors.Join(err, os.Remove(path))
	}
	g.Owned = true
	return g, nil
}

// Add moves a process into the group. It takes some 20 ms, because the kernel waits for
// an RCU grace period.
func (g *Group) Add(pid int) error { return g.write("cgroup.procs", strconv.Itoa(pid)) }

// Freeze freezes or thaws every process in the group. Calls are counted: the group
// thaws once each Freeze(true) has been matched by a Freeze(false).
func (g *Group) Freeze(frozen bool) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if frozen {
		g.freezeCount++
		return g.write("cgroup.freeze", "1") // even if it is counted as frozen, since Thaw may have been called
	}
	if g.freezeCount = max(g.freezeCount-1, 0); g.freezeCount > 0 {
		return nil
	}
	return g.write("cgroup.freeze", "0")
}

// Thaw thaws the group at path from any process, whatever the calls of Freeze.
func Thaw(path string) error { return (&Group{Path: path, Owned: true}).write("cgroup.freeze", "0") }

// Processes lists the pids in the group and in those below it.
func (g *Group) Processes() []int {
	var pids []int
	for _, dir := range g.Dirs() {
		data, _ := os.ReadFile(filepath.Join(dir, "cgroup.procs")) // the cgroup may just have been removed
		for field := range strings.FieldsSeq(string(data)) {
			// A process outside our pid namespace shows as 0.
			if pid, _ := strconv.Atoi(field); pid > 0 {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

// Dirs lists the group's directory and those below it, parents first.
func (g *Group) Dirs() []string {
	var dirs []string
	_ = filepath.WalkDir(g.Path, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			dirs = append(dirs, path)
		}
		return nil
	})
	return dirs
}

// Teardown undoes Create, from any process: it thaws the group at path, moves the
// processes that are still in it to its parent, and removes it and its descendants. It
// is no error if the group does not exist.
func Teardown(path string) error {
	g := &Group{Path: path, Owned: true}
	_ = Thaw(path) // moving a process out thaws it too
	var err error
	// A process may fork, or be slow to exit, while the others are moved.
	for delay := time.Millisecond; delay < 5*time.Second; delay *= 2 {
		for _, pid := range g.Processes() {
			_ = move(pid, filepath.Dir(g.Path)) // a process that stays makes the removal fail
		}
		err = nil
		for _, dir := range slices.Backward(g.Dirs()) {
			err = os.Remove(dir)
		}
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		time.Sleep(delay)
	}
	return fmt.Errorf("remove cgroup: %w", err)
}

// LeaveDelegated moves this process to the root cgroup if its own cgroup, or an ancestor, is
// delegated to a user. That user could otherwise freeze or kill it.
func LeaveDelegated() error {
	g, err := Of(os.Getpid())
	if err != nil {
		return err
	}
	top := g.Root().Path
	for dir := g.Path; dir != top; dir = filepath.Dir(dir) {
		if info, err := os.Stat(filepath.Join(dir, "cgroup.procs")); err == nil && info.Sys().(*syscall.Stat_t).Uid != 0 {
			return move(os.Getpid(), top)
		}
	}
	return nil
}

// Root returns the root of g's hierarchy, as far up as this process has it mounted.
func (g *Group) Root() *Group {
	for {
		parent, err := Open(filepath.Dir(g.Path))
		if err != nil || parent.Path == g.Path {
			return g
		}
		g = parent
	}
}

func move(pid int, dir string) error {
	return os.WriteFile(filepath.Join(dir, "cgroup.procs"), []byte(strconv.Itoa(pid)), 0)
}

func (g *Group) write(file, value string) error {
	if !g.Owned {
		return errNotOwned
	}
	return os.WriteFile(filepath.Join(g.Path, file), []byte(value), 0)
}
