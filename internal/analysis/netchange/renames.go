package netchange

import (
	"path"
	"slices"

	"tattle/internal/event"
)

// pairRenames finds the files that left one path and arrived at another. It goes by the
// states alone, so a chain of renames, a swap, and a link followed by an unlink need no
// cases of their own. Only the first pass matters to undo, since a rename keeps no content.
// The others turn a deletion and a creation into what a person would call a rename.
func pairRenames(stretches []*stretch) {
	if !slices.ContainsFunc(stretches, func(s *stretch) bool { return s.after().exists() }) {
		return // nothing arrived
	}
	existed := make(byInode, len(stretches))
	for _, s := range stretches {
		if !s.before().exists() {
			continue
		}
		if other := existed[s.before().inode]; other != nil && other.path != s.path {
			other.linked, s.linked = true, true
		}
		existed[s.before().inode] = s
	}
	pair(stretches, existed)
	pair(stretches, byLineage{})
	pair(stretches, byContent{withName: true})
	pair(stretches, byContent{})
}

// A pairing gives a key to the file that left during a stretch, and one to the file that
// arrived. An empty key stands for none.
type pairing interface {
	left(*stretch) string
	arrived(*stretch) string
}

func pair(stretches []*stretch, by pairing) {
	left := map[string][]*stretch{}
	for _, s := range stretches {
		if s.dest == nil && s.before().exists() && !s.unknown() {
			if key := by.left(s); key != "" {
				left[key] = append(left[key], s)
			}
		}
	}
	if len(left) == 0 {
		return
	}
	for _, s := range stretches {
		if s.source != nil || !s.after().exists() {
			continue
		}
		key := by.arrived(s)
		// A link or a copy may arrive before its source leaves. But a file's stretches must stay in order.
		if sources := left[key]; len(sources) > 0 && sources[0] != s && (s.next == nil || sources[0].first.seq < s.next.first.seq) &&
			sources[0].before().fileType == s.after().fileType {
			s.source, sources[0].dest, left[key] = sources[0], s, sources[1:]
		}
	}
}

// byInode pairs the two ends of a rename. It holds a stretch for each inode that one begins with.
type byInode map[string]*stretch

func (existed byInode) left(s *stretch) string {
	before, after := s.before(), s.after()
	switch {
	case !after.exists():
	case after.inode == before.inode:
		return ""
	case before.is(event.RegularFile) && after.is(event.RegularFile) && before.kept && before.links <= 1 && after.creator != nil && existed[after.inode] == nil:
		return "" // an editor made a backup by renaming the file, and wrote it again
	}
	return before.inode
}

func (byInode) arrived(s *stretch) string {
	if s.before().exists() && s.before().inode == s.after().inode {
		return ""
	}
	return s.after().inode
}

// byLineage pairs the ends of a rename whose file was also replaced by an edited copy.
type byLineage struct{}

func (byLineage) left(s *stretch) string {
	if s.after().exists() && s.source == nil {
		return ""
	}
	return s.before().lineage
}

func (byLineage) arrived(s *stretch) string {
	if s.before().exists() && s.before().lineage == s.after().lineage {
		return ""
	}
	return s.after().lineage
}

// byContent pairs a deleted file with a new one that has its content, as after a move to
// another file system. Empty files are all alike, so they need the same name too.
type byContent struct{ withName bool }

func (by byContent) left(s *stretch) string { return by.key(s.path, s.before(), s.after()) }

func (by byContent) arrived(s *stretch) string { return by.key(s.path, s.after(), s.before()) }

func (by byContent) key(name string, file, otherEnd state) string {
	switch {
	case otherEnd.exists() || file.hash == "" || file.links > 1:
		return ""
	case by.withName:
		return file.hash + "/" + path.Base(name)
	case file.is(event.RegularFile) && file.size > 0:
		return file.hash
	}
	return ""
}
