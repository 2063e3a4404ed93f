package journal

import (
	"errors"
	"hash/crc32"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// minReserve is room for a gap, the end event without its command, and the seal.
const minReserve = 32 << 10

// A journalFile is a live journal. It keeps disk space allocated past its end, so that a
// full disk or quota has room for the seal, and no other process can take that room.
type journalFile struct {
	*os.File
	size      int64  // of what has been written
	checksum  uint32 // of the same bytes
	reserve   int64  // how much must stay allocated past size
	allocated int64  // the offset up to which the file has space
	// noFallocate says that the file system has no fallocate, so a file holds the reserve.
	noFallocate bool
}

// setReserve sets size bytes aside. It creates the file fallback only if it has to.
func (f *journalFile) setReserve(size int64, fallback string) error {
	f.reserve = size
	err := f.allocate(size)
	if err == nil || errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		return err
	}
	f.noFallocate = true
	return os.WriteFile(fallback, make([]byte, size), 0o600)
}

// allocate makes sure that the file has space up to end. It asks only for new pages,
// because tmpfs frees every unwritten page in the range of a call that fails.
func (f *journalFile) allocate(end int64) error {
	if f.noFallocate || end <= f.allocated {
		return nil
	}
	page := int64(os.Getpagesize())
	end = (end + page - 1) / page * page
	var err error = unix.EINTR
	for errors.Is(err, unix.EINTR) {
		err = unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_KEEP_SIZE, f.allocated, end-f.allocated)
	}
	if err == nil {
		f.allocated = end
	}
	return os.NewSyscallError("fallocate", err)
}

// append writes all of data, or none of it.
func (f *journalFile) append(data []byte) error {
	end := f.size + int64(len(data))
	// Some file systems allocate past the limit of `ulimit -f`, and then refuse to write there.
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_FSIZE, &limit) == nil && uint64(end+f.reserve) > limit.Cur {
		return unix.EFBIG
	}
	if err := f.allocate(end + f.reserve); err != nil {
		return err
	}
	if _, err := f.WriteAt(data, f.size); err != nil {
		// WriteAt does not count the bytes of a short write, so the file's size has to tell.
		if info, statErr := f.Stat(); statErr == nil && info.Size() > f.size {
			f.trim()
			_ = f.allocate(f.size + f.reserve) // the next write tries again
		}
		return err
	}
	f.size, f.checksum = end, crc32.Update(f.checksum, crc32.IEEETable, data)
	return nil
}

// trim frees all past the last write, with the reserve.
func (f *journalFile) trim() {
	_ = f.Truncate(f.size) // what stays is overwritten, or is reported as damage
	f.allocated = f.size
}

// unaltered reports whether the file still holds what was written to it.
func (f *journalFile) unaltered() bool {
	sum := crc32.NewIEEE()
	_, err := io.Copy(sum, io.NewSectionReader(f, 0, f.size))
	return err == nil && sum.Sum32() == f.checksum
}
