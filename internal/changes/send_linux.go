package changes

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"golang.org/x/sys/unix"
)

// An Overlay is an overlayfs mount in the guest. Nothing may write to it during Send.
type Overlay struct {
	Path          string
	Upper, Merged *os.Root
}

// Send writes the stream that Receive reads.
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
	f, err := layer.Open(dir)
	if err != nil {
		return err
	}
	names, err := f.Readdirnames(0)
	f.Close()
	for _, name := range names {
		if err := s.sendEntry(layer, path.Join(dir, name), whole); err != nil {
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
		return errors.Join(s.archive.WriteHeader(h), s.sendDir(name, whole))
	case fs.ModeSymlink:
		h.Typeflag = tar.TypeSymlink
		if h.Linkname, err = layer.Readlink(name); err != nil {
			return err
		}
	case 0:
		h.Typeflag, h.Size = tar.TypeReg, info.Size()
		f, err := layer.Open(name)
		if err != nil {
			return err
		}
		defer f.Close()
		if err := s.archive.WriteHeader(h); err != nil {
			return err
		}
		_, err = io.Copy(s.archive, f)
		return err
	default: // a whiteout; or a socket or a pipe, which means nothing outside the guest
		h.Typeflag = typeWhiteout
	}
	return s.archive.WriteHeader(h)
}

// hidesLower reports whether a directory of the upper layer hides the lower directory of the
// same name, because it was recreated or renamed.
func (s sender) hidesLower(dir string) bool {
	f, err := s.Upper.Open(dir)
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
