package netchange

import (
	"strings"

	"tattle/internal/event"
)

// A version is one content of one file. All states that have it share it, so a hash that
// is read late, when the file is deleted, also serves the rename that came before.
type version struct {
	inode string
	// lineage is the inode, or that of the file which this one was written to replace. It
	// lets a rename be followed through an editor that saves to a temporary file.
	lineage     string
	hash        string // of a regular file; a symbolic link has its target here
	size, mtime int64
	creator     *actor  // of the inode, or nil if it is older than the run
	reason      *string // why the content was not kept
	written     bool    // the run wrote this content
	kept, inGit bool
}

// A state is an event.FileState in less memory. The zero value means that nothing exists.
type state struct {
	*version
	*metadata
}

// metadata is the part of a state that has few distinct values. Each is stored once.
type metadata struct {
	fileType    event.FileType
	perm, owner string
	links       int
}

func (s state) exists() bool { return s.version != nil }

func (s state) is(t event.FileType) bool { return s.exists() && s.fileType == t }

func (s state) fileState() event.FileState {
	if !s.exists() {
		return event.FileState{}
	}
	f := event.FileState{FileType: s.fileType, Perm: s.perm, Owner: s.owner, Inode: s.inode, Links: s.links, Size: s.size, MTime: s.mtime}
	if s.fileType == event.SymbolicLink {
		f.PointsTo = s.hash
	} else {
		f.Hash, f.Kept, f.InGit = s.hash, s.kept, s.inGit
	}
	return f
}

// sameContent reports whether s and other hold the same thing, whatever their modes.
func (s state) sameContent(other state) bool {
	a, b := s.fileState(), other.fileState()
	return s.version == other.version || a.SameContent(&b)
}

// same reports whether going from s to other is no change. Replacing a file by a copy is a
// change only if it makes or breaks a hard link.
func (s state) same(other state) bool {
	if !s.exists() || !other.exists() {
		return s.exists() == other.exists()
	}
	return s.perm == other.perm && s.sameContent(other) && (s.inode == other.inode || s.links <= 1 && other.links <= 1)
}

// identical is like same, but also asks for the same inode.
func (s state) identical(other state) bool {
	return s.same(other) && (!s.exists() || s.inode == other.inode)
}

// stateOf returns the state that a change event reports. by is the actor of an after event's
// step, and nil for a before event.
func (t *Tracker) stateOf(e *event.Event, by *actor) state {
	if !e.Exists() {
		return state{}
	}
	return state{t.versionOf(e, by), t.metadataOf(metadata{e.FileType, e.Perm, e.Owner, e.Links})}
}

func (t *Tracker) metadataOf(m metadata) *metadata {
	if t.metadata[m] == nil {
		// An event's strings may share memory with its whole line.
		m.fileType, m.perm, m.owner = event.FileType(strings.Clone(string(m.fileType))), strings.Clone(m.perm), strings.Clone(m.owner)
		t.metadata[m] = new(m)
	}
	return t.metadata[m]
}

func (t *Tracker) versionOf(e *event.Event, by *actor) *version {
	hash := e.Hash
	if e.FileType == event.SymbolicLink {
		hash = e.PointsTo
	}
	last := t.versions.get(e.Inode)
	v := last
	if last == nil || !last.matches(e, hash) {
		v = &version{inode: strings.Clone(e.Inode), size: e.Size, mtime: e.MTime, creator: by, written: by != nil}
		if v.lineage = v.inode; last != nil {
			v.inode, v.lineage, v.creator = last.inode, last.lineage, last.creator
			// Calls that set only a file's times are not held, as when rsync does so between
			// writing a file and renaming it. A write would have moved the time forwards.
			if by == nil && hash == "" && e.Reason == "" && e.Size == last.size && e.MTime < last.mtime && last.hash != "" {
				*v = *last
				v.mtime = e.MTime
			} else if hash != "" && hash == last.hash {
				v.written, v.kept, v.inGit = last.written, last.kept, last.inGit
			}
		}
		t.versions.put(v)
	}
	if v.hash == "" {
		v.hash = strings.Clone(hash)
	}
	v.kept = v.kept || e.Kept
	v.inGit = v.inGit || e.InGit
	if e.Reason != "" {
		v.reason = t.reasonOf(e.Reason)
	}
	return v
}

// matches reports whether e, which is about v's inode, reports the content v.
func (v *version) matches(e *event.Event, hash string) bool {
	if e.FileType != event.RegularFile {
		return v.hash == hash
	}
	return v.size == e.Size && v.mtime == e.MTime && (v.hash == "" || hash == "" || v.hash == hash)
}

func (t *Tracker) reasonOf(text string) *string {
	const maxShared = 256 // a reason may name its file
	reason := t.reasons[text]
	if reason == nil {
		if reason = new(strings.Clone(text)); len(t.reasons) < maxShared {
			t.reasons[*reason] = reason
		}
	}
	return reason
}

// A versionTable holds the latest version of each inode. If limit is not 0, it forgets
// those that are not among the last limit to be added.
type versionTable struct {
	limit         int
	newer, former map[string]*version
}

func (t *versionTable) get(inode string) *version {
	if v := t.newer[inode]; v != nil {
		return v
	}
	return t.former[inode]
}

func (t *versionTable) put(v *version) {
	if t.newer == nil || t.limit > 0 && len(t.newer) >= t.limit {
		t.former, t.newer = t.newer, map[string]*version{}
	}
	if v.inode != "" {
		t.newer[v.inode] = v
	}
}
