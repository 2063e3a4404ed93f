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
	// largeFile is the size from which a file, like a generated one, may not use the last
	// tenth of a run's room. So one huge deletion leaves room for small files.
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

	mu       sync.Mutex
	used     int64
	diskRoom int64 // how much may be kept before the next look at the free space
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
	room := b.limits.MaxSize
	if item.Generated || item.Size >= min(largeFile, room/100) {
		room -= room / 10
	}
	if item.Size > room-b.used {
		return ErrFull
	}
	onDisk := item.Size + blockSize
	if b.diskRoom < onDisk {
		if b.diskRoom = min(b.limits.freeAboveFloor(b.dir), onDisk+diskCheckInterval); b.diskRoom < onDisk {
			return ErrDiskLow
		}
	}
	b.used, b.diskRoom = b.used+item.Size, b.diskRoom-onDisk
	return nil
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
