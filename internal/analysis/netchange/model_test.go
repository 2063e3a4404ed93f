package netchange

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"tattle/internal/event"
	"tattle/internal/sys/glob"
)

const workspace = "/home/u/work"

// A node is an inode of the model file system.
type node struct {
	inode, perm string
	fileType    event.FileType
	content     string // or a symbolic link's target
	mtime       int64
	inGit       bool
}

// A model is a file system that reports its changes to a Tracker, as the keeper would. Its
// paths are relative to the workspace, unless they are absolute. A content is its own hash.
type model struct {
	tracker *Tracker
	nodes   map[string]*node
	kept    map[string]bool
	clock   int64
	why     event.Attribution
	outside bool // the changes are someone else's, and so have no events
}

func newModel(tracker *Tracker, files ...string) *model {
	m := &model{tracker: tracker, nodes: map[string]*node{}, kept: map[string]bool{}, outside: true}
	tracker.Add(&event.Attributed{Event: &event.Event{Kind: event.Run, Op: event.Start, Home: "/home/u", Workspace: workspace, Undo: event.UndoOn}})
	for _, name := range files {
		if dir, ok := strings.CutSuffix(name, "/"); ok {
			m.make(dir, event.Directory, "")
		} else {
			m.write(name, "old "+name)
		}
	}
	m.call(1)
	return m
}

func absolute(name string) string {
	if path.IsAbs(name) {
		return name
	}
	return workspace + "/" + name
}

// call makes what follows the work of call n, in turn n.
func (m *model) call(n int) {
	m.outside, m.why = false, event.Attribution{Cause: event.ByCall, Call: fmt.Sprint("c", n), Turn: n}
}

func (m *model) namesOf(n *node) (names []string) {
	for name, other := range m.nodes {
		if other == n {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// report emits the state of a path. Its content is read and kept only if atRisk is set.
func (m *model) report(op event.Op, name string, atRisk bool, adjust ...func(*event.Event)) {
	if m.clock++; m.outside {
		return
	}
	e := &event.Attributed{Event: &event.Event{Seq: m.clock, Kind: event.Change, Op: op, Target: absolute(name)}}
	if op == event.Before {
		e.Attribution = m.why
	}
	if n := m.nodes[name]; n != nil {
		e.FileState = event.FileState{FileType: n.fileType, Inode: n.inode, Perm: n.perm, MTime: n.mtime}
		switch n.fileType {
		case event.SymbolicLink:
			e.PointsTo, e.Perm = n.content, ""
		case event.RegularFile:
			if e.Size = int64(len(n.content)); len(m.nodes) < 100 && len(m.namesOf(n)) > 1 {
				e.Links = len(m.namesOf(n))
			}
			if atRisk {
				e.Hash, e.Kept, e.InGit, m.kept["#"+n.content] = "#"+n.content, true, n.inGit, true
			}
		}
	}
	for _, f := range adjust {
		f(e.Event)
	}
	m.tracker.Add(e)
}

// held runs change between the before and after events of names.
func (m *model) held(names []string, atRisk bool, change func()) {
	for _, name := range names {
		m.report(event.Before, name, atRisk)
	}
	change()
	for _, name := range names {
		m.report(event.After, name, atRisk)
	}
}

func (m *model) make(name string, fileType event.FileType, content string) {
	m.held([]string{name}, true, func() {
		m.nodes[name] = &node{inode: fmt.Sprint("i", m.clock), perm: "0644", fileType: fileType, content: content, mtime: m.clock}
	})
}

func (m *model) write(name, content string) {
	if n := m.nodes[name]; n == nil {
		m.make(name, event.RegularFile, content)
	} else {
		m.held(m.namesOf(n), true, func() { n.content, n.mtime, n.inGit = content, m.clock, false })
	}
}

// save writes a temporary file, and renames it onto name.
func (m *model) save(name, content string) {
	m.write(name+".tmp", content)
	m.rename(name+".tmp", name)
}

func (m *model) chmod(name, perm string) {
	m.held(m.namesOf(m.nodes[name]), false, func() { m.nodes[name].perm = perm })
}

func (m *model) link(from, to string) {
	m.held([]string{from, to}, false, func() { m.nodes[to] = m.nodes[from] })
}

// below returns name and all below it, the deepest last.
func (m *model) below(name string) []string {
	if m.nodes[name].fileType != event.Directory {
		return []string{name}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.nodes)), func(other string) bool { return !glob.Within(other, name) })
}

func (m *model) remove(name string) {
	for _, name := range slices.Backward(m.below(name)) {
		m.held([]string{name}, true, func() { delete(m.nodes, name) })
	}
}

func (m *model) rename(from, to string) {
	sources := m.below(from)
	for _, name := range sources {
		m.report(event.Before, name, false)
		m.report(event.Before, to+name[len(from):], true)
	}
	for _, name := range sources {
		dest := to + name[len(from):]
		m.nodes[dest] = m.nodes[name]
		delete(m.nodes, name)
		m.report(event.After, name, false)
		m.report(event.After, dest, false, func(e *event.Event) { e.MovedFrom = absolute(name) })
	}
}

func (m *model) exchange(a, b string) {
	m.held([]string{a, b}, false, func() { m.nodes[a], m.nodes[b] = m.nodes[b], m.nodes[a] })
}

// describe writes changes as "kind from>path [calls]", separated by "; ".
func (m *model) describe(s Selection) string {
	var texts []string
	for _, c := range m.tracker.Changes(s) {
		text := string(c.Kind) + " "
		if c.From != "" {
			text += c.From + ">"
		}
		text += c.Path
		note := func(when bool, what string) {
			if when {
				text += " (" + what + ")"
			}
		}
		note(len(c.Edits) > 1, fmt.Sprint(len(c.Edits), " edits"))
		note(!slices.Equal(c.Calls, []string{"c1"}), strings.Join(c.Calls, " "))
		note(c.Replaced != nil, "replaced")
		note(c.Shared, "shared")
		note(c.Lost != NoLoss, "lost: "+string(c.Lost))
		note(!c.Undoable, c.Reason)
		texts = append(texts, strings.ReplaceAll(text, workspace+"/", ""))
	}
	return strings.Join(texts, "; ")
}
