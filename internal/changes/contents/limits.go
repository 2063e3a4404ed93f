package contents

import (
	"cmp"
	"math"
	"os"
	"syscall"
	"time"

	"tattle/internal/config"
)

// Limits bound what a store keeps.
type Limits struct {
	MaxAge      time.Duration // from the end of a run
	MaxSize     int64         // of all runs together, and so of one
	MaxFileSize int64
	// MinFree is the free disk space below which nothing more is kept. Zero means
	// defaultMinFree, or a tenth of a smaller disk.
	MinFree int64
}

var defaultLimits = Limits{MaxAge: 7 * 24 * time.Hour, MaxSize: 5 << 30, MaxFileSize: 256 << 20}

const (
	defaultMinFree = 1 << 30
	// minFreeInodes is a second floor, since many small copies can use up a disk's inodes first.
	minFreeInodes = 50_000
)

// LimitsOf returns the limits of a config, with the defaults filled in.
func LimitsOf(u config.Undo) Limits {
	return Limits{
		MaxAge:      cmp.Or(time.Duration(u.MaxAge), defaultLimits.MaxAge),
		MaxSize:     cmp.Or(int64(u.MaxSize), defaultLimits.MaxSize),
		MaxFileSize: cmp.Or(int64(u.MaxFileSize), defaultLimits.MaxFileSize),
		MinFree:     int64(u.MinFree),
	}
}

// ForRedo returns the limits for what an undo of r keeps for its redo. The run may have used
// all of its room, or filled the disk, and must still be undoable. So an undo has as much room
// again, and may always use half of the free space.
func (l Limits) ForRedo(r *Run) Limits {
	l.MaxSize = min(l.MaxSize, math.MaxInt64/2) * 2
	var st syscall.Statfs_t
	if syscall.Statfs(r.Dir(), &st) == nil {
		free, floor := l.space(&st)
		l.MinFree = max(min(floor, free/2), 1)
	}
	return l
}

// freeAboveFloor returns how many bytes the file system of dir has free beyond MinFree.
func (l Limits) freeAboveFloor(dir *os.File) int64 {
	var st syscall.Statfs_t
	if err := syscall.Fstatfs(int(dir.Fd()), &st); err != nil || st.Blocks == 0 {
		return math.MaxInt64 // the file system does not say
	}
	if st.Files > 0 && st.Ffree < min(minFreeInodes, st.Files/20) {
		return -1
	}
	free, floor := l.space(&st)
	return free - floor
}

// space returns how many bytes a file system has free, and how many must stay free.
func (l Limits) space(st *syscall.Statfs_t) (free, floor int64) {
	size := int64(st.Blocks * uint64(st.Bsize))
	return int64(st.Bavail * uint64(st.Bsize)), cmp.Or(l.MinFree, min(defaultMinFree, size/10))
}
