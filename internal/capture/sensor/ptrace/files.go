//go:build linux

package ptrace

import (
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/secretfile"
	"tattle/internal/capture/sensor"
	"tattle/internal/event"
)

// A fileDecoder turns system calls on files into events.
type fileDecoder struct {
	tracee *tracee
	mem    *memory
	paths  *pathResolver
	events *emitter
	copier *secretfile.Copier
}

func fileSyscalls() []syscallSpec[fileDecoder] {
	type decoder = fileDecoder
	unlessOPath := func(flagsArg uint32) bpfCode { return sequence(ifAnyBit(flagsArg, unix.O_PATH, allow), trace) }
	truncate := func(d *decoder, a args) exitHandler { return d.truncate(d.paths.arg(a[0], follow)) }
	ftruncate := func(d *decoder, a args) exitHandler { return d.truncate(fdArg(a[0])) }
	unlink := func(d *decoder, a args) exitHandler { return d.change(event.Delete, d.paths.arg(a[0], noFollow)) }
	chown := func(d *decoder, a args) exitHandler { return d.chown(d.paths.arg(a[0], follow), a[1], a[2]) }
	lchown := func(d *decoder, a args) exitHandler { return d.chown(d.paths.arg(a[0], noFollow), a[1], a[2]) }
	fchown := func(d *decoder, a args) exitHandler { return d.chown(fdArg(a[0]), a[1], a[2]) }
	return slices.Concat(xattrSyscalls(event.XattrSet), xattrSyscalls(event.XattrRemove), []syscallSpec[decoder]{
		{"openat", unlessOPath(2), func(d *decoder, a args) exitHandler { return d.open(d.paths.argAt(a[0], a[1], follow), a[2]) }},
		{"open", unlessOPath(1), func(d *decoder, a args) exitHandler { return d.open(d.paths.arg(a[0], follow), a[1]) }},
		{"openat2", trace, (*decoder).openat2},
		{"open_by_handle_at", unlessOPath(2), func(d *decoder, a args) exitHandler { return d.open(pathArg{}, a[2]) }},
		{"creat", trace, func(d *decoder, a args) exitHandler {
			return d.open(d.paths.arg(a[0], follow), unix.O_WRONLY|unix.O_CREAT|unix.O_TRUNC)
		}},

		{"mknod", trace, func(d *decoder, a args) exitHandler { return d.mknod(d.paths.arg(a[0], noFollow)) }},
		{"mknodat", trace, func(d *decoder, a args) exitHandler { return d.mknod(d.paths.argAt(a[0], a[1], noFollow)) }},
		{"truncate", trace, truncate},
		{"truncate64", trace, truncate},
		{"ftruncate", trace, ftruncate},
		{"ftruncate64", trace, ftruncate},

		{"unlink", trace, unlink},
		{"rmdir", trace, unlink},
		{"unlinkat", trace, func(d *decoder, a args) exitHandler {
			return d.change(event.Delete, d.paths.argAt(a[0], a[1], noFollow))
		}},
		{"mkdir", trace, func(d *decoder, a args) exitHandler { return d.change(event.Mkdir, d.paths.arg(a[0], noFollow)) }},
		{"mkdirat", trace, func(d *decoder, a args) exitHandler {
			return d.change(event.Mkdir, d.paths.argAt(a[0], a[1], noFollow))
		}},

		{"rename", trace, func(d *decoder, a args) exitHandler {
			return d.newName(event.Rename, d.paths.arg(a[0], noFollow), d.paths.arg(a[1], noFollow))
		}},
		{"renameat", trace, func(d *decoder, a args) exitHandler { return d.renameat2(args{a[0], a[1], a[2], a[3]}) }},
		{"renameat2", trace, (*decoder).renameat2},
		{"link", trace, func(d *decoder, a args) exitHandler {
			return d.newName(event.Link, d.paths.arg(a[0], noFollow), d.paths.arg(a[1], noFollow))
		}},
		{"linkat", trace, func(d *decoder, a args) exitHandler {
			return d.newName(event.Link, d.paths.argAt(a[0], a[1], a[4]&unix.AT_SYMLINK_FOLLOW != 0), d.paths.argAt(a[2], a[3], noFollow))
		}},
		{"symlink", trace, func(d *decoder, a args) exitHandler { return d.symlink(a[0], d.paths.arg(a[1], noFollow)) }},
		{"symlinkat", trace, func(d *decoder, a args) exitHandler { return d.symlink(a[0], d.paths.argAt(a[1], a[2], noFollow)) }},

		{"chmod", trace, func(d *decoder, a args) exitHandler { return d.chmod(d.paths.arg(a[0], follow), a[1]) }},
		{"fchmod", trace, func(d *decoder, a args) exitHandler { return d.chmod(fdArg(a[0]), a[1]) }},
		{"fchmodat", trace, func(d *decoder, a args) exitHandler { return d.chmod(d.paths.argAt(a[0], a[1], follow), a[2]) }},
		{"fchmodat2", trace, func(d *decoder, a args) exitHandler { return d.chmod(d.paths.argAt(a[0], a[1], follows(a[3])), a[2]) }},
		{"chown", trace, func(d *decoder, a args) exitHandler { return chown(d, d.tracee.widenIDs(a, 1)) }},
		{"lchown", trace, func(d *decoder, a args) exitHandler { return lchown(d, d.tracee.widenIDs(a, 1)) }},
		{"fchown", trace, func(d *decoder, a args) exitHandler { return fchown(d, d.tracee.widenIDs(a, 1)) }},
		{"chown32", trace, chown},
		{"lchown32", trace, lchown},
		{"fchown32", trace, fchown},
		{"fchownat", trace, func(d *decoder, a args) exitHandler {
			return d.chown(d.paths.argAt(a[0], a[1], follows(a[4])), a[2], a[3])
		}},

		{"flock", trace, func(d *decoder, a args) exitHandler {
			return d.lock(a[0], sensor.FlockMode(uint32(a[1])), a[1]&unix.LOCK_NB == 0)
		}},
	})
}

