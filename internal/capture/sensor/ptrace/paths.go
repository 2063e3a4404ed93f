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

const (
	// deletedMark is what /proc appends to the path of a file that has no name left.
	deletedMark = " (deleted)"
	// unknownDir stands for a folder whose path is too long for the kernel to give.
	unknownDir = "/…"
	// maxLinks is the kernel's MAXSYMLINKS.
	maxLinks = 40
)

// A name is a file as a call gives it.
type name struct {
	dir    int // where a relative text starts; with no text, the file itself
	text   string
	follow bool // a symbolic link at its end is followed
}

// at reads the name in a call that takes a folder's descriptor and a string.
func (t *thread) at(dir, text uint64, follow bool) name {
	return name{integer(dir), t.text(text, sensor.MaxPath), follow}
}

// named reads the name in a call that takes only a string.
func (t *thread) named(text uint64, follow bool) name {
	return name{unix.AT_FDCWD, t.text(text, sensor.MaxPath), follow}
}

// held is the name of an open file.
func held(fd uint64) name { return name{dir: integer(fd)} }

// hasPlace reports whether what /proc calls a file is a place in the file system.
func hasPlace(p string) bool { return path.IsAbs(p) && !strings.HasPrefix(p, "/memfd:") }

// linkedFile returns the path that the kernel has for a link in /proc.
func linkedFile(link string) (string, error) {
	target, err := readLink(link)
	if before, marked := strings.CutSuffix(target, deletedMark); marked {
		var st unix.Stat_t
		if unix.Stat(link, &st) == nil && st.Nlink == 0 {
			return before, nil
		}
	}
	return target, err
}

// fileOf returns the path of one of the thread's files as it is recorded, or "".
func (t *thread) fileOf(fd int) string {
	inner, _ := t.pathOf(fd)
	return t.outside(inner)
}

// pathOf returns the path of one of the thread's files, in its own mount namespace.
func (t *thread) pathOf(fd int) (string, error) {
	target, err := linkedFile(t.descriptor(fd))
	if errors.Is(err, unix.EACCES) {
		t.unreadable()
	}
	return target, err
}

// inferred returns a file event for a name, resolved as the kernel is about to.
func (t *thread) inferred(op event.Op, n name) *event.Raw {
	e := &event.Raw{Kind: event.File, Op: op, Inferred: n.text != ""}
	e.Target, e.Cut = t.resolve(n)
	if n.text != e.Target {
		e.Typed = n.text
	}
	return e
}

// resolve returns the path that is recorded for a name.
func (t *thread) resolve(n name) (resolved string, cut bool) {
	inner, cut := t.resolveInside(n)
	return t.outside(inner), cut
}

// resolveInside makes a name absolute, and free of links and dots as far as it exists.
func (t *thread) resolveInside(n name) (resolved string, cut bool) {
	base, cut := "", len(n.text) >= sensor.MaxPath
	if !path.IsAbs(n.text) {
		var err error
		if base, err = t.pathOf(n.dir); errors.Is(err, unix.ENAMETOOLONG) {
			return path.Join(unknownDir, n.text), true
		}
		if !path.IsAbs(base) || n.text == "" {
			return cmp.Or(n.text, base), cut
		}
	}
	if joined := base + "/" + n.text; !t.process.confined && !hasLinks(joined, n.follow) {
		return path.Clean(joined), cut
	}
	return t.view().walk(base, n.text, n.follow), cut
}

// hasLinks asks the kernel in one call whether a path may lead through a symbolic link.
func hasLinks(path string, follow bool) bool {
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

// A view is the file system as a thread sees it. Its paths start at the top of
// the thread's mount namespace, as those in /proc do.
type view struct {
	root  string // of a chroot, or ""
	entry string // where the tracer finds that root
	self  string // what /proc/self means to the thread
}

func (t *thread) view() view {
	v := view{self: t.dir}
	if t.process.confined {
		v.entry = t.dir + "root"
		root, _ := readLink(v.entry)
		v.root = strings.TrimSuffix(root, "/")
	}
	return v
}

// locate returns the path by which the tracer reaches one of the view's.
func (v view) locate(p string) string {
	inside, ok := strings.CutPrefix(p, v.root+"/")
	if !ok {
		return p
	}
	for _, self := range []string{"proc/self", "proc/thread-self"} {
		if rest, ok := strings.CutPrefix(inside, self); ok && (rest == "" || rest[0] == '/') {
			return v.self + rest
		}
	}
	return v.entry + "/" + inside
}

// walk follows text from base, one component at a time.
func (v view) walk(base, text string, follow bool) string {
	at := strings.TrimSuffix(base, "/")
	if path.IsAbs(text) {
		at = v.root
	}
	for links := 0; text != ""; {
		var part string
		part, text, _ = strings.Cut(text, "/")
		switch {
		case part == "" || part == ".":
			continue
		case part == "..":
			if at != v.root {
				at = at[:max(strings.LastIndexByte(at, '/'), 0)]
			}
			continue
		case links == maxLinks || !follow && strings.Trim(text, "/") == "":
			at += "/" + part
			continue
		}
		link, err := readLink(v.locate(at + "/" + part))
		if err != nil {
			if at += "/" + part; !errors.Is(err, unix.EINVAL) {
				links = maxLinks // nothing below it can be looked at
			}
			continue
		}
		if strings.HasPrefix(at, v.root+"/proc/") {
			// These links lead straight to a file, whatever the root.
			if link, _ = linkedFile(v.locate(at + "/" + part)); !path.IsAbs(link) {
				return link // a pipe or a socket
			}
			at = strings.TrimSuffix(link, "/")
			continue
		}
		if path.IsAbs(link) {
			at = v.root
		}
		links, text = links+1, link+"/"+text
	}
	return cmp.Or(at, "/")
}
