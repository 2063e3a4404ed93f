package changes

import (
	"archive/tar"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"tattle/internal/event"
)

// The limits of one stream.
const (
	maxEntries = 1 << 20
	maxDepth   = 128
	maxPath    = 4096
	maxNames   = 256 << 20 // all paths and targets together
)

// A Base is the host's folders as they were when a run began.
type Base struct {
	mounts []string
	stamps map[string]stamp
	size   int64 // of all the files, which a guest can move without holding them
}

// A stamp changes with its file. A folder's changes only with its type.
type stamp struct {
	mode           fs.FileMode
	size, modified int64
}

func stampOf(info fs.FileInfo) stamp {
	switch {
	case info == nil:
		return stamp{}
	case info.IsDir():
		return stamp{mode: fs.ModeDir}
	}
	return stamp{info.Mode(), info.Size(), info.ModTime().UnixNano()}
}

// Survey notes what the folders hold, without reading any file.
func Survey(mounts []string) *Base {
	// The longest comes first, as one may lie within another.
	b := &Base{slices.SortedFunc(slices.Values(mounts), func(a, b string) int { return len(b) - len(a) }), map[string]stamp{}, 0}
	for _, mount := range mounts {
		// What cannot be listed now counts as changed, should it matter later.
		_ = filepath.WalkDir(mount, func(name string, entry fs.DirEntry, err error) error {
			if err == nil {
				info, _ := entry.Info()
				b.stamps[name] = stampOf(info)
				b.size += b.stamps[name].size
			}
			return nil
		})
	}
	return b
}

// Receive reads a guest's stream, of at most limit bytes more than the folders
// held, and keeps the changes in a run's folder. If it fails it keeps none.
func (b *Base) Receive(from io.Reader, runDir string, limit int64) (_ *Set, err error) {
	s := &Set{Changes: []Change{}, dir: filepath.Join(runDir, keptDir)}
	if err := os.Mkdir(s.dir, 0o700); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			os.RemoveAll(s.dir)
		}
	}()
	claims, err := b.read(tar.NewReader(endless{from}), s, limit+b.size)
	if err != nil {
		return nil, err
	}
	for _, mount := range slices.Sorted(maps.Keys(claims)) {
		if err := b.compare(mount, claims[mount], s); err != nil {
			return nil, err
		}
	}
	list, err := json.Marshal(s.Changes)
	return s, cmp.Or(err, os.WriteFile(filepath.Join(s.dir, listFile), list, 0o600))
}

// endless makes an error of a stream's end. Package tar takes an end between two
// entries for the archive's, and reads no further than the real one.
type endless struct{ io.Reader }

func (e endless) Read(p []byte) (int, error) {
	n, err := e.Reader.Read(p)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// A claim is what the guest says of a path.
type claim struct {
	state State
	anew  bool // nothing that the host has below it is left
}

func (b *Base) read(archive *tar.Reader, s *Set, limit int64) (map[string]map[string]claim, error) {
	claims := map[string]map[string]claim{}
	for _, mount := range b.mounts {
		claims[mount] = map[string]claim{}
	}
	for entries, names := 0, 0; ; entries++ {
		h, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return claims, nil
		} else if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return nil, err
		}
		names += len(h.Name) + len(h.Linkname)
		if limit -= h.Size; limit < 0 || entries == maxEntries || names > maxNames {
			return nil, fmt.Errorf("they are larger than the guest's memory, or more than %d", maxEntries)
		}
		mount, name, ok := b.place(h.Name)
		if !ok || len(h.Linkname) > maxPath {
			return nil, fmt.Errorf("%.200q is outside the overlays, or more than %d bytes long or %d folders deep", h.Name, maxPath, maxDepth)
		}
		if parent := path.Dir(name); parent != "." && claims[mount][parent].state.Type != Folder {
			return nil, fmt.Errorf("%q lies in no folder", h.Name)
		}
		earlier, repeated := claims[mount][name]
		if repeated && earlier.state != (State{}) {
			return nil, fmt.Errorf("%q comes twice", h.Name)
		}
		c := claim{anew: true}
		switch h.Typeflag {
		case typeGone:
		case tar.TypeDir:
			c = claim{State{Type: Folder}, repeated}
		case tar.TypeSymlink:
			c.state = State{Type: Symlink, Target: event.Escape(h.Linkname)}
		case tar.TypeReg:
			if c.state, err = s.keep(archive, fs.FileMode(h.Mode&0o777)); err != nil {
				return nil, err
			}
		default:
			return nil, fmt.Errorf("%q is of an unknown type", h.Name)
		}
		claims[mount][name] = c
	}
}

// place splits an absolute path into its overlay and the rest.
func (b *Base) place(full string) (mount, name string, ok bool) {
	if full != path.Clean(full) || len(full) > maxPath || strings.Count(full, "/") > maxDepth {
		return "", "", false
	}
	for _, mount := range b.mounts {
		if name, ok := strings.CutPrefix(full, mount+"/"); ok {
			return mount, name, true
		}
	}
	return "", "", false
}

// compare adds to s those claims that differ from the host's folder.
func (b *Base) compare(mount string, claims map[string]claim, s *Set) error {
	root, err := os.OpenRoot(mount)
	if err != nil {
		return err
	}
	defer root.Close()
	swept := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(claims)) {
		if !claims[name].anew || swept[name] {
			continue
		}
		if info, _ := lstat(root, name); info == nil || !info.IsDir() {
			continue
		}
		err := filepath.WalkDir(path.Join(mount, name), func(full string, _ fs.DirEntry, err error) error {
			below := full[len(mount)+1:]
			swept[below] = true
			if _, claimed := claims[below]; !claimed {
				claims[below] = claim{}
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(claims)) {
		c := Change{Mount: event.Escape(mount), Path: event.Escape(name), New: claims[name].state}
		if c.Old, err = look(root, name, s.keep); err != nil {
			return err
		}
		info, _ := lstat(root, name) // as look found it
		if c.Stale = stampOf(info) != b.stamps[path.Join(mount, name)]; c.Old != c.New {
			s.Changes = append(s.Changes, c)
		}
	}
	return nil
}
