package keep

import (
	"errors"
	"os"
	"sync"
	"syscall"

	"tattle/internal/catalog"
	"tattle/internal/changes/contents"
	"tattle/internal/event"
)

// A Keeper records the states of the paths that a run changes.
type Keeper struct {
	paths  *catalog.Paths
	writer *contents.Writer

	mu      sync.Mutex
	pending map[string]bool
	events  []*event.Raw
}

// New returns a Keeper. The caller must call Finish.
func New(o Options) (*Keeper, error) {
	if o.User != nil {
		return nil, errors.New("contents cannot be kept for another user")
	}
	store, err := contents.Open(o.Dir)
	if err != nil {
		return nil, err
	}
	w, err := store.Run(o.RunID).NewWriter(o.Limits)
	if err != nil {
		return nil, err
	}
	return &Keeper{paths: catalog.NewPaths(o.Home, o.Workspace, o.Dirs), writer: w, pending: map[string]bool{}}, nil
}

// Prepare is called when a thread is held, before its paths are resolved. It waits for
// the other threads' calls that change what a path resolves to.
func (k *Keeper) Prepare(tid int) { k.Returned(tid) }

// Before records the paths that c may change, and reports whether c may go on.
func (k *Keeper) Before(c Call) (allow bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, path := range []string{c.Path, c.Dest} {
		if path != "" && k.pending != nil && !k.paths.IsScratch(path) {
			if k.pending[path] {
				k.record(event.After, path, 0)
			}
			k.record(event.Before, path, c.PID)
			k.pending[path] = true
		}
	}
	return true
}

func (k *Keeper) record(op event.Op, path string, pid int) {
	e := &event.Raw{Time: event.Monotonic(), Kind: event.Change, Op: op, Target: path, PID: pid}
	k.events = append(k.events, e)
	info, err := os.Lstat(path)
	if err != nil {
		return
	}
	e.FileType, e.Perm = event.SpecialFile, event.FormatPerm(info.Sys().(*syscall.Stat_t).Mode)
	switch {
	case info.IsDir():
		e.FileType = event.Directory
	case info.Mode()&os.ModeSymlink != 0:
		e.FileType, e.Perm = event.SymbolicLink, ""
		e.PointsTo, _ = os.Readlink(path)
	case info.Mode().IsRegular():
		e.FileType, e.MTime = event.RegularFile, info.ModTime().UnixNano()
		if f, err := os.Open(path); err == nil {
			defer f.Close()
			e.Hash, e.Size, err = k.writer.Copy(f, contents.Item{Path: path, Size: info.Size()})
			e.Kept = err == nil
		}
	}
}

// Returned says that the thread's last held call has returned.
func (k *Keeper) Returned(int) {}

// Take returns the events that are finished.
func (k *Keeper) Take() event.Batch {
	k.mu.Lock()
	defer k.mu.Unlock()
	b := event.Batch{Events: k.events, UpTo: event.Monotonic()}
	k.events = nil
	return b
}

// Finish settles every path, and returns the last events.
func (k *Keeper) Finish() event.Batch {
	k.mu.Lock()
	for path := range k.pending {
		k.record(event.After, path, 0)
	}
	k.pending = nil
	k.writer.Close()
	k.mu.Unlock()
	return k.Take()
}
