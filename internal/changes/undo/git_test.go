//go:build linux

package undo

import (
	"fmt"
	"slices"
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
		"an abandoned commit":          {calls: commit, later: "git commit -q --allow-empty -m '' || true"},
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
		"a commit":                   {calls: commit, later: "git commit -q --allow-empty -m three", undo: request{Force: true}},
		"staged work":                {calls: commit, later: "echo >g; git add g"},
		"a commit of what was put":   {calls: "echo 2 >f; git add f", later: "git commit -qm two"},
		"another branch":             {calls: "git tag v1", later: "git checkout -qb b"},
		"a later call":               {calls: "echo 2 >f; git add f | git commit -qm two", undo: call("1")},
		"a submodule's commit":       {setup: "git clone -q . ../sub; git submodule -q add ../sub", calls: "git commit -qm sub", later: "cd sub; " + commit},
		"git at work":                {calls: commit, later: "touch .git/index.lock", why: "git is running"},
		"a pruned file of the index": {setup: "echo 2 >f; git add f; echo 1 >f", calls: "git reset -q --hard", later: "git prune", why: "pruned"},
		"a pruned commit, and an object that comes back": {
			setup: "git branch b $(git commit-tree -m other HEAD^{tree}); echo x >x; git hash-object -w x; rm x",
			calls: "git prune; git branch -qD b", later: "git prune", why: "pruned",
		},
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

func TestALaterFetchOfWhatTheRunFetchedStays(t *testing.T) {
	const fetch = "git -C ../origin commit -q --allow-empty -m more; git fetch -q; "
	w := newWorld(t, repo+"git clone -q . ../origin; git remote add origin ../origin; git fetch -q")
	first := w.sh("git rev-parse HEAD")
	w.call(fetch + "git reset -q --hard origin/main")
	want := first + w.sh(fetch+"git rev-parse origin/main")
	w.doAll(request{})
	if got := w.sh(fsck + "; git rev-parse HEAD origin/main"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestGitStatusDuringAnUndoDoesNotSplitTheRepository(t *testing.T) {
	w := newWorld(t, repo+"echo >g; git add g; git commit -qm g")
	first := w.sh(position)
	w.call(commit)
	times := 0
	refresh := func() {
		times++
		w.sh(fmt.Sprintf("touch -d @%d g; git status", times))
	}
	w.doAll(request{meanwhile: refresh, midway: func() {
		if w.isLogged() {
			refresh()
		}
	}})
	if got := w.sh(position); got != first {
		t.Errorf("got\n%s\nwant\n%s", got, first)
	}
}

func TestARepositoryThatMovesAfterAKillIsLeftAlone(t *testing.T) {
	w := newWorld(t, repo)
	w.call("git checkout -qb b; " + commit)
	w.killOnceLogged(request{})
	want := w.sh("git commit -q --allow-empty -m mine; " + position)
	wantLeft(t, w.do(request{}), ".git: the git repository is left alone")
	if got := w.sh(position); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestANewRepositoryGoesWholeOrStaysWhole(t *testing.T) {
	for later, stays := range map[string]bool{"touch -d @1000 f; git status": false, "echo >g; git add g; git commit -qm mine": true, "echo mine >f": true} {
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

func TestANewCheckoutStaysWithItsRepository(t *testing.T) {
	for _, add := range []string{"git worktree add -q new", "git submodule -q add ../origin new"} {
		w := newWorld(t, repo+"git clone -q . ../origin")
		w.call(add)
		w.sh("cd new; git commit -q --allow-empty -m mine")
		wantLeft(t, w.do(request{}), ".git: the git repository is left alone")
		w.sh("cd new; test -f .git; git diff --exit-code HEAD")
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
	w.doAll(redo)
	w.sh("cd b; " + commit)
	last := w.tree()
	w.do(request{})
	w.wantTree("after the undo of a move whose repository has a later commit", last)
}

func TestTwoRunsInARepositoryAreUndoneInTurn(t *testing.T) {
	w := newWorld(t, repo)
	first := w.sh(position)
	w.call("git branch b")
	later := *w
	later.kept, later.events = w.kept.Store().Run("later"), slices.Clone(w.events[:1])
	later.call(commit)
	later.doAll(request{})
	w.doAll(request{})
	if got := w.sh(position); got != first {
		t.Errorf("got\n%s\nwant\n%s", got, first)
	}
}
