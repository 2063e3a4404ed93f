//go:build linux

package undo

import (
	"errors"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
)

// A repository is the part of a plan that goes back together with a .git directory's refs.
type repository struct {
	dir     string
	members []*item
	// whole says that the edits created or deleted the directory, so that all in it is a member.
	whole bool
	// moves says that the plan changes its refs, HEAD or index.
	moves bool
	// checkouts are the work trees that the edits made for it, by a clone, as a linked work tree
	// or as a submodule. If it is left, so are they: taking their files away would break them.
	checkouts []string
	left      error
}

// errWithRepository is the reason for leaving a member. The repository's own is reported.
var errWithRepository = errors.New("its git repository is left alone")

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
		// What a later fetch brought may rely on the list of shallow commits.
		mayStay := role == gitObject || isIncidental(dir, it.Path) && !repo.whole && p.byPath[dir+"/shallow"] == nil
		switch {
		case role == gitObject && !isDir(it.before()) && !isFile(it.before()) && !p.comesOrGoesWithObject(dir, it.Path):
			it.setTarget(stay, nil)
			continue
		case mayStay && (isConflict(it.left) || it.merged && role != gitObject):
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
	p.findCheckouts(c, byDir)
	for _, repo := range p.repositories {
		repo.check(p, c)
		if len(repo.checkouts) == 0 || p.force {
			continue
		}
		isEdited := func(it *item) bool {
			return it.repository == nil && isConflict(it.left) && isWithinAny(it.Path, repo.checkouts)
		}
		if i := slices.IndexFunc(p.items, isEdited); i >= 0 {
			repo.leave(p, p.items[i].Path+" was changed since, in a work tree that would go")
		}
	}
}

// findCheckouts fills in each repository's checkouts.
func (p *Plan) findCheckouts(c *cursor, byDir map[string]*repository) {
	for _, it := range p.items {
		if path.Base(it.Path) != ".git" || it.before().Exists() {
			continue
		}
		workTree := path.Dir(it.Path)
		repo := byDir[it.Path]
		if isFile(&it.From) { // it says where its repository is
			text, _ := c.read(it.Path, &it.From, unix.PathMax)
			target := event.Escape(strings.TrimSpace(strings.TrimPrefix(string(text), "gitdir:")))
			if !path.IsAbs(target) {
				target = path.Join(workTree, target)
			}
			dir, _ := gitRole(target)
			repo = byDir[dir]
		} else if !p.byPath[workTree].createsOrDeletesDir() { // `git init` among the user's files
			continue
		}
		if repo != nil {
			repo.checkouts = append(repo.checkouts, workTree)
		}
	}
}

// comesOrGoesWithObject reports whether the edits created or deleted the repository or submodule
// that has an object.
func (p *Plan) comesOrGoesWithObject(gitDir, object string) bool {
	return p.byPath[path.Dir(objectsDir(gitDir, object))].createsOrDeletesDir()
}

func (it *item) createsOrDeletesDir() bool {
	return it != nil && isDir(it.before()) != isDir(it.after())
}

// itemLeft leaves the whole repository because one of its members is left.
func (r *repository) itemLeft(p *Plan, it *item) {
	name := strings.TrimPrefix(it.Path, path.Dir(r.dir)+"/")
	_, role := gitRole(it.Path)
	switch {
	case errors.Is(it.left, errWithRepository), !r.moves, isHarmless(it.left) && !r.goes(p):
	case isConflict(it.left) || isHarmless(it.left):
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
	if r.whole && !r.goes(p) && p.byPath[r.dir].From.Exists() {
		why += "; move it away to get the deleted one back"
	}
	r.left = errors.New("the git repository is left alone: " + why)
	leave := func(it *item) {
		p.leave(it, errWithRepository)
		it.left = errWithRepository // in place of any reason of its own
	}
	for _, it := range r.members {
		// A deleted object can only help a repository that is there.
		if _, role := gitRole(it.Path); role != gitObject || !it.To.Exists() || p.comesOrGoesWithObject(r.dir, it.Path) {
			leave(it)
		}
	}
	dirs := map[string]bool{} // by inode
	for _, it := range p.items {
		if isWithinAny(it.Path, r.checkouts) {
			leave(it)
			dirs[it.after().Inode] = isDir(it.after())
		}
	}
	for _, it := range p.items {
		if dirs[it.before().Inode] && !it.From.Exists() { // the old name of a moved checkout
			leave(it)
		}
	}
}
