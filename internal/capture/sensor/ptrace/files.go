//go:build linux

package ptrace

import (
	"errors"
	"path"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor"
	"tattle/internal/event"
)

func (t *thread) open(n name, flags uint64) finish {
	if flags&unix.O_PATH != 0 {
		return nil
	}
	const exclusive = unix.O_CREAT | unix.O_EXCL
	n.follow = flags&unix.O_NOFOLLOW == 0 && flags&exclusive != exclusive
	creates := flags&unix.O_TMPFILE == unix.O_TMPFILE || flags&exclusive == exclusive
	// Most opens only read, and succeed: the name need not be resolved at all.
	var guess *event.Raw
	if flags&(unix.O_CREAT|unix.O_TRUNC) != 0 && n.text != "" {
		guess = t.inferred(event.Write, n)
		creates = creates || flags&unix.O_CREAT != 0 && t.absent(n)
	}
	return func(result int64) {
		if sensor.Interrupted(result) || t.dead && guess == nil {
			return
		}
		e, dir := t.opened(int(result), n.text)
		switch {
		case e != nil:
		case guess != nil:
			e = guess
		case n.text != "":
			e = t.inferred(event.Read, n)
		default:
			e = &event.Raw{}
		}
		e.Error, e.Created = sensor.Errno(result), creates && result >= 0
		for _, e := range sensor.AppendOpen(make([]*event.Raw, 0, 2), e, flags, dir) {
			t.emit(e)
		}
	}
}

// absent reports whether a name leads to no file yet.
func (t *thread) absent(n name) bool {
	resolved, cut := t.resolveInside(n)
	if !hasPlace(resolved) {
		return false
	}
	dir, file := unix.AT_FDCWD, t.view().locate(resolved)
	if cut || len(file) >= sensor.MaxPath {
		// Too long to look up in one piece.
		from := t.descriptor(n.dir)
		if path.IsAbs(n.text) {
			from = t.dir + "root"
		}
		dir, _ = unix.Open(from, unix.O_PATH|unix.O_CLOEXEC, 0) // a failure shows below
		defer unix.Close(dir)
		file = path.Join(".", n.text)
	}
	var st unix.Stat_t
	return errors.Is(unix.Fstatat(dir, file, &st, 0), unix.ENOENT)
}

// opened describes a new descriptor in the kernel's words, or returns nil.
func (t *thread) opened(fd int, typed string) (e *event.Raw, dir bool) {
	if fd < 0 {
		return nil, false
	}
	target := t.fileOf(fd)
	if target == "" {
		return nil, false
	}
	e = &event.Raw{Target: target}
	if typed != target {
		e.Typed = typed
	}
	// Asking for the type alone, unsynchronised, never waits for a file server.
	var st unix.Statx_t
	_ = unix.Statx(unix.AT_FDCWD, t.descriptor(fd), unix.AT_STATX_DONT_SYNC, unix.STATX_TYPE, &st)
	return e, st.Mode&unix.S_IFMT == unix.S_IFDIR
}

func openat2(t *thread, a args) finish {
	n := t.at(a[0], a[1], true)
	// A struct open_how has three 64-bit fields: flags, mode and resolve.
	if t.number(a[2]+16)&unix.RESOLVE_IN_ROOT != 0 && path.IsAbs(n.text) {
		n.text = "." + n.text
	}
	return t.open(n, uint64(t.number(a[2])))
}

// change reports a call on one name.
func (t *thread) change(op event.Op, n name, mode string) finish {
	e := t.inferred(op, n)
	e.Mode = mode
	return t.onResult(e)
}

// write reports a call that makes or truncates a file without opening it.
func (t *thread) write(n name, creates bool) finish {
	e := t.inferred(event.Write, n)
	emit := t.onResult(e)
	return func(result int64) {
		e.Created, e.Truncated = result == 0 && creates, result == 0 && !creates
		emit(result)
	}
}

// move reports a call that gives a file a new name.
func (t *thread) move(op event.Op, from, to name) finish {
	e := t.inferred(op, from)
	dest, cut := t.resolve(to)
	e.Dest, e.Cut, e.Inferred = dest, e.Cut || cut, true
	return t.onResult(e)
}

func renameat2(t *thread, a args) finish {
	from, to := t.at(a[0], a[1], false), t.at(a[2], a[3], false)
	there := t.move(event.Rename, from, to)
	if a[4]&unix.RENAME_EXCHANGE == 0 {
		return there
	}
	back := t.move(event.Rename, to, from)
	return func(result int64) {
		there(result)
		back(result)
	}
}

// symlink reports a new link. Its text starts from the folder that the link is in.
func (t *thread) symlink(text uint64, link name) finish {
	typed := t.text(text, sensor.MaxPath)
	e := &event.Raw{Kind: event.File, Op: event.Symlink, Inferred: true}
	inner, cut := t.resolveInside(link)
	e.Dest, e.Cut = t.outside(inner), cut
	if e.Target = t.outside(t.view().walk(path.Dir(inner), typed, false)); typed != e.Target {
		e.Typed = typed
	}
	return t.onResult(e)
}

func (t *thread) chmod(n name, mode uint64) finish {
	return t.change(event.Chmod, n, sensor.Permissions(uint32(mode)))
}

func (t *thread) chown(n name, uid, gid uint64) finish {
	return t.change(event.Chown, n, sensor.Owner(uint32(uid), uint32(gid)))
}

// lock reports a lock, with the time for which the call was blocked. A wait that
// a signal interrupts is reported too, since it may never be taken up again.
func (t *thread) lock(fd uint64, mode string, blocks bool) finish {
	e, began := t.inferred(event.Lock, held(fd)), event.Monotonic()
	return func(result int64) {
		if blocks && mode != event.LockRelease {
			e.Waited = int64(event.Monotonic().Sub(began))
		}
		e.Mode, e.Error = mode, sensor.Errno(result)
		t.emit(e)
	}
}

func flock(t *thread, a args) finish {
	return t.lock(a[0], sensor.FlockMode(uint32(a[1])), a[1]&unix.LOCK_NB == 0)
}

// The commands of a 32-bit fcntl64 that take 64-bit offsets.
const setLock64, setLockWait64 = 13, 14

func fcntl(t *thread, a args) finish {
	switch command := uint32(a[1]); command {
	case unix.F_DUPFD, unix.F_DUPFD_CLOEXEC:
		return dup(t, a)
	case unix.F_SETLK, unix.F_SETLKW, setLock64, setLockWait64, unix.F_OFD_SETLK, unix.F_OFD_SETLKW:
		blocks := command == unix.F_SETLKW || command == setLockWait64 || command == unix.F_OFD_SETLKW
		return t.lock(a[0], sensor.FcntlMode(uint16(t.number(a[2]))), blocks)
	}
	return nil
}
