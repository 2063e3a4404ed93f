package contents

import (
	"errors"
	"os"
	"sync"
)

// The reasons for which a Writer refuses a content.
var (
	ErrTooLarge = errors.New("it is larger than undo.max_file_size")
	ErrFull     = errors.New("the run's contents have reached undo.max_size")
	ErrDiskLow  = errors.New("the disk has less free space than undo.min_free")
)

const (
	// largeFile is the size from which a file must leave room for smaller ones.
	largeFile = 1 << 20
	// blockSize is what a small file is assumed to take on disk.
	blockSize = 4 << 10
	// diskCheckInterval is how many bytes are kept between two looks at the free space.
	diskCheckInterval = 4 << 20
)

// A budget decides whether a run has room for one more content.
type budget struct {
	limits Limits
	dir    *os.File // on the store's file system
	// freeAtStart is how much the disk had free above the floor when the Writer was made.
	freeAtStart int64

	mu        sync.Mutex
	used      int64
	diskRoom  int64 // the free space above the floor, less what was kept since it was measured
	unchecked int64 // how much was kept since then
}

func (b *budget) checkFileSize(size int64) error {
	if size > b.limits.MaxFileSize {
		return ErrTooLarge
	}
	return nil
}

func (b *budget) reserve(item Item) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if item.Size > b.limits.MaxSize-b.used-margin(item, b.limits.MaxSize) {
		return ErrFull
	}
	onDisk := item.Size + blockSize
	needed := onDisk + margin(item, min(b.freeAtStart, b.limits.MaxSize))
	if b.diskRoom < needed || b.unchecked+onDisk >= diskCheckInterval {
		if b.diskRoom, b.unchecked = b.limits.freeAboveFloor(b.dir), 0; b.diskRoom < needed {
			return ErrDiskLow
		}
	}
	b.used, b.diskRoom, b.unchecked = b.used+item.Size, b.diskRoom-onDisk, b.unchecked+onDisk
	return nil
}

// margin returns how much of some room an item must leave for those that matter more. So neither
// one huge deletion nor a download leaves the run's small files without room.
func margin(item Item, room int64) int64 {
	large := item.Size >= min(largeFile, room/100)
	switch {
	case large && item.Written:
		return room / 2
	case large || item.Generated:
		return room / 10
	}
	return 0
}

func (b *budget) release(item Item) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.used -= item.Size
}

func (b *budget) total() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.used
}
