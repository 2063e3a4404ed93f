package keep

import (
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
)

// A heldCall is a call that has been allowed, and is not known to have returned.
type heldCall struct {
	Call
	steps []*step
	moves []move
	// redirects says that the call may change what other paths resolve to.
	redirects bool
	// mayBlock says that the call opens a FIFO or a device, or a path that was not examined.
	mayBlock bool
	// source is the file that a rename moves.
	source fileID
	// linkedHash names the content that the store holds as a hard link to linkedFile.
	linkedHash string
	linkedFile *step

	allowed, nextPoll time.Time
}

func (c *Call) exchanges() bool { return c.Op == event.Rename && c.Flags&unix.RENAME_EXCHANGE != 0 }

// hold begins a step for each path that c may change.
func (k *Keeper) hold(c *heldCall) {
	k.awaitPath(c.Path)
	k.awaitPath(c.Dest)
	k.unshareDeleted(c.Path)
	switch c.Op {
	case event.Write, event.Chmod:
		k.holdWriteOrChmod(c)
	case event.Delete:
		k.holdDelete(c)
	case event.Mkdir, event.Symlink:
		k.holdCreate(c)
	case event.Link:
		k.holdLink(c)
	case event.Rename:
		k.holdRename(c)
	case event.Mount:
		k.holdUnmount(c)
	}
	c.allowed = time.Now()
	k.calls[c.TID] = c
	if len(c.steps) > 0 {
		c.nextPoll = c.allowed.Add(minInterval)
		k.wakeBy(c.nextPoll)
	}
}

func (k *Keeper) holdWriteOrChmod(c *heldCall) {
	covered, waits := k.scope.covers(c.Path, c.PID), c.Op == event.Write && c.Flags&unix.O_NONBLOCK == 0
	if !covered && !k.linkedOut && !k.scope.paths.InTemp(c.Path) { // or else it may be a hard link to a covered file
		c.mayBlock = waits
		return
	}
	f := k.fs.open(c.Path)
	defer f.close()
	c.mayBlock = waits && f.FileType == event.SpecialFile
	const exclusive = unix.O_CREAT | unix.O_EXCL
	switch {
	case !f.Exists() && (c.Op == event.Chmod || c.Flags&unix.O_CREAT == 0) && f.err == nil:
		return
	case f.Exists() && c.Op == event.Write && c.Flags&exclusive == exclusive:
		return
	case f.Exists() && c.Op == event.Write && !f.isRegular():
		if f.FileType == event.SpecialFile {
			k.beginUnchanged(c, f)
		}
		return
	}
	begin := k.beginWrite
	if c.Op == event.Chmod {
		begin = k.beginChmod
	}
	// The other names come first, since their own calls may have to finish.
	others := k.otherNames(c, f)
	if covered {
		begin(c, f)
	}
	for _, name := range others {
		other := k.fs.open(name)
		begin(c, other)
		other.close()
	}
}

// beginUnchanged records a path on which c succeeds and changes nothing. Without that, readers
// would take the sensor's event for a change that was not held.
func (k *Keeper) beginUnchanged(c *heldCall, f *file) {
	if k.scope.covers(f.path, c.PID) {
		k.begin(c, f, reading{})
	}
}

// beginChmod adds to the step of a process that sets the mode of a file that it is writing.
func (k *Keeper) beginChmod(c *heldCall, f *file) {
	if s := k.steps[f.path]; s != nil && s.isWrittenBy(c.PID) && k.isBeingWritten(s, f) {
		k.overlap(c, s)
		return
	}
	k.begin(c, f, k.readingUnharmed(c, f))
}

// readingUnharmed returns the reading for a file whose content a call leaves as it is. Such
// a call makes overlayfs copy the file to a new inode, so that only a hash can show that.
//
// A small file that is renamed is kept too. Editors rename a file to make a backup, and then
// write a new one, whose diff needs the old content.
func (k *Keeper) readingUnharmed(c *heldCall, f *file) reading {
	r := k.readingAtRisk(f, keepCopy)
	if r.atRisk = false; f.mount.overlay || c.Op == event.Rename && f.Size < smallFile && !r.item.Generated {
		return r
	}
	return reading{}
}

