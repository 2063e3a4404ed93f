//go:build linux

package undo

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
)

// An executor carries out a logged operation. Each step first checks that the path is as
// the log says, so it destroys nothing that was not kept.
type executor struct {
	*operation
	tree     *tree
	contents Source
	// resumed says that an earlier process began the operation, so any step may be done already.
	resumed bool
}

// errHalfWritten marks a failure after which a file is neither as it was nor as it should be.
var errHalfWritten = errors.New("it is only partly written")

// run executes the entries, and notes in each why it failed. It returns an error if the
// operation must stay pending.
func (x *executor) run() error {
	all := func(*entry) bool { return true }
	by := func(m method) func(*entry) bool { return func(e *entry) bool { return e.Method == m } }
	if x.resumed {
		x.inParallel(all, x.removeTemporary)
	}
	// Moved files step aside first, so that chains and swaps of renames need no order.
	x.inParallel(func(e *entry) bool { return e.ParkIn != "" }, x.park)
	x.inParallel(func(e *entry) bool { return e.clears() && !isDir(&e.From) }, x.clear)
	x.inOrder(slices.Backward(x.entries), func(e *entry) bool { return e.clears() && isDir(&e.From) }, x.clear)
	x.inOrder(slices.All(x.entries), func(e *entry) bool { return isDir(&e.To) && e.Method != unchanged }, x.makeDir)
	x.inParallel(func(e *entry) bool { return e.Method == create && !isDir(&e.To) }, x.create)
	x.inOrder(slices.All(x.entries), by(move), x.unpark)
	x.inOrder(slices.All(x.entries), by(link), x.link)
	// A write in place changes all names of a file, so it follows every check of another name.
	x.inParallel(func(e *entry) bool { return (e.Method == inPlace || e.Method == move) && !isDir(&e.To) }, x.rewrite)

	stop := x.stoppingError()
	if stop == nil {
		x.returnParked()
	}
	for name, err := range x.tree.setModes() {
		if i, found := x.find(name); found && isDir(&x.entries[i].To) {
			x.entries[i].err = cmp.Or(x.entries[i].err, err)
		}
	}
	return stop
}

// stoppingError returns a failure that another try may overcome, and that would otherwise
// leave a file or a repository half restored.
func (x *executor) stoppingError() error {
	for _, e := range x.entries {
		for _, stop := range []error{errHalfWritten, unix.ENOSPC, unix.EDQUOT, unix.EIO} {
			if errors.Is(e.err, stop) {
				return fmt.Errorf("%s: %s", e.Path, describe(e.err))
			}
		}
	}
	return nil
}

func (x *executor) inParallel(wanted func(*entry) bool, step func(*cursor, int) error) {
	x.tree.each(len(x.entries), func(c *cursor, i int) {
		if e := x.entries[i]; e.err == nil && wanted(e) {
			e.err = step(c, i)
		}
	})
}

func (x *executor) inOrder(entries func(func(int, *entry) bool), wanted func(*entry) bool, step func(*cursor, int) error) {
	c := x.tree.cursor()
	defer c.close()
	for i, e := range entries {
		if e.err == nil && wanted(e) {
			e.err = step(c, i)
		}
	}
}

// clears reports whether From has to be removed, because no rename can replace it.
func (e *entry) clears() bool {
	return e.From.Exists() && e.ParkIn == "" && e.Method != unchanged && (!e.To.Exists() || isDir(&e.From) != isDir(&e.To))
}

// temporary returns the name under which entry i's file is made, in the same directory.
func (x *executor) temporary(i int) string { return ".tattle-" + x.Token + "-" + strconv.Itoa(i) }

// parked returns the path at which the file that leaves entry i waits.
func (x *executor) parked(i int) string {
	return path.Join(x.entries[i].ParkIn, x.temporary(i)+".moved")
}

func (x *executor) removeTemporary(c *cursor, i int) error {
	_ = c.in(x.entries[i].Path, func(dir int, _ string) error { return unix.Unlinkat(dir, x.temporary(i), 0) }) // few have one
	return nil
}

// untouched reports whether a path is still as it was observed.
func untouched(now, was *state) bool {
	return now.FileType == was.FileType && now.Inode == was.Inode && now.PointsTo == was.PointsTo &&
		(!isFile(now) || now.Size == was.Size && now.MTime == was.MTime)
}

func (x *executor) park(c *cursor, i int) error {
	e := x.entries[i]
	now, err := c.stat(e.Path)
	switch {
	case err != nil:
		return err
	case now.Inode == e.From.Inode:
		return c.rename(e.Path, x.parked(i))
	case x.resumed:
		return nil // unpark tells whether it was moved
	}
	return errChanged
}

