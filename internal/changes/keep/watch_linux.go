package keep

import (
	"encoding/binary"
	"log/slog"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// Watches count against the user's limits for inotify. So there are none until watchFrom
	// files are open at once, and never more than half of the kernel's lowest default.
	watchFrom  = 16
	maxWatches = 4096
	// maxUnprobed is how long a watch replaces probes. A close that was under way when the
	// watch was added is never reported.
	maxUnprobed = time.Second
)

// A closeWatcher knows, through inotify, which files have not been closed since they were
// probed. That spares most probes of a program such as npm, which has thousands of files open.
// A file that it cannot watch is probed as usual.
type closeWatcher struct {
	fd   descriptor
	open map[int]bool // the watches that have reported nothing; nil until fd has been tried
}

// add watches for the next close of f by a writer. It returns the watch, or -1.
func (w *closeWatcher) add(f *file) (watch int) {
	if w.open == nil {
		fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
		slog.Debug("watching for files to be closed", "error", err)
		w.fd, w.open = descriptor(fd), map[int]bool{}
	}
	if w.fd == noFD || len(w.open) >= maxWatches {
		return -1
	}
	watch, err := unix.InotifyAddWatch(int(w.fd), "/proc/self/fd/"+strconv.Itoa(int(f.pathFD)), unix.IN_CLOSE_WRITE|unix.IN_ONESHOT)
	if err != nil {
		return -1
	}
	w.open[watch] = true
	return watch
}

func (w *closeWatcher) remove(watch int) {
	delete(w.open, watch)
	_, _ = unix.InotifyRmWatch(int(w.fd), uint32(watch)) // the close may have removed it
}

// update takes the kernel's reports. Those about a file have no name, so all have one size.
func (w *closeWatcher) update() {
	var reports [256 * unix.SizeofInotifyEvent]byte
	for n := len(reports); n == len(reports) && len(w.open) > 0; {
		n, _ = unix.Read(int(w.fd), reports[:]) // it fails if there are none
		for at := 0; at < n; at += unix.SizeofInotifyEvent {
			if watch := int(int32(binary.NativeEndian.Uint32(reports[at:]))); watch == -1 {
				clear(w.open) // the kernel has dropped some
			} else {
				delete(w.open, watch)
			}
		}
	}
}

func (w *closeWatcher) close() {
	if w.open != nil {
		w.fd.close()
	}
}

// watchForClose is for a write that a probe has found unfinished. A write is watched only
// once: after the first close of its file, it is probed again.
func (k *Keeper) watchForClose(s *step, f *file, now time.Time) {
	s.probed = now
	if s.watch != 0 || len(k.schedule) < watchFrom || s.withoutLease || f.mount.remote || f.fd == noFD {
		return
	}
	k.fs.becomeUser()
	if s.watch = k.closes.add(f); s.watch != -1 && k.fs.hasWriter(f) != yes {
		k.closes.remove(s.watch)
	}
}

// isStillOpen reports whether a probe is sure to find the write unfinished.
func (k *Keeper) isStillOpen(s *step, now time.Time) bool {
	return k.closes.open[s.watch] && k.steps[s.path] == s && now.Sub(s.probed) < maxUnprobed
}
