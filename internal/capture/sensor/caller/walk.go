//go:build linux

package caller

import (
	"cmp"
	"errors"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor"
	"tattle/internal/sys/glob"
)

// A threadRoot lets this process look up paths as one thread would. It takes and
// returns local paths, which start at the root of the thread's mount namespace
// even if the thread is in a chroot.
type threadRoot struct {
	chroot  string // the local path of the thread's root directory; "" for "/"
	link    string // "/proc/TID/root", or "" if the thread shares this process's root
	procDir string // what /proc/self means to the thread
}

// ownPath returns a path by which this process can reach a local path.
func (r threadRoot) ownPath(local string) string {
	inside, ok := strings.CutPrefix(local, r.chroot+"/")
	if !ok {
		return local
	}
	for _, self := range []string{"proc/self", "proc/thread-self"} {
		if rel, ok := glob.Under(self, inside); ok {
			return r.procDir + rel
		}
	}
	return r.link + "/" + inside
}

// walk resolves text from the directory base, one component at a time.
func (r threadRoot) walk(base, text string, follow bool) string {
	at := strings.TrimSuffix(base, "/")
	if path.IsAbs(text) {
		at = r.chroot
	}
	for links := 0; text != ""; {
		var part string
		part, text, _ = strings.Cut(text, "/")
		switch {
		case part == "" || part == ".":
			continue
		case part == "..":
			if at != r.chroot {
				at = at[:max(strings.LastIndexByte(at, '/'), 0)]
			}
			continue
		case links == sensor.MaxSymlinks || !follow && strings.Trim(text, "/") == "":
			at += "/" + part
			continue
		}
		link, err := ReadLink(r.ownPath(at + "/" + part))
		if err != nil {
			if at += "/" + part; !errors.Is(err, unix.EINVAL) {
				links = sensor.MaxSymlinks // nothing below it can be looked up, so stop trying
			}
			continue
		}
		if strings.HasPrefix(at, r.chroot+"/proc/") {
			// The magic links in /proc lead straight to a file, whatever the root is.
			if link, _ = ReadProcLink(r.ownPath(at + "/" + part)); !path.IsAbs(link) {
				return link // a pipe or a socket
			}
			at = strings.TrimSuffix(link, "/")
			continue
		}
		if path.IsAbs(link) {
			at = r.chroot
		}
		links, text = links+1, link+"/"+text
	}
	return cmp.Or(at, "/")
}
