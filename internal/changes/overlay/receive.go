package overlay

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
	"tattle/internal/sys/glob"
)

// The limits of one stream.
const (
	maxEntries   = 1 << 20
	maxDepth     = 128
	maxPath      = 4096
	maxNameBytes = 256 << 20 // all paths and targets together
)

// A Snapshot is a snapshot of the metadata of the host's directories, taken when a run begins.
type Snapshot struct {
	mounts   []string
	metadata map[string]fileMetadata
	size     int64 // of all files; a guest that renames them sends this much without using its memory
}

// fileMetadata is what shows that a file was modified. For a directory it is only the type.
type fileMetadata struct {
	mode           fs.FileMode
	size, modified int64
}

func metadataOf(info fs.FileInfo) fileMetadata {
	switch {
	case info == nil:
		return fileMetadata{}
	case info.IsDir():
		return fileMetadata{mode: fs.ModeDir}
	}
	return fileMetadata{info.Mode(), info.Size(), info.ModTime().UnixNano()}
}

// TakeSnapshot records the metadata of every file below mounts. It reads no file's content.
func TakeSnapshot(mounts []string) *Snapshot {
	// Sort the longest first, because one mount may be inside another.
	b := &Snapshot{slices.SortedFunc(slices.Values(mounts), func(a, b string) int { return len(b) - len(a) }), map[string]fileMetadata{}, 0}
	for _, mount := range mounts {
		// A path that cannot be listed now is missing from the snapshot, so a change to it is Stale.
		_ = filepath.WalkDir(mount, func(name string, file fs.DirEntry, err error) error {
			if err == nil {
				info, _ := file.Info()
				b.metadata[name] = metadataOf(info)
				b.size += b.metadata[name].size
			}
			return nil
		})
	}
	return b
}

// Receive reads a guest's stream and stores the changes in runDir. The stream's files may
// total at most limit bytes more than the snapshot's. If Receive fails, it stores nothing.
func (b *Snapshot) Receive(from io.Reader, runDir string, limit int64) (_ *Set, err error) {
	s := &Set{Changes: []Change{}, dir: filepath.Join(runDir, changesDir)}
	if err := os.Mkdir(s.dir, 0o700); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			os.RemoveAll(s.dir)
		}
	}()
	entries, err := b.readEntries(tar.NewReader(eofIsError{from}), s, limit+b.size)
	if err != nil {
		return nil, err
	}
	for _, mount := range slices.Sorted(maps.Keys(entries)) {
		if err := b.diff(mount, entries[mount], s); err != nil {
			return nil, err
		}
	}
	list, err := json.Marshal(s.Changes)
	return s, cmp.Or(err, os.WriteFile(filepath.Join(s.dir, listFile), list, 0o600))
}

// eofIsError turns io.EOF into io.ErrUnexpectedEOF, to detect a truncated stream. Package tar
// would accept an EOF between two entries as the archive's end. In a complete archive it stops
// at the end marker, and never sees EOF.
type eofIsError struct{ io.Reader }

func (e eofIsError) Read(p []byte) (int, error) {
	n, err := e.Reader.Read(p)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// An entry is the state that the guest reports for a path.
type entry struct {
	state  State
	opaque bool // whatever the host has below this path was deleted
}

// readEntries validates the stream and stores its file contents in s. It returns the entries
// by mount, and then by path within the mount.
func (b *Snapshot) readEntries(archive *tar.Reader, s *Set, limit int64) (map[string]map[string]entry, error) {
	entries := map[string]map[string]entry{}
	for _, mount := range b.mounts {
		entries[mount] = map[string]entry{}
	}
	for count, nameBytes := 0, 0; ; count++ {
		h, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return entries, nil
		} else if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return nil, err
		}
		nameBytes += len(h.Name) + len(h.Linkname)
		if limit -= h.Size; limit < 0 || count == maxEntries || nameBytes > maxNameBytes {
			return nil, fmt.Errorf("they are larger than the guest's memory, or more than %d", maxEntries)
		}
		mount, name, ok := b.splitMount(h.Name)
		if !ok || len(h.Linkname) > maxPath {
			return nil, fmt.Errorf("%.200q is outside the overlays, or more than %d bytes long or %d directories deep", h.Name, maxPath, maxDepth)
		}
		if parent := path.Dir(name); parent != "." && entries[mount][parent].state.Type != Directory {
			return nil, fmt.Errorf("%q lies in no directory", h.Name)
		}
		earlier, repeated := entries[mount][name]
		if repeated && earlier.state != (State{}) {
			return nil, fmt.Errorf("%q comes twice", h.Name)
		}
		e := entry{opaque: true}
		switch h.Typeflag {
		case typeWhiteout:
		case tar.TypeDir:
			e = entry{State{Type: Directory}, repeated}
		case tar.TypeSymlink:
			e.state = State{Type: Symlink, Target: event.Escape(h.Linkname)}
		case tar.TypeReg:
			if e.state, err = s.storeContent(archive, fs.FileMode(h.Mode&0o777)); err != nil {
				return nil, err
			}
		default:
			return nil, fmt.Errorf("%q is of an unknown type", h.Name)
		}
		entries[mount][name] = e
	}
}

// splitMount splits an absolute path into the mount that contains it and the path within it.
func (b *Snapshot) splitMount(full string) (mount, name string, ok bool) {
	if full != path.Clean(full) || len(full) > maxPath || strings.Count(full, "/") > maxDepth {
		return "", "", false
	}
	for _, mount := range b.mounts {
		if name, ok := glob.Under(mount, full); ok && name != "" {
			return mount, name, true
		}
	}
	return "", "", false
}

// diff adds a Change to s for each entry that differs from the host's directory, and for each
// host file that an opaque entry deletes.
func (b *Snapshot) diff(mount string, entries map[string]entry, s *Set) error {
	root, err := os.OpenRoot(mount)
	if err != nil {
		return err
	}
	defer root.Close()
	visited := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if !entries[name].opaque || visited[name] {
			continue
		}
		if info, _ := lstat(root, name); info == nil || !info.IsDir() {
			continue
		}
		err := filepath.WalkDir(path.Join(mount, name), func(full string, _ fs.DirEntry, err error) error {
			below := full[len(mount)+1:]
			visited[below] = true
			if _, sent := entries[below]; !sent {
				entries[below] = entry{}
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		c := Change{Mount: event.Escape(mount), Path: event.Escape(name), New: entries[name].state}
		if c.Old, err = stateOf(root, name, s.storeContent); err != nil {
			return err
		}
		info, _ := lstat(root, name) // stateOf has just reported any error
		if c.Stale = metadataOf(info) != b.metadata[path.Join(mount, name)]; c.Old != c.New {
			s.Changes = append(s.Changes, c)
		}
	}
	return nil
}
