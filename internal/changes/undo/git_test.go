//go:build linux

package undo

import (
	"strings"
	"testing"
)

const (
	repo   = "git init -qb main; echo 1 >f; git add f; git commit -qm one; "
	commit = "echo 2 >f; git commit -qam two"
	// position prints all that a repository's unit holds, without refreshing the index.
	position = "git for-each-ref; git symbolic-ref HEAD; git ls-files -s; git reflog --all; git worktree list; git submodule foreach -q 'git rev-parse HEAD; git ls-files -s'"
	fsck     = "git fsck --no-dangling --full; git submodule foreach -q git fsck --no-dangling"
)

func TestARepositoryGoesBackAsAUnit(t *testing.T) {
	for name, c := range map[string]struct {
		setup, calls, later string
		undos               []request
	}{
		"a commit":                     {calls: commit},
		"a reset":                      {setup: commit + "; echo 3 >f; git add f", calls: "git reset -q --hard HEAD~"},
		"a branch, pruned":             {setup: "git checkout -qb b; " + commit + "; git checkout -q main", calls: "git branch -qD b; git reflog expire --expire=now --all; git gc -q --prune=now"},
		"a refreshed index":            {calls: commit, later: "touch -d @1000 f; git status"},
		"a fetch":                      {calls: commit, later: "echo >.git/FETCH_HEAD"},
		"one path of it":               {calls: commit, undos: []request{only(".git/index")}},
		"one call after another":       {calls: commit + " | touch -d @1000 f; git status | git tag v1; git checkout -qb b", undos: []request{call("3"), call("1")}},
		"a linked work tree":           {setup: "git worktree add -q tree", calls: "cd tree; " + commit},
		"a new work tree":              {calls: "git worktree add -q tree"},
		"a submodule":                  {setup: "git clone -q . ../sub; git submodule -q add ../sub; git commit -qm sub", calls: "(cd sub; " + commit + "); git commit -qam bump"},
		"deleted, and started again":   {calls: "rm -rf .git | git init -qb other; git add f; git commit -qm new"},
		"deleted objects, and no refs": {calls: "rm -rf .git/objects/??"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, repo+c.setup)
			first := w.sh(position)
			for script := range strings.SplitSeq(c.calls, " | ") {
				w.call(script)
			}
			w.sh(c.later)
			last, objects := w.sh("("+position+") 2>&1 || true"), w.sh("find .git/objects -type f")
			if c.undos == nil {
				c.undos = []request{{}}
			}
			for _, r := range c.undos {
				w.doAll(r)
				w.sh(fsck)
			}
			if got := w.sh(position); got != first {
				t.Errorf("after undo got\n%s\nwant\n%s", got, first)
			}
			w.sh("ls " + strings.ReplaceAll(objects, "\n", " "))
			for range c.undos {
				w.doAll(redo)
			}
			if got := w.sh("(" + position + ") 2>&1 || true"); got != last && objects != "" {
				t.Errorf("after redo got\n%s\nwant\n%s", got, last)
			}
		})
	}
}

func TestARepositoryThatHasMovedIsLeftAlone(t *testing.T) {
	for name, c := range map[string]struct {
		setup, calls, later string
		undo                request
		why                 string
	}{
		"a commit":                 {calls: commit, later: "git commit -q --allow-empty -m three", undo: request{Force: true}},
		"staged work":              {calls: commit, later: "echo >g; git add g"},
		"a commit of what was put": {calls: "echo 2 >f; git add f", later: "git commit -qm two"},
		"another branch":           {calls: "git tag v1", later: "git checkout -qb b"},
		"a later call":             {calls: "echo 2 >f; git add f | git commit -qm two", undo: call("1")},
		"a submodule's commit":     {setup: "git clone -q . ../sub; git submodule -q add ../sub", calls: "git commit -qm sub", later: "cd sub; " + commit},
		"git at work":              {calls: commit, later: "touch .git/index.lock", why: "git is running"},
		"a pruned commit": {
			setup: "git branch b $(git commit-tree -m other HEAD^{tree})", calls: "git branch -qD b", later: "git prune", why: "pruned",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, repo+c.setup)
			for script := range strings.SplitSeq(c.calls, " | ") {
				w.call("mkdir -p .git/hooks; echo >.git/hooks/planted; " + script)
			}
			w.sh(c.later)
			last := w.sh(position)
			left := w.do(c.undo)
			if len(left) != 1 || !strings.HasPrefix(left[0], ".git: the git repository is left alone") || !strings.Contains(left[0], c.why) {
				t.Errorf("got these paths left: %q, want the repository", left)
			}
			if got := w.sh(position); got != last {
				t.Errorf("got\n%s\nwant\n%s", got, last)
			}
			w.sh(fsck + `; test "$(cat f)" = 1; test ! -e .git/hooks/planted`)
		})
	}
}

func TestANewRepositoryGoesWholeOrStaysWhole(t *testing.T) {
	for later, stays := range map[string]bool{"touch -d @1000 f; git status": false, "echo >g; git add g; git commit -qm mine": true} {
		w := newWorld(t, "mkdir ../origin; cd ../origin; "+repo)
		want := w.tree()
		w.call("git clone -q --no-hardlinks ../origin clone")
		w.sh("cd clone; " + later)
		if stays {
			want = w.tree()
		}
		if left := w.do(request{}); (len(left) == 1) != stays {
			t.Errorf("after %q got these paths left: %q", later, left)
		}
		w.wantTree("after "+later, want)
	}
}

func TestABareRepositoryKeepsItsObjects(t *testing.T) {
	w := newWorld(t, repo+"git init -qb main --bare origin.git")
	w.call("git push -q origin.git main")
	w.sh(commit + "; git push -q origin.git main")
	wantLeft(t, w.do(request{}), "origin.git: the git repository is left alone")
	w.sh("git -C origin.git fsck --full")
}

func TestAMovedRepositoryMovesBack(t *testing.T) {
	w := newWorld(t, "mkdir a; cd a; "+repo)
	first := w.tree()
	w.call("mv a b")
	w.doAll(request{})
	w.wantTree("after undo", first)
	w.doAll(redo)
	w.sh("cd b; touch -d @1000 f; git status")
	w.doAll(request{})
	w.sh("test ! -e b; cd a; " + fsck + "; git diff --exit-code HEAD")
}
