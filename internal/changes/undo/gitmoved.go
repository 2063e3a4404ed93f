//go:build linux

package undo

import (
	"maps"
	"math"
	"path"
	"slices"
	"strings"

	"tattle/internal/analysis/netchange"
	"tattle/internal/changes/gitrepo"
	"tattle/internal/event"
	"tattle/internal/sys/glob"
)

// check leaves the repository if restoring its members would not give a state that it had.
func (r *repository) check(p *Plan, c *cursor) {
	if !r.moves || r.left != nil {
		return
	}
	if why := r.whyMoved(p, c); why != "" {
		r.leave(p, why)
	} else if id := r.prunedObject(p, c); id != "" {
		r.leave(p, "git has pruned the object "+id[:12]+" since, which it would need")
	}
}

// whyMoved looks for a change to the repository that is later than the first edit, and that
// the plan does not take back.
func (r *repository) whyMoved(p *Plan, c *cursor) string {
	seq, since := int64(math.MaxInt64), event.Time(math.MaxInt64)
	for _, it := range r.members {
		if it.left != nil || !sameFile(&it.To, &it.From) {
			seq, since = min(seq, it.edits[0].first), min(since, it.edits[0].time)
		}
	}
	// What the record says that a path held at the first edit. Other calls' steps may have been
	// undone, which leaves a file with a later time.
	expected := map[string]*state{}
	for name, steps := range p.gitSteps() {
		if glob.Within(name, r.dir) {
			expected[name] = &steps[len(steps)-1].After
			if i := slices.IndexFunc(steps, func(s netchange.Step) bool { return s.Seq > seq }); i >= 0 {
				expected[name] = &steps[i].Before
			} else if !isPosition(r.dir, name) {
				delete(expected, name)
			}
		}
	}
	for name, hash := range p.positions {
		if glob.Within(name, r.dir) {
			expected[name] = &state{FileType: event.RegularFile, Hash: hash}
		}
	}
	names := slices.AppendSeq(r.stateFiles(c, r.dir), maps.Keys(expected))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if it := p.byPath[name]; it != nil && it.repository == r {
			continue
		}
		was, other := expected[name], &item{entry: entry{Path: name}}
		other.From, _ = c.stat(name) // what cannot be seen counts as missing
		now, moved := &other.From, false
		if isFile(now) && (isPosition(r.dir, name) || was != nil && isIndex(name)) {
			_ = hashFile(c, p.log.kept, name, now) // without a hash it is compared by its time
			if !p.op.Redo && !isIndex(name) {
				p.op.Positions[name] = now.Hash
			}
		}
		switch _, role := gitRole(name); {
		case strings.HasSuffix(name, ".lock") && isFile(now) && (isIndex(name[:len(name)-5]) || isPosition(r.dir, name[:len(name)-5])):
			return "git is running in it, or has left " + name[len(path.Dir(r.dir))+1:] + " behind"
		case was == nil:
			moved = isPosition(r.dir, name) && isFile(now) && event.Time(now.MTime) > since
		case role == gitObject:
			moved = isFile(was) && !now.Exists() && !strings.HasPrefix(path.Base(name), "tmp_")
		case isDir(was) || isDir(now):
		case isIndex(name):
			moved = !p.sameIndex(c, other, now, was)
		case isPosition(r.dir, name):
			moved = !now.SameContent(was)
		}
		if moved {
			return "it has moved since (" + name[len(path.Dir(r.dir))+1:] + ")"
		}
	}
	return ""
}

// gitSteps returns all of the run's steps in .git directories, by path.
func (p *Plan) gitSteps() map[string][]netchange.Step {
	if p.stepsInGit == nil && p.changes != nil {
		p.stepsInGit = map[string][]netchange.Step{}
		for name, steps := range p.changes.Steps(netchange.Selection{}) {
			if it := p.byPath[name]; it == nil || it.repository == nil {
				if _, role := gitRole(name); role > gitSetting {
					p.stepsInGit[name] = steps
				}
			}
		}
	}
	return p.stepsInGit
}

// stateFiles lists the files below dir that may be refs, a HEAD, an index or their locks.
func (r *repository) stateFiles(c *cursor, dir string) (files []string) {
	found, _ := c.stat(dir)
	if !isDir(&found) {
		return []string{dir}
	}
	if _, role := gitRole(dir); role != gitState || strings.HasSuffix(dir, "/refs/remotes") || path.Base(dir) == "logs" && !strings.Contains(dir[len(r.dir):], "/refs/") {
		return nil
	}
	names, _ := c.list(dir, &found) // git cannot use what cannot be listed either
	for _, name := range names {
		files = append(files, r.stateFiles(c, name)...)
	}
	return files
}

// prunedObject returns an object that a restored ref, reflog or index would name, and that is
// gone and does not come back.
func (r *repository) prunedObject(p *Plan, c *cursor) string {
	comesBack := func(it *item) bool { return it != nil && it.left == nil && isFile(&it.To) && !it.From.Exists() }
	isLoose := func(name string) bool { return len(path.Base(path.Dir(name))) == 2 }
	if r.whole || slices.ContainsFunc(r.members, func(it *item) bool { return comesBack(it) && objectsDir(r.dir, it.Path) != "" && !isLoose(it.Path) }) {
		return "" // a pack comes back, and may hold any object
	}
	for _, it := range r.members {
		rel, objectsIn := it.Path[len(r.dir):], objectIDs
		switch {
		case it.left != nil || !isFile(&it.To) || it.To.SameContent(&it.From):
			continue
		case isIndex(it.Path):
			objectsIn = gitrepo.IndexObjects
		case !isPosition(r.dir, it.Path) && !strings.Contains(rel, "/refs/") && !strings.Contains(rel, "/logs/"):
			continue
		}
		text, _ := p.readUpTo(c, it, version{state: it.To}, maxIndex) // a missing content is reported elsewhere
		present, _ := p.readUpTo(c, it, version{state: it.From}, maxIndex)
		has, owner := objectsIn(present), r.owner(c, it.Path)
		for id := range objectsIn(text) {
			if !has[id] && !comesBack(p.byPath[owner+"/objects/"+id[:2]+"/"+id[2:]]) && !gitrepo.HasObject(event.Unescape(owner), id) {
				return id
			}
		}
	}
	return ""
}

// objectIDs returns the ids that begin the lines of a ref, of packed-refs or of a reflog.
func objectIDs(text []byte) map[string]bool {
	ids := map[string]bool{}
	for line := range strings.Lines(string(text)) {
		words := strings.SplitN(strings.Trim(line, "^\n"), " ", 3)
		for _, id := range words[:min(len(words), 2)] {
			if (len(id) == 40 || len(id) == 64) && strings.Trim(id, "0123456789abcdef") == "" && strings.Trim(id, "0") != "" {
				ids[id] = true
			}
		}
	}
	return ids
}

// owner returns the directory of the repository or submodule that has a path's objects.
func (r *repository) owner(c *cursor, name string) string {
	for dir := path.Dir(name); dir != r.dir; dir = path.Dir(dir) {
		if s, _ := c.stat(dir + "/objects"); isDir(&s) && objectsDir(r.dir, dir+"/objects") != "" {
			return dir
		}
	}
	return r.dir
}
