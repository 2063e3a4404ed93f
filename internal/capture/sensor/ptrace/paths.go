//go:build linux

package ptrace

import (
	"cmp"
	"errors"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor"
	"tattle/internal/event"
)

// unknownDir replaces a directory whose path is too long for the kernel to report.
const unknownDir = "/…"

// A pathArg is a file as a system call names it.
type pathArg struct {
	dirfd  int // the directory that a relative text starts from; if text is "", the file itself
	text   string
	follow bool // a symbolic link in the last component is followed
}

// The values of pathArg.follow.
const follow, noFollow = true, false

// follows reports whether a call with these AT_ flags follows a final symbolic link.
func follows(flags uint64) bool { return flags&unix.AT_SYMLINK_NOFOLLOW == 0 }

// fdArg returns the pathArg of a call that takes only a descriptor.
func fdArg(fd uint64) pathArg { return pathArg{dirfd: cInt(fd)} }

// A pathResolver turns a thread's path arguments and descriptors into the paths
// that are recorded. It works in two steps. A local path is absolute in the
// thread's own mount namespace, as the paths in /proc are. The mountView then
// translates that to the run's mount namespace.
type pathResolver struct {
	tracee *tracee
	mem    *memory
	events *emitter
	mounts *mountView
}

// arg reads the path of a call that takes only a string.
func (r *pathResolver) arg(addr uint64, follow bool) pathArg {
	return pathArg{unix.AT_FDCWD, r.mem.cString(addr, sensor.MaxPath), follow}
}

// argAt reads the path of a call that takes a directory's descriptor and a string.
func (r *pathResolver) argAt(dirfd, addr uint64, follow bool) pathArg {
	return pathArg{cInt(dirfd), r.mem.cString(addr, sensor.MaxPath), follow}
}

// fdPath returns the recorded path of one of the thread's descriptors, or "".
func (r *pathResolver) fdPath(fd int) string {
	local, _ := r.localFDPath(fd)
	return r.toRunPath(local)
}

// localFDPath returns the local path of one of the thread's descriptors.
func (r *pathResolver) localFDPath(fd int) (string, error) {
	target, err := readProcLink(r.tracee.fdLink(fd))
	if errors.Is(err, unix.EACCES) {
		r.events.reportUnreadable()
	}
	return target, err
}

// fileEvent returns an event whose Target is file, resolved as the kernel is about
// to resolve it.
func (r *pathResolver) fileEvent(op event.Op, file pathArg) *event.Raw {
	e := &event.Raw{Kind: event.File, Op: op, Inferred: file.text != ""}
	e.Target, e.Cut = r.resolve(file)
	if file.text != e.Target {
		e.Typed = file.text
	}
	return e
}

// resolve returns the recorded path of file. cut reports that it is incomplete.
func (r *pathResolver) resolve(file pathArg) (resolved string, cut bool) {
	local, cut := r.resolveLocal(file)
	return r.toRunPath(local), cut
}

// resolveSymlink returns the recorded paths of a new symbolic link and of its
// target. A relative target starts from the link's directory.
func (r *pathResolver) resolveSymlink(link pathArg, text string) (linkPath, target string, cut bool) {
	local, cut := r.resolveLocal(link)
	return r.toRunPath(local), r.toRunPath(r.root().walk(path.Dir(local), text, noFollow)), cut
}

// resolveLocal returns the local path of file. It resolves symbolic links, "." and
// ".." in as much of the path as exists.
func (r *pathResolver) resolveLocal(file pathArg) (resolved string, cut bool) {
	base, cut := "", len(file.text) >= sensor.MaxPath
	if !path.IsAbs(file.text) {
		var err error
		if base, err = r.localFDPath(file.dirfd); errors.Is(err, unix.ENAMETOOLONG) {
			return path.Join(unknownDir, file.text), true
		}
		if !path.IsAbs(base) || file.text == "" {
			return cmp.Or(file.text, base), cut
		}
	}
	if joined := base + "/" + file.text; !r.mounts.isolated && !mayHaveSymlinks(joined, file.follow) {
		return path.Clean(joined), cut
	}
	return r.root().walk(base, file.text, file.follow), cut
}

// isMissing reports whether file does not exist yet.
func (r *pathResolver) isMissing(file pathArg) bool {
	local, cut := r.resolveLocal(file)
	if !isFileSystemPath(local) {
		return false
	}
	dirfd, name := unix.AT_FDCWD, r.root().tracerPath(local)
	if cut || len(name) >= sensor.MaxPath {
		// The path is too long for one lookup, so start from where the thread does.
		from := r.tracee.fdLink(file.dirfd)
		if path.IsAbs(file.text) {
			from = r.tracee.procDir + "root"
		}
		dirfd, _ = unix.Open(from, unix.O_PATH|unix.O_CLOEXEC, 0) // if this fails, so does Fstatat
		defer unix.Close(dirfd)
		name = path.Join(".", file.text)
	}
	var st unix.Stat_t
	return errors.Is(unix.Fstatat(dirfd, name, &st, 0), unix.ENOENT)
}

// toRunPath translates a local path to the run's mount namespace.
func (r *pathResolver) toRunPath(local string) string {
	if !r.mounts.isolated || !isFileSystemPath(local) {
		return local
	}
	return r.mounts.translate(r.root(), local)
}

func (r *pathResolver) root() threadRoot {
	root := threadRoot{procDir: r.tracee.procDir}
	if r.mounts.isolated {
		root.link = r.tracee.procDir + "root"
		dir, _ := readLink(root.link)
		root.chroot = strings.TrimSuffix(dir, "/")
	}
	return root
}

// mayHaveSymlinks asks the kernel, in one call, whether path may contain a symbolic link.
func mayHaveSymlinks(path string, follow bool) bool {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	if !follow {
		how.Flags |= unix.O_NOFOLLOW
	}
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &how)
	if err == nil {
		unix.Close(fd)
	}
	return err != nil && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ENOTDIR)
}
