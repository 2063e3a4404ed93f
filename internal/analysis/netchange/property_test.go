package netchange

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tattle/internal/event"
	"tattle/internal/sys/glob"
)

// A tree is a copy of a model's files, by absolute path.
type tree map[string]node

func (m *model) snapshot() tree {
	files := tree{}
	for name, n := range m.nodes {
		files[absolute(name)] = *n
	}
	return files
}

// describe returns what a user could see of each path: its type, mode, content and hard links.
func (files tree) describe() map[string]string {
	first, texts := map[string]string{}, map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		n := files[name]
		if first[n.inode] == "" || n.fileType != event.RegularFile {
			first[n.inode] = name
		}
		if n.fileType == event.SymbolicLink {
			n.perm = ""
		}
		texts[name] = fmt.Sprintf("%s %s %q %s", n.fileType, n.perm, n.content, first[n.inode])
	}
	return texts
}

// undo takes changes back as Change describes it, with only the files and the contents that
// each change says it needs.
func (files tree) undo(changes []Change, kept func(hash string) bool) (tree, error) {
	result := maps.Clone(files)
	var all []*Change
	for i := range changes {
		if c := &changes[i]; !c.Undoable {
			return nil, fmt.Errorf("%s is not undoable: %s", c.Path, c.Reason)
		} else if c.Kind != Deleted {
			delete(result, c.Path)
		}
		for c := &changes[i]; c != nil; c = c.Replaced {
			all = append(all, c)
		}
	}
	for _, c := range all {
		before := c.Before()
		if !before.Exists() {
			continue
		}
		n := node{inode: before.Inode, perm: before.Perm, fileType: before.FileType, content: before.PointsTo}
		if before.FileType == event.RegularFile && !slices.Contains(c.Needs(), before.Hash) {
			n.content = files[c.Path].content
		} else if before.FileType == event.RegularFile {
			if n.content = before.Hash[1:]; !kept(before.Hash) {
				return nil, fmt.Errorf("the content of %s is gone", c.Path)
			}
		}
		if _, taken := result[c.Origin()]; taken {
			return nil, fmt.Errorf("%s is in the way", c.Origin())
		}
		result[c.Origin()] = n
	}
	return result, nil
}

// randomStep does one random thing that the kernel would allow, and describes it.
func (m *model) randomStep(r *rand.Rand) string {
	names := []string{"a", "b", "c", "d", "e", "d/a", "d/b", "e/a", "d/d", "d/d/a"}
	a, b := names[r.IntN(len(names))], names[r.IntN(len(names))]
	content := []string{"", "x", "y", "old a", fmt.Sprint(r.Int())}[r.IntN(5)]
	is := func(name string, t event.FileType) bool { return m.nodes[name] != nil && m.nodes[name].fileType == t }
	isFree := func(name string) bool {
		return m.nodes[name] == nil && (path.Dir(name) == "." || is(path.Dir(name), event.Directory))
	}
	isLeaf := func(name string) bool { return m.nodes[name] != nil && !is(name, event.Directory) }
	op := []string{"write", "save", "remove", "rename", "rename", "exchange", "chmod", "link", "symlink", "mkdir", "fail", "copy"}[r.IntN(12)]
	switch {
	case op == "write" && (isFree(a) || is(a, event.RegularFile)):
		m.write(a, content)
	case op == "save" && (isFree(a) || isLeaf(a)):
		m.save(a, content)
	case op == "remove" && m.nodes[a] != nil:
		m.remove(a)
	case op == "rename" && m.nodes[a] != nil && m.nodes[a] != m.nodes[b] && !glob.Within(b, a) && (isFree(b) || isLeaf(a) && isLeaf(b)):
		m.rename(a, b)
	case op == "exchange" && a != b && isLeaf(a) && isLeaf(b):
		m.exchange(a, b)
	case op == "chmod" && m.nodes[a] != nil && !is(a, event.SymbolicLink):
		m.chmod(a, []string{"0644", "0755"}[r.IntN(2)])
	case op == "link" && is(a, event.RegularFile) && isFree(b):
		m.link(a, b)
	case op == "symlink" && isFree(a):
		m.make(a, event.SymbolicLink, b)
	case op == "mkdir" && isFree(a):
		m.make(a, event.Directory, "")
	case op == "fail":
		m.held([]string{a}, r.IntN(2) == 0, func() {})
	case op == "copy" && is(a, event.RegularFile) && isFree(b):
		m.write(b, m.nodes[a].content)
	default:
		return m.randomStep(r)
	}
	return fmt.Sprintf("%s %s %s %q", op, a, b, content)
}

// Undoing any call, turn or run gives the tree from before it, whatever others did between
// the calls, and a path that ends as it began is not listed.
func TestUndoingTheChangesGivesTheEarlierTree(t *testing.T) {
	const calls = 4
	for seed := range uint64(600) {
		r, hasOutsider := rand.New(rand.NewPCG(seed, 1)), seed%3 == 0
		m := newModel(New(), "a", "b", "d/", "d/a", "d/b")
		var log []string
		var starts, ends [calls + 1]tree
		for n := 1; n <= calls; n++ {
			if m.outside = true; hasOutsider || n == 1 {
				log = append(log, "outside: "+m.randomStep(r))
			}
			m.call(n)
			starts[n] = m.snapshot()
			for range r.IntN(7) {
				log = append(log, fmt.Sprintf("c%d: %s", n, m.randomStep(r)))
			}
			ends[n] = m.snapshot()
		}
		needed := m.tracker.Hashes()
		check := func(s Selection, start, end tree) {
			fail := func(problem any) {
				t.Fatalf("seed %d, %+v: %v\nchanges: %s\n%s", seed, s, problem, m.describe(s), strings.Join(log, "\n"))
			}
			changes := m.tracker.Changes(s)
			// A file that stands in for an equal one is no link to what undo restores.
			now := maps.Clone(end)
			for name, n := range now {
				if n.inode != start[name].inode {
					n.inode += " elsewhere"
					now[name] = n
				}
			}
			undone, err := now.undo(changes, func(hash string) bool { return m.kept[hash] && needed[hash] })
			if err != nil {
				fail(err)
			}
			if diff := cmp.Diff(start.describe(), undone.describe()); diff != "" {
				fail("mismatch (-want +got):\n" + diff)
			}
			for _, c := range changes {
				was, is := start[c.Path], end[c.Path]
				if was.mtime, is.mtime = 0, 0; was == is || len(c.Calls) == 0 {
					fail(c.Path + " is listed, but no call changed it")
				}
			}
		}
		for n := 1; n <= calls; n++ {
			check(Selection{Call: fmt.Sprint("c", n)}, starts[n], ends[n])
			check(Selection{Turn: n}, starts[n], ends[n])
			if !hasOutsider {
				check(Selection{SinceTurn: n}, starts[n], ends[calls])
			}
		}
		if !hasOutsider {
			check(Selection{}, starts[1], ends[calls])
		}
		whole := m.tracker.Changes(Selection{})
		for i := 1; i < len(whole); i++ {
			if whole[i-1].Path >= whole[i].Path {
				t.Fatalf("seed %d: got %s, want each path once and in order", seed, m.describe(Selection{}))
			}
		}
	}
}
