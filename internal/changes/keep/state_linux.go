package keep

import (
	"strconv"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
)

// StatxMask is the mask with which to call statx for StateOf.
const StatxMask = unix.STATX_BASIC_STATS | unix.STATX_BTIME | unix.STATX_MNT_ID

// StateOf returns as much of a file's state as statx gives, without the owner.
func StateOf(st *unix.Statx_t) event.FileState {
	s := event.FileState{FileType: event.SpecialFile, Perm: event.FormatPerm(uint32(st.Mode)), Inode: inodeOf(st)}
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		s.FileType, s.Size, s.MTime = event.RegularFile, int64(st.Size), nanoseconds(st.Mtime)
		if st.Nlink > 1 {
			s.Links = int(st.Nlink)
		}
	case unix.S_IFDIR:
		s.FileType = event.Directory
	case unix.S_IFLNK:
		s.FileType, s.Perm = event.SymbolicLink, ""
	}
	return s
}

// inodeOf returns the inode number with the birth time. The device number stands in only
// where there is no birth time, because it can change at a reboot.
func inodeOf(st *unix.Statx_t) string {
	qualifier := unix.Mkdev(st.Dev_major, st.Dev_minor)
	if born := nanoseconds(st.Btime); st.Mask&unix.STATX_BTIME != 0 && born != 0 {
		qualifier = uint64(born)
	}
	var text [40]byte
	return string(strconv.AppendUint(append(strconv.AppendUint(text[:0], st.Ino, 10), ':'), qualifier, 36))
}

func nanoseconds(t unix.StatxTimestamp) int64 { return t.Sec*1e9 + int64(t.Nsec) }

// A snapshot is a path's state, with what the Keeper knows beyond it.
type snapshot struct {
	event.FileState
	reason string // why the content was not kept
	id     fileID
	names  int // the link count of anything but a directory
}

// A fileID tells two existing files apart. Unlike FileState.Inode, it stays the same when
// overlayfs copies a file up.
type fileID struct{ dev, ino uint64 }

// sameVersion reports whether two snapshots are of one file, which was not written in between.
func (s *snapshot) sameVersion(other *snapshot) bool {
	return s.id == other.id && s.Size == other.Size && s.MTime == other.MTime
}

func (s *snapshot) isRegular() bool { return s.FileType == event.RegularFile }
func (s *snapshot) isDir() bool     { return s.FileType == event.Directory }

// redirects reports whether moving the file changes what other paths resolve to.
func (s *snapshot) redirects() bool { return s.isDir() || s.FileType == event.SymbolicLink }

// withMetadataOf returns s with the mode and links that the same file has now. The content
// stays that of s, since a write in between was not the held call's.
func (s snapshot) withMetadataOf(now *snapshot) snapshot {
	s.Perm, s.Links, s.names, s.Inode = now.Perm, now.Links, now.names, now.Inode
	return s
}