// xattrSyscalls returns the calls that set an extended attribute, or those that remove one.
// Their names start with the event's mode.
func xattrSyscalls(mode string) []syscallSpec[fileDecoder] {
	type decoder = fileDecoder
	name := mode + "xattr"
	return []syscallSpec[decoder]{
		{name, trace, func(d *decoder, a args) exitHandler { return d.xattr(d.paths.arg(a[0], follow), mode, a[1]) }},
		{"l" + name, trace, func(d *decoder, a args) exitHandler { return d.xattr(d.paths.arg(a[0], noFollow), mode, a[1]) }},
		{"f" + name, trace, func(d *decoder, a args) exitHandler { return d.xattr(fdArg(a[0]), mode, a[1]) }},
		{name + "at", trace, func(d *decoder, a args) exitHandler {
			return d.xattr(d.paths.argAt(a[0], a[1], follows(a[2])), mode, a[3])
		}},
	}
}

// open reports an open. The path comes from the new descriptor if there is one, and
// is otherwise inferred from the argument.
func (d *fileDecoder) open(file pathArg, flags uint64) exitHandler {
	if flags&unix.O_PATH != 0 {
		return nil
	}
	const exclusive = unix.O_CREAT | unix.O_EXCL
	file.follow = flags&unix.O_NOFOLLOW == 0 && flags&exclusive != exclusive
	creates := flags&unix.O_TMPFILE == unix.O_TMPFILE || flags&exclusive == exclusive
	// Only an open that can change the file is resolved in advance. Most opens read,
	// and succeed, so their argument need never be resolved.
	var inferred *event.Raw
	if flags&(unix.O_CREAT|unix.O_TRUNC) != 0 && file.text != "" {
		inferred = d.paths.fileEvent(event.Write, file)
		creates = creates || flags&unix.O_CREAT != 0 && d.paths.isMissing(file)
	}
	return func(result int64) {
		if sensor.Interrupted(result) || d.tracee.dead && inferred == nil {
			return
		}
		e, isDir := d.describeOpened(int(result), file.text)
		switch {
		case e != nil:
		case inferred != nil:
			e = inferred
		case file.text != "":
			e = d.paths.fileEvent(event.Read, file)
		default:
			e = &event.Raw{}
		}
		e.Error, e.Created = sensor.Errno(result), creates && result >= 0
		for _, e := range sensor.AppendOpen(make([]*event.Raw, 0, 2), e, flags, isDir) {
			if e.Op == event.Read && result >= 0 {
				d.copier.Attach(e, func() string { return d.tracee.fdLink(int(result)) })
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
	target := d.paths.fdPath(fd)
	if target == "" {
		return nil, false
	}
	e = &event.Raw{Target: target}
	if typed != target {
		e.Typed = typed
	}
	// A statx of the type alone, with AT_STATX_DONT_SYNC, never waits for a file server.
	var st unix.Statx_t
	_ = unix.Statx(unix.AT_FDCWD, d.tracee.fdLink(fd), unix.AT_STATX_DONT_SYNC, unix.STATX_TYPE, &st)
	return e, st.Mode&unix.S_IFMT == unix.S_IFDIR
}

func (d *fileDecoder) openat2(a args) exitHandler {
	file := d.paths.argAt(a[0], a[1], follow)
	// A struct open_how has three 64-bit fields: flags, mode and resolve.
	if d.mem.uint32(a[2]+16)&unix.RESOLVE_IN_ROOT != 0 && path.IsAbs(file.text) {
		file.text = "." + file.text
	}
	return d.open(file, uint64(d.mem.uint32(a[2])))
}

// change reports a call whose event needs only an op and a path.
func (d *fileDecoder) change(op event.Op, file pathArg) exitHandler {
	return d.events.emitOnExit(d.paths.fileEvent(op, file))
}

func (d *fileDecoder) mknod(file pathArg) exitHandler {
	e := d.paths.fileEvent(event.Write, file)
	return func(result int64) {
		e.Created = result == 0
		d.events.emitResult(e, result)
	}
}

func (d *fileDecoder) truncate(file pathArg) exitHandler {
	e := d.paths.fileEvent(event.Write, file)
	return func(result int64) {
		e.Truncated = result == 0
		d.events.emitResult(e, result)
	}
}

// newName reports a rename or a hard link.
func (d *fileDecoder) newName(op event.Op, from, to pathArg) exitHandler {
	e := d.paths.fileEvent(op, from)
	dest, cut := d.paths.resolve(to)
	e.Dest, e.Cut, e.Inferred = dest, e.Cut || cut, true
	return d.events.emitOnExit(e)
}

// renameat2 reports a rename, or an exchange as two renames.
func (d *fileDecoder) renameat2(a args) exitHandler {
	from, to := d.paths.argAt(a[0], a[1], noFollow), d.paths.argAt(a[2], a[3], noFollow)
	forward := d.newName(event.Rename, from, to)
	if a[4]&unix.RENAME_EXCHANGE == 0 {
		return forward
	}
	backward := d.newName(event.Rename, to, from)
	return func(result int64) {
		forward(result)
		backward(result)
	}
}

func (d *fileDecoder) symlink(targetAddr uint64, link pathArg) exitHandler {
	typed := d.mem.cString(targetAddr, sensor.MaxPath)
	e := &event.Raw{Kind: event.File, Op: event.Symlink, Inferred: true}
	if e.Dest, e.Target, e.Cut = d.paths.resolveSymlink(link, typed); typed != e.Target {
		e.Typed = typed
	}
	return d.events.emitOnExit(e)
}

func (d *fileDecoder) chmod(file pathArg, mode uint64) exitHandler {
	e := d.paths.fileEvent(event.Chmod, file)
	e.Mode = event.FormatPerm(uint32(mode))
	return d.events.emitOnExit(e)
}

func (d *fileDecoder) chown(file pathArg, uid, gid uint64) exitHandler {
	e := d.paths.fileEvent(event.Chown, file)
	e.Mode = sensor.Owner(uint32(uid), uint32(gid))
	return d.events.emitOnExit(e)
}

func (d *fileDecoder) xattr(file pathArg, mode string, nameAddr uint64) exitHandler {
	e := d.paths.fileEvent(event.Xattr, file)
	e.Mode, e.Detail = mode, d.mem.cString(nameAddr, sensor.MaxPath)
	return d.events.emitOnExit(e)
}

// lock reports a lock, with the time for which the call blocked. It also reports a
// wait that a signal interrupted, because the program may never resume it.
func (d *fileDecoder) lock(fd uint64, mode string, blocks bool) exitHandler {
	e, began := d.paths.fileEvent(event.Lock, fdArg(fd)), event.Monotonic()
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
	return d.lock(a[0], sensor.FcntlMode(uint16(d.mem.uint32(a[2]))), blocks)
}
