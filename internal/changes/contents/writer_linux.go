package contents

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// An Item describes a file whose content is to be kept.
type Item struct {
	Path string
	Size int64
	// Generated says that a tool can probably make the file again, so that it is among
	// the first to be refused when room runs out.
	Generated bool
	// Written says that the content is what the file has just become. The file still holds it,
	// so a large one is refused before any content that is about to be lost.
	Written bool
}

// A File is a file that is open for reading, such as an *os.File.
type File interface {
	io.ReaderAt
	Fd() uintptr
}

// A Writer adds to one run's contents, and keeps other processes from changing them.
// It is safe for concurrent use.
type Writer struct {
	*Run
	budget budget
	maxAge time.Duration

	// The directories are held open, so that the run cannot make them unreachable.
	dir, objects *os.File
	paths        *os.File
	closeOnce    sync.Once
}

// NewWriter opens the run for adding contents. The error is ErrBusy if it has a Writer already.
func (r *Run) NewWriter(limits Limits) (_ *Writer, err error) {
	if err := os.Mkdir(r.Dir(), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	w := &Writer{Run: r, maxAge: limits.MaxAge}
	defer func() {
		if err != nil {
			w.closeFiles()
		}
	}()
	if w.dir, err = r.lock(); err != nil {
		return nil, err
	}
	if w.objects, err = os.OpenFile(filepath.Join(r.store.dir, objectsDir), os.O_RDONLY|unix.O_DIRECTORY, 0); err != nil {
		return nil, err
	}
	if w.paths, err = os.OpenFile(r.path(pathsFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0o600); err != nil {
		return nil, err
	}
	w.budget = budget{limits: limits, dir: w.dir, used: r.Usage().Bytes, freeAtStart: max(limits.freeAboveFloor(w.dir), 0)}
	return w, w.saveUsage(false)
}

func (w *Writer) saveUsage(final bool) error {
	return w.writeUsage(storedUsage{Usage{w.budget.total(), time.Now().Add(w.maxAge)}, final})
}

// Close starts the time after which the contents expire.
func (w *Writer) Close() (err error) {
	w.closeOnce.Do(func() {
		err = w.saveUsage(true)
		w.closeFiles()
	})
	return err
}

func (w *Writer) closeFiles() {
	w.paths.Close() // any of these may be nil
	w.objects.Close()
	w.dir.Close()
}

// Copy keeps what f holds now, as a reflink where the file system has them. It returns
// the content's hash and size. If the content was read but not kept, it returns those
// together with the error.
func (w *Writer) Copy(f File, item Item) (hash string, size int64, err error) {
	if err := w.budget.checkFileSize(item.Size); err != nil {
		return "", item.Size, err
	}
	if item.Size >= bufferSize {
		return w.copyLarge(f, item)
	}
	h := w.store.hashers.Get().(*hasher)
	defer w.store.hashers.Put(h)
	n, err := f.ReadAt(h.buffer, 0)
	if err == nil {
		return w.copyLarge(f, item) // it has grown
	} else if !errors.Is(err, io.EOF) {
		return "", item.Size, err
	}
	h.Reset()
	h.Write(h.buffer[:n])
	hash = h.text()
	return hash, int64(n), w.put(hash, h.buffer[:n], item)
}

// Put keeps data as a content of path, and returns its hash.
func (w *Writer) Put(data []byte, path string) (hash string, err error) {
	hash, _, _ = w.store.Hash(bytes.NewReader(data)) // reading memory cannot fail
	return hash, w.put(hash, data, Item{Path: path})
}

func (w *Writer) put(hash string, data []byte, item Item) error {
	item.Size = int64(len(data))
	return w.add(hash, item, func() error {
		if err := w.share(hash, item.Size); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		f, err := w.create(hash)
		if err != nil {
			return err
		}
		_, err = f.Write(data)
		if err = errors.Join(err, f.Close()); err != nil {
			w.unlink(hash)
			return err
		}
		w.offer(hash)
		return nil
	})
}

// copyLarge hashes a file first, because most large contents are in the store already.
func (w *Writer) copyLarge(f File, item Item) (hash string, size int64, err error) {
	if hash, item.Size, err = w.hashFile(f); err != nil {
		return "", item.Size, err
	}
	return hash, item.Size, w.add(hash, item, func() error {
		if err := w.share(hash, item.Size); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return w.replaceWithCopy(hash, f, item.Size)
	})
}

// errChanged says that a file was written between its hashing and its copying.
var errChanged = errors.New("it was being written while it was copied")

// replaceWithCopy stores a copy of the first size bytes of f, which must have that hash. So a
// log can be copied while it grows.
func (w *Writer) replaceWithCopy(hash string, f File, size int64) error {
	name := "." + rand.Text()
	to, err := w.create(name)
	if err != nil {
		return err
	}
	defer to.Close()
	defer w.unlink(name)
	var sum string
	if unix.IoctlFileClone(int(to.Fd()), int(f.Fd())) == nil && to.Truncate(size) == nil {
		sum, _, err = w.hashFile(to)
	} else {
		sum, _, err = w.store.Hash(io.TeeReader(io.NewSectionReader(f, 0, size), to))
	}
	if err != nil {
		return err
	}
	if sum != hash {
		return errChanged
	}
	if err := unix.Renameat(int(w.dir.Fd()), name, int(w.dir.Fd()), hash); err != nil {
		return err
	}
	w.offer(hash)
	return nil
}

// Link is like Copy, but keeps f itself by a hard link, where it can. The caller must know
// that f is about to lose its only name and that nothing has it open for writing. If f keeps
// its name after all, the caller must call Unshare. linked is false if no link was made.
func (w *Writer) Link(f File, item Item) (hash string, size int64, linked bool, err error) {
	if err := w.budget.checkFileSize(item.Size); err != nil {
		return "", item.Size, false, err
	}
	if hash, item.Size, err = w.store.Hash(io.NewSectionReader(f, 0, item.Size)); err != nil { // it cannot grow
		return "", item.Size, false, err
	}
	var linkErr error
	err = w.add(hash, item, func() error {
		linkErr = w.link(f, hash)
		linked = linkErr == nil
		return linkErr
	})
	if err != nil && linkErr != nil { // it is on another file system, for example
		hash, size, err = w.Copy(f, item)
		return hash, size, false, err
	}
	return hash, item.Size, linked, err
}

// link tries the descriptor first, which is faster, and needs Linux 6.10 or a capability.
func (w *Writer) link(f File, name string) error {
	err := unix.Linkat(int(f.Fd()), "", int(w.dir.Fd()), name, unix.AT_EMPTY_PATH)
	if errors.Is(err, unix.ENOENT) {
		err = unix.Linkat(unix.AT_FDCWD, "/proc/self/fd/"+strconv.Itoa(int(f.Fd())), int(w.dir.Fd()), name, unix.AT_SYMLINK_FOLLOW)
	}
	return err
}

// Unshare replaces a content that Link kept by a copy. If that fails, the content is dropped.
func (w *Writer) Unshare(hash string) error {
	var st unix.Stat_t
	f, err := openAt(w.dir, hash)
	if err == nil {
		defer f.Close()
		if err = unix.Fstat(int(f.Fd()), &st); err == nil {
			err = w.replaceWithCopy(hash, f, min(st.Size, w.budget.limits.MaxFileSize))
		}
	}
	if err != nil {
		w.unlink(hash)
	}
	return err
}

// add calls store for a content that is within the limits, and records its path. store
// returns fs.ErrExist if the run has the content already.
func (w *Writer) add(hash string, item Item, store func() error) error {
	err := w.budget.reserve(item)
	if err == nil {
		if err = store(); err != nil {
			w.budget.release(item)
		}
	} else if w.Has(hash) {
		err = nil
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return storeError(err)
	}
	_, err = w.paths.Write(appendPathRecord(nil, hash, item.Path))
	return storeError(err)
}

// storeError leaves the store's file names out of an error, which becomes a change's reason.
func storeError(err error) error {
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		return fmt.Errorf("it could not be stored: %w", errno)
	}
	return err
}

// share links to another run's copy of a content. It returns fs.ErrExist if this run has
// the content, and fs.ErrNotExist if no run has.
func (w *Writer) share(hash string, size int64) error {
	var st unix.Stat_t
	if unix.Fstatat(int(w.dir.Fd()), hash, &st, unix.AT_SYMLINK_NOFOLLOW) == nil {
		return fs.ErrExist
	}
	if !w.hasIntactObject(hash, size) || unix.Linkat(int(w.objects.Fd()), hash, int(w.dir.Fd()), hash, 0) != nil {
		return fs.ErrNotExist
	}
	return nil
}

// hasIntactObject reports whether other runs offer a content, and withdraws it if it is damaged.
// A copy is not synced, so a power failure can damage it.
func (w *Writer) hasIntactObject(hash string, size int64) bool {
	f, err := openAt(w.objects, hash)
	if err != nil {
		return false
	}
	defer f.Close()
	if sum, _, _ := w.store.Hash(io.NewSectionReader(f, 0, size+1)); sum == hash {
		return true
	}
	_ = unix.Unlinkat(int(w.objects.Fd()), hash, 0) // or else the next run checks it again
	return false
}

// openAt opens a file that a run may have replaced by a link or a FIFO.
func openAt(dir *os.File, name string) (*os.File, error) {
	fd, err := unix.Openat(int(dir.Fd()), name, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW|unix.O_NOATIME|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

// offer lets other runs share a copy. If that fails, they make their own.
func (w *Writer) offer(hash string) {
	_ = unix.Linkat(int(w.dir.Fd()), hash, int(w.objects.Fd()), hash, 0)
}

func (w *Writer) create(name string) (*os.File, error) {
	fd, err := unix.Openat(int(w.dir.Fd()), name, unix.O_RDWR|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), w.path(name)), nil
}

func (w *Writer) unlink(name string) { _ = unix.Unlinkat(int(w.dir.Fd()), name, 0) }

// bounded reads f from its start to one byte past the limit, as it may be growing.
func (w *Writer) bounded(f File) io.Reader {
	return io.NewSectionReader(f, 0, min(w.budget.limits.MaxFileSize, math.MaxInt64-1)+1)
}

func (w *Writer) hashFile(f File) (hash string, size int64, err error) {
	if hash, size, err = w.store.Hash(w.bounded(f)); err == nil {
		err = w.budget.checkFileSize(size)
	}
	return hash, size, err
}
