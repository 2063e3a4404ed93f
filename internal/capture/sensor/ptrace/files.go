//go:build linux

package ptrace

import (
	"golang.org/x/sys/unix"

	"tattle/internal/capture/secretfile"
	"tattle/internal/capture/sensor"
	"tattle/internal/capture/sensor/caller"
	"tattle/internal/event"
	"tattle/internal/sys/seccomp"
)

// A fileDecoder turns system calls on files into events.
type fileDecoder struct {
	tracee *tracee
	mem    *memory
	events *emitter
	copier *secretfile.Copier
}

// pathSyscalls lists the calls that open a file or change a path. The holder gets those that
// may change one first.
func pathSyscalls() []syscallSpec[thread] {
	var specs []syscallSpec[thread]
	for _, s := range caller.FileSyscalls() {
		filter := trace
		if s.FlagsArg != 0 {
			filter = seccomp.Sequence(seccomp.IfAnyBit(s.FlagsArg, unix.O_PATH, seccomp.Allow), trace)
		}
		specs = append(specs, syscallSpec[thread]{s.Name, filter, func(t *thread, a args) exitHandler {
			c := s.Decode(&t.tracee.Thread, a)
			if t.holder.holds(c) {
				t.holder.enqueue(t, c)
				return nil
			}
			return t.report(c)
		}})
	}
	return specs
}

// report returns what reports one of those calls at its exit.
func (t *thread) report(c caller.FileCall) exitHandler {
	if c.Family == caller.Unmount {
		return t.system.changeMount(c.Path, "umount")
	}
	return t.files.report(c)
}

// fileSyscalls lists the other calls on files.
func fileSyscalls() []syscallSpec[fileDecoder] {
	type decoder = fileDecoder
	ftruncate := func(d *decoder, a args) exitHandler { return d.truncate(caller.FDArg(a[0])) }
	chown := func(d *decoder, a args) exitHandler { return d.chown(d.tracee.Arg(a[0], caller.Follow), a[1], a[2]) }
	lchown := func(d *decoder, a args) exitHandler { return d.chown(d.tracee.Arg(a[0], caller.NoFollow), a[1], a[2]) }
	fchown := func(d *decoder, a args) exitHandler { return d.chown(caller.FDArg(a[0]), a[1], a[2]) }
	removeXattr := func(d *decoder, file *caller.Path, nameAddr uint64) exitHandler {
		return d.xattr(file, event.XattrRemove, d.mem.CString(nameAddr, sensor.MaxPath))
	}
	return []syscallSpec[decoder]{
		{"ftruncate", trace, ftruncate},
		{"ftruncate64", trace, ftruncate},

		{"removexattr", trace, func(d *decoder, a args) exitHandler { return removeXattr(d, d.tracee.Arg(a[0], caller.Follow), a[1]) }},
		{"lremovexattr", trace, func(d *decoder, a args) exitHandler { return removeXattr(d, d.tracee.Arg(a[0], caller.NoFollow), a[1]) }},
		{"fremovexattr", trace, func(d *decoder, a args) exitHandler { return removeXattr(d, caller.FDArg(a[0]), a[1]) }},
		{"removexattrat", trace, func(d *decoder, a args) exitHandler {
			return removeXattr(d, d.tracee.ArgAt(a[0], a[1], caller.Follows(a[2])), a[3])
		}},

		{"chown", trace, func(d *decoder, a args) exitHandler { return chown(d, d.tracee.widenIDs(a, 1)) }},
		{"lchown", trace, func(d *decoder, a args) exitHandler { return lchown(d, d.tracee.widenIDs(a, 1)) }},
		{"fchown", trace, func(d *decoder, a args) exitHandler { return fchown(d, d.tracee.widenIDs(a, 1)) }},
		{"chown32", trace, chown},
		{"lchown32", trace, lchown},
		{"fchown32", trace, fchown},
		{"fchownat", trace, func(d *decoder, a args) exitHandler {
			return d.chown(d.tracee.ArgAt(a[0], a[1], caller.Follows(a[4])), a[2], a[3])
		}},

		{"flock", trace, func(d *decoder, a args) exitHandler {
			return d.lock(a[0], sensor.FlockMode(uint32(a[1])), a[1]&unix.LOCK_NB == 0)
		}},
	}
}

// report returns the exitHandler that emits a call's events.
func (d *fileDecoder) report(c caller.FileCall) exitHandler {
	switch c.Family {
	case caller.Open:
		return d.open(c.Path, c.Flags)
	case caller.Truncate:
		return d.truncate(c.Path)
	case caller.Mknod:
		return d.mknod(c.Path)
	case caller.Delete:
		return d.change(event.Delete, c.Path)
	case caller.Mkdir:
		return d.change(event.Mkdir, c.Path)
	case caller.Rename:
		return d.rename(c.Path, c.Dest, c.Flags)
	case caller.Link:
		return d.newName(event.Link, c.Path, c.Dest)
	case caller.Symlink:
		return d.symlink(c.Text, c.Path)
	case caller.Chmod:
		return d.chmod(c.Path, c.Mode)
	case caller.SetXattr:
		return d.xattr(c.Path, event.XattrSet, c.Text)
	}
	return nil
}

// fileEvent returns an event whose Target is file, resolved as the kernel is about
// to resolve it.
func (t *tracee) fileEvent(op event.Op, file *caller.Path) *event.Raw {
	e := &event.Raw{Kind: event.File, Op: op, Inferred: file.Text != ""}
	e.Target, e.Cut = t.Resolve(file)
	if file.Text != e.Target {
		e.Typed = file.Text
	}
	return e
}