func (k *Keeper) holdDelete(c *heldCall) {
	if !k.scope.covers(c.Path, c.PID) {
		return
	}
	f := k.fs.open(c.Path)
	defer f.close()
	if f.err == nil && (!f.Exists() || c.Flags&unix.AT_REMOVEDIR != 0 && !f.isDir()) {
		return
	}
	if c.redirects = f.FileType == event.SymbolicLink; c.redirects {
		k.awaitAll() // an open through the link would create a file in its place
	}
	k.beginRemoval(c, f)
}

// beginRemoval begins the step of a file that is about to lose its name.
func (k *Keeper) beginRemoval(c *heldCall, f *file) {
	t := keepCopy
	if mayLink(c, f) && k.fs.hasWriter(f) == no {
		k.fs.refresh(f)
		t = keepLink
	}
	r := k.readingAtRisk(f, t)
	r.deleting = c.Op == event.Delete
	k.begin(c, f, r)
	k.beginOtherNames(c, f)
}

// mayLink reports whether f, which c removes, may be kept by a hard link if it has no writer.
//
// A file that has a link left is not deleted to the kernel: inotify sends no IN_DELETE_SELF, and
// fstat shows the link. Watchers wait for that event when a small file is replaced, and users of
// an empty lock file test the count. So those are copied.
func mayLink(c *heldCall, f *file) bool {
	if f.Size == 0 || c.Op == event.Rename && f.Size < smallFile {
		return false
	}
	return f.isRegular() && f.Links == 0 && f.mode&unix.S_IRUSR != 0 && !f.mount.overlay
}

// beginOtherNames records the other names of a file that is about to lose one, so that undo
// can link to one of them.
func (k *Keeper) beginOtherNames(c *heldCall, f *file) {
	if f.Links < 2 || k.scope.paths.IsBulk(f.path) {
		return
	}
	for _, name := range k.otherNames(c, f) {
		if k.steps[name] == nil { // or else it is in the record already
			k.begin(c, k.fs.stat(name), reading{})
		}
	}
}

func (k *Keeper) holdCreate(c *heldCall) {
	if !k.scope.covers(c.Path, c.PID) {
		return
	}
	if c.redirects = c.Op == event.Symlink; c.redirects {
		k.awaitAll()
	}
	f := k.fs.open(c.Path)
	defer f.close()
	if !f.Exists() {
		k.begin(c, f, reading{})
	}
}

func (k *Keeper) holdLink(c *heldCall) {
	sourceCovered, destCovered := k.scope.covers(c.Path, c.PID), k.scope.covers(c.Dest, c.PID)
	if !sourceCovered && !destCovered {
		return
	}
	source := k.fs.open(c.Path)
	defer source.close()
	if c.redirects = source.redirects(); c.redirects {
		k.awaitAll()
	}
	dest := k.fs.open(c.Dest)
	defer dest.close()
	if dest.Exists() || source.isDir() {
		return
	}
	if !sourceCovered || !source.Exists() { // the content is new, and may still be open, as with O_TMPFILE
		if destCovered {
			k.beginWrite(c, dest)
		}
		return
	}
	k.linkedOut = k.linkedOut || !destCovered
	from := k.begin(c, source, k.readingUnharmed(c, source))
	if destCovered && from != nil {
		if to := k.begin(c, dest, reading{}); to != nil {
			c.moves = []move{{to: to, state: from.before, writers: from.interrupted}}
		}
	}
}

// holdUnmount ends the writes that have finished. Afterwards their files would be out of reach,
// and one that the settler had open would make the unmount fail with EBUSY.
func (k *Keeper) holdUnmount(c *heldCall) {
	c.mayBlock = true
	k.awaitAll()
	k.beingRead.Wait()
	for _, s := range k.steps {
		f := k.fs.open(s.path)
		if !k.isBeingWritten(s, f) {
			k.endWrite(s, f)
		}
		f.close()
	}
}

// complete ends the steps of a call that has returned. Those that are writes go on until
// the file is closed.
func (k *Keeper) complete(c *heldCall) {
	delete(k.calls, c.TID)
	if c.Op == event.Rename && len(c.steps) > 0 {
		k.resolveRename(c)
	}
	for _, s := range c.steps {
		s.call = nil
		if s.isWrite() {
			k.scheduleProbe(s, time.Now())
		} else {
			k.endInstant(c, s)
		}
	}
}
