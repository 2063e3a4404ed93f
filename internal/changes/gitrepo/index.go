package gitrepo

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"slices"

	gitbinary "github.com/go-git/go-git/v5/utils/binary"
)

const (
	maxIndexSize = 64 << 20
	sha1Size     = 20
	sha256Size   = 32

	// The layout of an index is in gitformat-index(5).
	indexHeaderSize = 12
	statDataSize    = 40
	flagExtended    = 0x4000
	nameLengthMask  = 0xfff
)

// An indexEntry is one path of the index, with what git last saw of it by stat.
type indexEntry struct {
	name  string
	id    objectID
	mode  uint32
	flags uint32 // the stage, assume-unchanged, skip-worktree and intent-to-add

	inode, size, seconds, nanoseconds uint32
}

// SameIndex reports whether two index files have the same entries, whatever their stat
// data and caches. `git status` rewrites those without staging anything.
func SameIndex(a, b []byte) bool {
	if bytes.Equal(a, b) {
		return true
	}
	for _, idSize := range []int{sha1Size, sha256Size} {
		first, firstRest, ok := parseIndex(a, idSize)
		if !ok {
			continue
		}
		second, secondRest, ok := parseIndex(b, idSize)
		return ok && bytes.Equal(splitIndexLink(firstRest), splitIndexLink(secondRest)) &&
			slices.EqualFunc(first, second, func(x, y indexEntry) bool {
				return x.name == y.name && x.id == y.id && x.mode == y.mode && x.flags == y.flags
			})
	}
	return false
}

// IndexObjects returns the hexadecimal ids of the objects that a repository must have for an
// index. That leaves out submodules, and paths that are not checked out or not yet added.
func IndexObjects(index []byte) map[string]bool {
	const submodule, skipWorktree, intentToAdd = 0o160000, 0x4000 << 16, 0x2000 << 16
	entries, _, ok := parseIndex(index, sha1Size)
	if !ok {
		entries, _, _ = parseIndex(index, sha256Size)
	}
	ids := map[string]bool{}
	for _, e := range entries {
		if e.mode != submodule && e.flags&(skipWorktree|intentToAdd) == 0 {
			ids[hex.EncodeToString([]byte(e.id))] = true
		}
	}
	return ids
}

// splitIndexLink returns the extension by which a split index names the file that has its
// other entries, or nil.
func splitIndexLink(extensions []byte) []byte {
	for len(extensions) >= 8 {
		end := 8 + int64(binary.BigEndian.Uint32(extensions[4:]))
		if end > int64(len(extensions)) {
			break
		}
		if string(extensions[:4]) == "link" {
			return extensions[:end]
		}
		extensions = extensions[end:]
	}
	return nil
}

// parseIndex returns the entries of an index of version 2 to 4, and the bytes after them.
// go-git's decoder reads only SHA-1 indexes, and does not bound the names of version 4.
func parseIndex(data []byte, idSize int) (entries []indexEntry, rest []byte, ok bool) {
	if len(data) < indexHeaderSize || string(data[:4]) != "DIRC" {
		return nil, nil, false
	}
	word := func(b []byte, i int) uint32 { return binary.BigEndian.Uint32(b[4*i:]) }
	version, count := word(data, 1), int64(word(data, 2))
	fixed := statDataSize + idSize + 2
	if version < 2 || version > 4 || count*int64(fixed) > int64(len(data)) {
		return nil, nil, false
	}
	entries = make([]indexEntry, 0, count)
	rest = data[indexHeaderSize:]
	previous, nameBudget := "", 4*len(data)+maxLine
	for range count {
		if len(rest) < fixed+2 {
			return nil, nil, false
		}
		flags := binary.BigEndian.Uint16(rest[fixed-2:])
		e := indexEntry{
			seconds: word(rest, 2), nanoseconds: word(rest, 3), inode: word(rest, 5), mode: word(rest, 6), size: word(rest, 9),
			id: objectID(rest[statDataSize : fixed-2]), flags: uint32(flags &^ nameLengthMask),
		}
		at := fixed
		if flags&flagExtended != 0 {
			e.flags |= uint32(binary.BigEndian.Uint16(rest[at:])) << 16
			at += 2
		}
		if version == 4 { // a name is the previous one, less some bytes, plus a suffix
			r := bytes.NewReader(rest[at:])
			strip, err := gitbinary.ReadVariableWidthInt(r)
			if err != nil || strip < 0 || strip > int64(len(previous)) {
				return nil, nil, false
			}
			e.name, at = previous[:len(previous)-int(strip)], len(rest)-r.Len()
		}
		suffix, _, found := bytes.Cut(rest[at:], []byte{0})
		e.name += string(suffix)
		if at += len(suffix) + 1; version < 4 {
			at = (at + 7) &^ 7
		}
		nameBudget -= len(e.name)
		if !found || at > len(rest) || nameBudget < 0 || int(flags&nameLengthMask) != min(len(e.name), nameLengthMask) {
			return nil, nil, false
		}
		entries, previous, rest = append(entries, e), e.name, rest[at:]
	}
	return entries, rest, true
}