// open reports an open. The path comes from the new descriptor if there is one, and
// is otherwise inferred from the argument.
func (d *fileDecoder) open(file *caller.Path, flags uint64) exitHandler {
	if flags&unix.O_PATH != 0 {
		return nil
	}
	const exclusive = unix.O_CREAT | unix.O_EXCL
	creates := flags&unix.O_TMPFILE == unix.O_TMPFILE || flags&exclusive == exclusive
	// Only an open that can change the file is resolved in advance. Most opens read,
	// and succeed, so their argument need never be resolved.
	var inferred *event.Raw
	if flags&(unix.O_CREAT|unix.O_TRUNC) != 0 && file.Text != "" {
		inferred = d.tracee.fileEvent(event.Write, file)
		creates = creates || flags&unix.O_CREAT != 0 && d.tracee.IsMissing(file)
	}
	return func(result int64) {
		if sensor.Interrupted(result) || d.tracee.dead && inferred == nil {
			return
		}
		e, isDir := d.describeOpened(int(result), file.Text)
		switch {
		case e != nil:
		case inferred != nil:
			e = inferred
		case file.Text != "":
			e = d.tracee.fileEvent(event.Read, file)
		default:
			e = &event.Raw{}
		}
		e.Error, e.Created = sensor.Errno(result), creates && result >= 0
		for _, e := range sensor.AppendOpen(make([]*event.Raw, 0, 2), e, flags, isDir) {
			if e.Op == event.Read && result >= 0 {
				d.copier.Attach(e, func() string { return d.tracee.FDLink(int(result)) })
			}
			d.events.emit(e)
		}
	}
}

// describeOpened returns an event with the kernel's path for a new descriptor, or nil.
func (d *fileDecoder) describeOpened(fd int, typed string) (e *event.Raw, isDir bool) {
	if fd < 0 {
		return nil, false
	}
	target := d.tracee.FDPath(fd)
	if target == "" {
		return nil, false
	}
	e = &event.Raw{Target: target}
	if typed != target {
		e.Typed = typed
	}
	// A statx of the type alone, with AT_STATX_DONT_SYNC, never waits for a file server.
	var st unix.Statx_t
	_ = unix.Statx(unix.AT_FDCWD, d.tracee.FDLink(fd), unix.AT_STATX_DONT_SYNC, unix.STATX_TYPE, &st)
	return e, st.Mode&unix.S_IFMT == unix.S_IFDIR
}

// change reports a call whose event needs only an op and a path.
func (d *fileDecoder) change(op event.Op, file *caller.Path) exitHandler {
	return d.events.emitOnExit(d.tracee.fileEvent(op, file))
}

func (d *fileDecoder) mknod(file *caller.Path) exitHandler {
	e := d.tracee.fileEvent(event.Write, file)
	return func(result int64) {
		e.Created = result == 0
		d.events.emitResult(e, result)
	}
}

func (d *fileDecoder) truncate(file *caller.Path) exitHandler {
	e := d.tracee.fileEvent(event.Write, file)
	return func(result int64) {
		e.Truncated = result == 0
		d.events.emitResult(e, result)
	}
}

// newName reports a rename or a hard link.
func (d *fileDecoder) newName(op event.Op, from, to *caller.Path) exitHandler {
	e := d.tracee.fileEvent(op, from)
	dest, cut := d.tracee.Resolve(to)
	e.Dest, e.Cut, e.Inferred = dest, e.Cut || cut, true
	return d.events.emitOnExit(e)
}

// rename reports a rename, or an exchange as two renames.
func (d *fileDecoder) rename(from, to *caller.Path, flags uint64) exitHandler {
	forward := d.newName(event.Rename, from, to)
	if flags&unix.RENAME_EXCHANGE == 0 {
		return forward
	}
	backward := d.newName(event.Rename, to, from)
	return func(result int64) {
		forward(result)
		backward(result)
	}
}

func (d *fileDecoder) symlink(typed string, link *caller.Path) exitHandler {
	e := &event.Raw{Kind: event.File, Op: event.Symlink, Inferred: true}
	e.Dest, e.Cut = d.tracee.Resolve(link)
	if e.Target = d.tracee.ResolveTarget(link, typed); typed != e.Target {
		e.Typed = typed
	}
	return d.events.emitOnExit(e)
}

func (d *fileDecoder) chmod(file *caller.Path, mode uint64) exitHandler {
	e := d.tracee.fileEvent(event.Chmod, file)
	e.Mode = event.FormatPerm(uint32(mode))
	return d.events.emitOnExit(e)
}

func (d *fileDecoder) chown(file *caller.Path, uid, gid uint64) exitHandler {
	e := d.tracee.fileEvent(event.Chown, file)
	e.Mode = sensor.Owner(uint32(uid), uint32(gid))
	return d.events.emitOnExit(e)
}

func (d *fileDecoder) xattr(file *caller.Path, mode, name string) exitHandler {
	e := d.tracee.fileEvent(event.Xattr, file)
	e.Mode, e.Detail = mode, name
	return d.events.emitOnExit(e)
}

// lock reports a lock, with the time for which the call blocked. It also reports a
// wait that a signal interrupted, because the program may never resume it.
func (d *fileDecoder) lock(fd uint64, mode string, blocks bool) exitHandler {
	e, began := d.tracee.fileEvent(event.Lock, caller.FDArg(fd)), event.Monotonic()
	return func(result int64) {
		if blocks && mode != event.LockRelease {
			e.Waited = int64(event.Monotonic().Sub(began))
		}
		e.Mode, e.Error = mode, sensor.Errno(result)
		d.events.emit(e)
	}
}

// fcntlLock reports an fcntl that sets a lock. l_type is the first field of its struct flock.
func (d *fileDecoder) fcntlLock(a args, blocks bool) exitHandler {
	return d.lock(a[0], sensor.FcntlMode(uint16(d.mem.Uint32(a[2]))), blocks)
}
