package overlay

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// An Overlay is an overlayfs mount in the guest.
type Overlay struct {
	Path          string
	Upper, Merged *os.Root
}

// Send writes the stream that Receive reads. If the overlays change meanwhile, it sends each
// file as it finds it, or fails.
func Send(to io.Writer, overlays []Overlay) error {
	buffer := bufio.NewWriterSize(to, 64<<10)
	archive := tar.NewWriter(buffer)
	for _, o := range overlays {
		if err := (sender{o, archive}).sendDir(".", false); err != nil {
			return fmt.Errorf("collect the changes in %s: %w", o.Path, err)
		}
	}
	return errors.Join(archive.Close(), buffer.Flush())
}

type sender struct {
	Overlay
	archive *tar.Writer
}

// sendDir sends the entries of dir that changed or, if whole is set, all of them.
func (s sender) sendDir(dir string, whole bool) error {
	layer := s.Upper
	if whole {
		layer = s.Merged
	}
	f, err := open(layer, dir)
	if err != nil {
		return err
	}
	names, err := f.Readdirnames(0)
	f.Close()
	slices.Sort(names) // a name that is renamed over meanwhile can be listed twice
	for _, name := range slices.Compact(names) {
		if err := s.sendEntry(layer, path.Join(dir, name), whole); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return err
}

func (s sender) sendEntry(layer *os.Root, name string, whole bool) error {
	info, err := layer.Lstat(name)
	if err != nil {
		return err
	}
	h := &tar.Header{Name: path.Join(s.Path, name), Mode: int64(info.Mode().Perm()), Format: tar.FormatGNU}
	switch info.Mode().Type() {
	case fs.ModeDir:
		if !whole && s.hidesLower(name) {
			whole = true
			if err := s.archive.WriteHeader(&tar.Header{Name: h.Name, Typeflag: typeWhiteout, Format: h.Format}); err != nil {
				return err
			}
		}
		h.Typeflag = tar.TypeDir
		if err := s.archive.WriteHeader(h); err != nil {
			return err
		}
		return s.sendDir(name, whole)
	case fs.ModeSymlink:
		h.Typeflag = tar.TypeSymlink
		if h.Linkname, err = layer.Readlink(name); err != nil {
			return err
		}
	case 0:
		f, err := open(layer, name)
		if err != nil {
			return err
		}
		defer f.Close()
		if info, err = f.Stat(); err != nil {
			return err
		}
		h.Typeflag, h.Size = tar.TypeReg, info.Size()
		if err := s.archive.WriteHeader(h); err != nil {
			return err
		}
		_, err = io.CopyN(s.archive, f, h.Size)
		return err
	default: // a whiteout; or a socket or a pipe, which means nothing outside the guest
		h.Typeflag = typeWhiteout
	}
	return s.archive.WriteHeader(h)
}

// hidesLower reports whether a directory of the upper layer hides the lower directory of the
// same name, because it was recreated or renamed.
func (s sender) hidesLower(dir string) bool {
	f, err := open(s.Upper, dir)
	if err != nil {
		return true
	}
	defer f.Close()
	for _, xattr := range []string{"trusted.overlay.opaque", "trusted.overlay.redirect"} {
		if _, err := unix.Fgetxattr(int(f.Fd()), xattr, nil); err == nil {
			return true
		}
	}
	return false
}

// open does not block if a named pipe has taken the file's place.
func open(layer *os.Root, name string) (*os.File, error) {
	return layer.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
}

// Fingerprint hashes the metadata of the overlays' upper layers. It reads no file's content.
func Fingerprint(overlays []Overlay) uint64 {
	hash := fnv.New64a()
	var walk func(layer *os.Root, dir string)
	walk = func(layer *os.Root, dir string) {
		f, err := open(layer, dir)
		if err != nil {
			return // it was removed meanwhile
		}
		names, _ := f.Readdirnames(0)
		f.Close()
		for _, name := range names {
			name = path.Join(dir, name)
			if info, err := layer.Lstat(name); err == nil {
				fmt.Fprintln(hash, name, info.Mode(), info.Size(), info.ModTime().UnixNano())
				if info.IsDir() && strings.Count(name, "/") < maxDepth {
					walk(layer, name)
				}
			}
		}
	}
	for _, o := range overlays {
		walk(o.Upper, ".")
	}
	return hash.Sum64()
}
