//go:build linux

package undo

import (
	"errors"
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

// A role says how a path in a .git directory is undone.
type role int

const (
	notInGit role = iota
	// gitSetting is a hook, the config or the like. It is undone like any file, so a planted
	// hook can be removed from a repository that has moved.
	gitSetting
	// gitObject comes back if it was deleted, and is not removed.
	gitObject
	// gitState is the rest: refs, HEAD, the index, logs. They go back together or not at all.
	gitState
)

// gitRole returns the outermost .git directory that a path is in, and its role there. That
// directory holds the repositories of the submodules and the state of the linked work trees.
func gitRole(name string) (dir string, _ role) {
	dir, ok := gitrepo.Dir(name)
	if !ok {
		if dir, ok = bareDir(name); !ok {
			return "", notInGit
		}
	}
	if objectsDir(dir, name) != "" {
		return dir, gitObject
	}
	top, _, _ := strings.Cut(strings.TrimPrefix(name, dir+"/"), "/")
	if top == "hooks" || top == "config" || top == "description" || name == dir+"/info/exclude" || name == dir+"/info/attributes" {
		return dir, gitSetting
	}
	return dir, gitState
}

// bareEntries are the names that git itself keeps in a bare repository.
var bareEntries = []string{"", "HEAD", "config", "description", "branches", "hooks", "info", "logs", "objects", "packed-refs", "refs", "reftable", "worktrees"}

// bareDir returns the bare repository that a path is in, such as one that the run pushed to.
// It goes by the conventional name, NAME.git.
func bareDir(name string) (dir string, ok bool) {
	above, below, found := strings.Cut(name+"/", ".git/")
	entry, _, _ := strings.Cut(below, "/")
	return above + ".git", found && slices.Contains(bareEntries, entry)
}

// objectsDir returns the object store that a path is in, or "".
func objectsDir(gitDir, name string) string {
	above, _, found := strings.Cut(name[len(gitDir):]+"/", "/objects/")
	if !found || strings.Contains(above+"/", "/refs/") {
		return ""
	}
	return gitDir + above + "/objects"
}

// isIndex reports whether a path is the index of a repository, a work tree or a submodule.
func isIndex(name string) bool {
	if !strings.HasSuffix(name, "/index") {
		return false
	}
	dir, role := gitRole(name)
	return role == gitState && !strings.Contains(name[len(dir):], "/refs/")
}

// isPosition reports whether a change to a path in gitDir means that the repository has
// moved. Remote-tracking refs do not count, since editors fetch them in the background.
func isPosition(gitDir, name string) bool {
	rel := name[len(gitDir):]
	if strings.Contains(rel, "/logs/") || strings.Contains(rel, "/refs/remotes/") {
		return false
	}
	return strings.HasSuffix(rel, "/HEAD") || strings.HasSuffix(rel, "/packed-refs") || strings.HasSuffix(rel, "/refs/stash") ||
		strings.HasSuffix(rel, "/reftable/tables.list") || strings.Contains(rel, "/refs/heads/") || strings.Contains(rel, "/refs/tags/")
}

// A repository is the part of a plan that goes back together with a .git directory's refs.
type repository struct {
	dir     string
	members []*item
	// whole says that the edits created or deleted the directory, so that all in it is a member.
	whole bool
	// moves says that the plan changes its refs, HEAD or index.
	moves bool
	left  error
}

// errWithRepository is the reason for leaving a member. The repository's own is reported.
var errWithRepository = errors.New("its git repository is left alone")

// sameIndex reports whether two versions of it's path are indexes with the same entries.
func (p *Plan) sameIndex(c *cursor, it *item, a, b *state) bool {
	if a.SameContent(b) {
		return true
	}
	textA, errA := p.readUpTo(c, it, version{state: *a}, maxIndex)
	textB, errB := p.readUpTo(c, it, version{state: *b}, maxIndex)
	return errA == nil && errB == nil && gitrepo.SameIndex(textA, textB)
}

const maxIndex = 256 << 20

// decideIndex decides an index. `git status` rewrites it with new stat data, which is no edit.
func (p *Plan) decideIndex(c *cursor, it *item) {
	var edits []edit
	for _, e := range it.edits {
		if e.unheld || e.unknown || !p.sameIndex(c, it, &e.before, &e.after) {
			edits = append(edits, e)
		}
	}
	if len(edits) == 0 {
		it.refreshed = true
		if it.setTarget(version{state: it.From}, nil); len(it.edits) == 1 && it.From.SameContent(it.after()) && p.log.kept.Has(it.before().Hash) {
			it.setTarget(p.revert(c, it, version{state: it.From}, &it.edits[0]))
		}
		return
	}
	now := &it.From
	for _, e := range slices.Backward(edits) {
		if e.unheld || !e.unknown && !p.sameIndex(c, it, now, &e.after) || e.unknown && now.Exists() {
			if it.setTarget(version{state: it.From}, nil); e.unheld || !p.sameIndex(c, it, &it.From, it.before()) {
				it.left = conflict("it was changed since")
			}
			return
		}
		now = &e.before
	}
	if p.sameIndex(c, it, now, it.before()) {
		now = it.before()
	}
	it.setTarget(version{state: *now}, nil)
}

// findRepositories groups the items in .git directories, and leaves the repositories that
// have moved.
func (p *Plan) findRepositories(c *cursor) {
	byDir := map[string]*repository{}
	for _, it := range p.items {
		dir, role := gitRole(it.Path)
		if role == notInGit || it.Path == dir && !isDir(it.before()) && !isDir(it.after()) { // a linked work tree has a file there
			continue
		}
		repo := byDir[dir]
		if repo == nil {
			repo = &repository{dir: dir, whole: p.byPath[dir].createsOrDeletesDir()}
			byDir[dir], p.repositories = repo, append(p.repositories, repo)
		}
		stay := version{state: it.From}
		switch base := path.Base(it.Path); {
		case role == gitObject && !isDir(it.before()) && !isFile(it.before()) && !p.byPath[path.Dir(objectsDir(dir, it.Path))].createsOrDeletesDir():
			it.setTarget(stay, nil)
			continue
		case role == gitObject && isConflict(it.left), base == "FETCH_HEAD" && it.left != nil && !repo.whole:
			it.setTarget(stay, nil) // git has written it again
			continue
		case role == gitSetting && !repo.whole, it.refreshed && !repo.whole:
			continue
		case role == gitState && it.merged && (!it.followed || !isIndex(it.Path)): // a moved index takes its refresh along
			it.setTarget(stay, conflict("it was changed since"))
		}
		it.repository, repo.members = repo, append(repo.members, it)
		repo.moves = repo.moves || role == gitState && (it.left != nil || !sameFile(&it.To, &it.From))
	}
	for _, repo := range p.repositories {
		repo.check(p, c)
	}
}

func (it *item) createsOrDeletesDir() bool {
	return it != nil && isDir(it.before()) != isDir(it.after())
}

// itemLeft leaves the whole repository because one of its members is left.
func (r *repository) itemLeft(p *Plan, it *item) {
	name := strings.TrimPrefix(it.Path, path.Dir(r.dir)+"/")
	_, role := gitRole(it.Path)
	_, isHarmless := errors.AsType[harmless](it.left)
	switch {
	case errors.Is(it.left, errWithRepository), !r.moves, isHarmless && !r.goes(p):
	case isConflict(it.left) || isHarmless:
		r.leave(p, "it has moved since ("+name+")")
	case role == gitObject && p.force: // what is left of a deleted repository may still be of use
	case role == gitObject:
		r.leave(p, name+": "+describe(it.left)+"; --force restores the rest")
	default:
		r.leave(p, name+": "+describe(it.left))
	}
}

// goes reports whether the plan is to remove the whole repository.
func (r *repository) goes(p *Plan) bool { return r.whole && !isDir(p.byPath[r.dir].before()) }

func (r *repository) leave(p *Plan, why string) {
	if r.left != nil {
		return
	}
	r.left = errors.New("the git repository is left alone: " + why)
	for _, it := range r.members {
		// A deleted object can only help the repository.
		if _, role := gitRole(it.Path); role != gitObject || r.whole || !it.To.Exists() {
			p.leave(it, errWithRepository)
			it.left = errWithRepository
		}
	}
	// If the edits cloned or moved the work tree too, taking its files away would gut it.
	if workTree := p.byPath[path.Dir(r.dir)]; r.goes(p) && workTree.createsOrDeletesDir() {
		for _, it := range p.items {
			if glob.Within(it.Path, workTree.Path) {
				p.leave(it, errWithRepository)
				it.left = errWithRepository
			}
		}
	}
}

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

// prunedObject returns an object that a restored ref or reflog would name, and that is gone.
func (r *repository) prunedObject(p *Plan, c *cursor) string {
	if slices.ContainsFunc(r.members, func(it *item) bool { return objectsDir(r.dir, it.Path) != "" && isFile(&it.To) && !it.From.Exists() }) {
		return "" // objects come back too, so the present ones say nothing
	}
	for _, it := range r.members {
		rel := it.Path[len(r.dir):]
		if it.left != nil || !isFile(&it.To) || it.To.SameContent(&it.From) || !isPosition(r.dir, it.Path) && !strings.Contains(rel, "/refs/") && !strings.Contains(rel, "/logs/") {
			continue
		}
		text, _ := p.read(c, it, version{state: it.To}) // a missing content is reported elsewhere
		present, _ := p.read(c, it, version{state: it.From})
		has := objectIDs(present)
		for id := range objectIDs(text) {
			if !has[id] && !gitrepo.HasObject(event.Unescape(r.owner(c, it.Path)), id) {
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