func (x *executor) clear(c *cursor, i int) error {
	e := x.entries[i]
	now, err := c.stat(e.Path)
	switch {
	case err != nil || !now.Exists() || x.resumed && now.FileType == e.To.FileType:
		return err
	case !untouched(&now, &e.From) && !x.isRefreshed(c, e.Path, &now, &e.From):
		return errChanged
	}
	flags := 0
	if isDir(&now) {
		flags = unix.AT_REMOVEDIR
	}
	c.change()
	return c.in(e.Path, func(dir int, name string) error { return unix.Unlinkat(dir, name, flags) })
}

// makeDir creates a directory if it is missing. Its mode is set once its entries are in place.
func (x *executor) makeDir(c *cursor, i int) error {
	e := x.entries[i]
	mode := uint32(0o700)
	if e.To.Perm == "" {
		mode = 0o777
	}
	if e.Method == create {
		c.change()
		if err := c.in(e.Path, func(dir int, name string) error { return unix.Mkdirat(dir, name, mode) }); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	now, err := c.stat(e.Path)
	if err != nil || !isDir(&now) {
		return cmp.Or(err, errChanged)
	}
	if dir, err := c.dir(e.Path); err == nil && e.Method == create {
		setOwner(dir, "", &e.To)
	}
	if e.To.Perm != "" {
		c.setModeLater(e.Path, now.Inode, e.To.Perm)
	}
	return nil
}

// replace makes a file under a temporary name, and renames it to entry i's path.
// isDone recognises the result of an earlier process.
func (x *executor) replace(c *cursor, i int, isDone func(now *state) bool, makeFile func(dir int, temp string) error) error {
	e, temp := x.entries[i], x.temporary(i)
	replaces := e.From.Exists() && e.ParkIn == "" && !e.clears()
	if x.resumed {
		if now, err := c.stat(e.Path); err == nil && now.Exists() && (!replaces || !untouched(&now, &e.From)) && isDone(&now) {
			return nil
		}
	}
	return c.in(e.Path, func(dir int, name string) error {
		c.change()
		err := makeFile(dir, temp)
		if err == nil && replaces {
			copyAttributes(dir, name, temp, e.From.Perm == e.To.Perm)
			if now, statErr := c.stateAt(dir, name); statErr != nil || !untouched(&now, &e.From) && !x.isRefreshed(c, e.Path, &now, &e.From) {
				err = errChanged
			}
		}
		if c.change(); err == nil && replaces {
			err = unix.Renameat(dir, temp, dir, name)
		} else if err == nil {
			err = renameToFreeName(dir, temp, dir, name)
		}
		if err != nil {
			_ = unix.Unlinkat(dir, temp, 0) // it may not have been made
		}
		return err
	})
}

func (x *executor) create(c *cursor, i int) error {
	e := x.entries[i]
	isDone := func(now *state) bool {
		if !isFile(now) || !isFile(&e.To) {
			return now.SameContent(&e.To)
		}
		f, err := c.open(e.Path, now, os.O_RDONLY)
		if err != nil {
			return false
		}
		defer f.Close()
		return now.Size == e.To.Size && x.contents.CopyTo(&prefixMatcher{file: f}, e.To.Hash) == nil || x.isRefreshed(c, e.Path, now, &e.To)
	}
	return x.replace(c, i, isDone, func(dir int, temp string) error {
		if e.To.FileType == event.SymbolicLink {
			err := unix.Symlinkat(event.Unescape(e.To.PointsTo), dir, temp)
			setOwner(dir, temp, &e.To)
			return err
		}
		fd, err := unix.Openat(dir, temp, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
		if err != nil {
			return err
		}
		err = x.contents.CopyTo(descriptor(fd), e.To.Hash)
		perm := permOf(&e.To)
		if !setOwner(fd, "", &e.To) {
			perm &^= unix.S_ISUID | unix.S_ISGID // they would now lend this user's rights
		}
		err = cmp.Or(err, unix.Fchmod(fd, perm))
		if err == nil && e.getsOldTime() {
			_ = unix.UtimesNanoAt(dir, temp, []unix.Timespec{{Nsec: unix.UTIME_OMIT}, unix.NsecToTimespec(e.To.MTime)}, unix.AT_SYMLINK_NOFOLLOW)
		}
		return cmp.Or(err, unix.Close(fd))
	})
}

// getsOldTime reports whether To is given its recorded modification time. A deleted file is, and
// so is git's state, or to the undo of an earlier run the repository would seem to have moved.
// An edited file keeps the present time, or a build would take its outputs for up to date.
func (e *entry) getsOldTime() bool {
	if e.To.MTime == 0 || !isFile(&e.From) {
		return e.To.MTime != 0
	}
	_, role := gitRole(e.Path)
	return role == gitState
}

// unpark completes a move.
func (x *executor) unpark(c *cursor, i int) error {
	e := x.entries[i]
	now, err := c.stat(e.Path)
	if err != nil || now.Inode == e.Moved.Inode {
		return err
	}
	source, found := x.find(e.Source)
	if !found {
		return errChanged
	}
	if parked, err := c.stat(x.parked(source)); err != nil || parked.Inode != e.Moved.Inode {
		return cmp.Or(err, fmt.Errorf("%s changed while tattle was working", e.Source))
	}
	if !now.Exists() {
		return c.rename(x.parked(source), e.Path)
	} else if e.ParkIn != "" || !untouched(&now, &e.From) {
		return errChanged
	}
	c.change()
	return c.between(x.parked(source), e.Path, unix.Renameat)
}

// returnParked puts back each file whose move has failed.
func (x *executor) returnParked() {
	c := x.tree.cursor()
	defer c.close()
	for _, e := range x.entries {
		i, found := x.find(e.Source)
		if e.Method != move || e.err == nil || !found {
			continue
		}
		source := x.entries[i]
		if parked, _ := c.stat(x.parked(i)); parked.Exists() && c.rename(x.parked(i), source.Path) != nil {
			e.err = fmt.Errorf("%s; the file that belongs here is at %s", describe(e.err), x.parked(i))
		} else if now, _ := c.stat(source.Path); now.Inode == source.From.Inode {
			source.err = cmp.Or(source.err, fmt.Errorf("it cannot go back to %s", e.Path))
		}
	}
}

func (x *executor) link(c *cursor, i int) error {
	e := x.entries[i]
	if source, found := x.find(e.Source); found && x.entries[source].err != nil {
		return fmt.Errorf("it is another name of %s, which was left", e.Source)
	}
	other := c.cursor()
	defer other.close()
	file, err := other.stat(e.Source)
	if err != nil || !isFile(&file) {
		return cmp.Or(err, fmt.Errorf("%s changed while tattle was working", e.Source))
	}
	if now, err := c.stat(e.Path); err != nil || now.Inode == file.Inode {
		return err
	}
	return x.replace(c, i, func(*state) bool { return false }, func(dir int, temp string) error {
		return other.in(e.Source, func(sourceDir int, name string) error { return unix.Linkat(sourceDir, name, dir, temp, 0) })
	})
}

// rewrite gives a file that keeps its inode its new content and mode.
func (x *executor) rewrite(c *cursor, i int) error {
	e := x.entries[i]
	was := cmp.Or(e.Moved, &e.From)
	if !was.SameContent(&e.To) {
		if err := x.writeInPlace(c, e, was); err != nil {
			return err
		}
	} else if was.Perm == e.To.Perm {
		return nil
	}
	return c.chmod(e.Path, was.Inode, permOf(&e.To))
}

func (x *executor) writeInPlace(c *cursor, e *entry, was *state) error {
	f, err := c.open(e.Path, was, os.O_RDWR)
	if err != nil {
		return err
	}
	defer f.Close()
	now, err := c.stateAt(int(f.Fd()), "")
	if err != nil {
		return err
	}
	// An interrupted write leaves the start of the new content, or the old content with the
	// time of the allocation below. Anything else is a later edit.
	starts := func(s *state) bool {
		return now.Size <= s.Size && x.contents.CopyTo(&prefixMatcher{file: io.NewSectionReader(f, 0, now.Size)}, s.Hash) == nil
	}
	interrupted := x.resumed && (starts(&e.To) || now.Size == was.Size && starts(was))
	if !untouched(&now, was) && !interrupted {
		return errChanged
	}
	// A full disk should stop the write before it begins. Not every file system can tell.
	if err := unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, e.To.Size); errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		return err
	}
	c.change()
	if err := f.Truncate(0); err != nil {
		return err
	}
	c.change()
	if err := x.contents.CopyTo(io.NewOffsetWriter(f, 0), e.To.Hash); err != nil {
		return fmt.Errorf("%w: %s", errHalfWritten, describe(err))
	}
	return nil
}

// describe returns an error's text without the path, which the caller names.
func describe(err error) string {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return err.Error()
}
