package gitrepo

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// sh runs a script in dir, with a git that reads none of the machine's configuration.
func sh(t testing.TB, dir, script string) {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@example.com", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@example.com",
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

// newRepo returns a repository with one commit, of the files f and d/g.
func newRepo(t testing.TB, initFlags string) string {
	t.Helper()
	dir := t.TempDir()
	sh(t, dir, "git init -q --template= "+initFlags+"; mkdir d; echo one >f; echo two >d/g; touch -d 2020-01-01 f d/g; git add .; git commit -qm first")
	return dir
}

func read(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func holds(t testing.TB, f *Finder, path string) bool {
	t.Helper()
	data := read(t, path)
	return f.Holds(path, bytes.NewReader(data), int64(len(data)))
}

// manyVersions commits versions of a large directory, so that git packs its trees as deltas.
const manyVersions = `for i in $(seq 60); do echo $i >d/file-number-$i; done
for i in 1 2 3; do echo v$i >d/g; git add .; git commit -qm $i; done; echo v1 >d/g; `

func TestHolds(t *testing.T) {
	for _, c := range []struct {
		name, flags, script, file string
		want                      bool
	}{
		{"committed", "", ":", "d/g", true},
		{"edited", "", "echo eno >f", "f", false},
		{"untracked", "", "echo new >n", "n", false},
		{"edited and committed", "", "echo edit >f; git commit -qam edit", "f", true},
		{"committed, then reset", "", "echo edit >f; git commit -qam edit; git reset -q HEAD~", "f", true},
		{"stashed", "", "echo edit >f; git stash -q; git stash apply -q", "f", true},
		{"stashed while untracked", "", "echo new >d/n; git stash -qu; git stash apply -q", "d/n", true},
		{"stashed and popped", "", "echo edit >f; git stash -q; git stash pop -q", "f", false},
		{"staged", "", "echo edit >f; git add f", "f", true},
		{"staged, while git replaces the index", "", "echo edit >f; git add f; : >.git/index.lock", "f", false},
		{"staged, then unstaged", "", "echo edit >f; git add f; git reset -q", "f", false},
		{"moved", "", "mv d e; : >.git/index.lock", "e/g", true},
		{"moved and edited", "", "mv d e; echo owt >e/g", "e/g", false},
		{"packed", "", manyVersions + "git gc -q", "d/g", true},
		{"packed with deltas by id", "", manyVersions + "git -c repack.useDeltaBaseOffset=false gc -q", "d/g", true},
		{"packed, without a reflog or an index", "", "git gc -q; rm -r .git/logs .git/index", "d/g", true},
		{"CRLF", "", `printf 'one\r\n' >f`, "f", true},
		{"LFS", "", `seq 9 >big; printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%.64s\nsize 18\n' "$(sha256sum big)" >p
			git add p; git commit -qm p; mv big p`, "p", true},
		{"another filter", "", `git config filter.r.clean "tr a-y b-z"; echo 's filter=r' >.gitattributes; echo abc >s; touch -d 2020-01-01 s
			git add .; git commit -qm s`, "s", true},
		{"index version 4", "", "git update-index --index-version 4; mv d e", "e/g", true},
		{"linked work tree", "", "git worktree add -q w; cd w; echo edit >f; git commit -qam edit; : >../.git/worktrees/w/index.lock", "w/f", true},
		{"alternates", "", "git clone -qs . c; rm c/.git/index", "c/d/g", true},
		{"a nested repository without commits", "", "git init -q d", "d/g", false},
		{"SHA-256", "--object-format=sha256", manyVersions + "git gc -q", "d/g", true},
		{"SHA-256, moved", "--object-format=sha256", "mv d e", "e/g", true},
		{"SHA-256, edited", "--object-format=sha256", "echo edit >f", "f", false},
		{"no repository", "", "rm -rf .git", "f", false},
		{"git's own file", "", ":", ".git/HEAD", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := newRepo(t, c.flags)
			sh(t, dir, c.script)
			if got := holds(t, NewFinder(), filepath.Join(dir, c.file)); got != c.want {
				t.Errorf("Holds = %v, want %v", got, c.want)
			}
		})
	}
}

func TestHoldsFollowsTheRepository(t *testing.T) {
	dir, f := newRepo(t, ""), NewFinder()
	for i, step := range []struct {
		script string
		want   bool
	}{
		{":", true},
		{"echo edit >f", false},
		{"git stash -q; git stash apply -q", true},
		{"echo again >f", false},
		{"git commit -qam again; git gc -q", true},
		{"rm -rf .git", false},
	} {
		sh(t, dir, step.script)
		if got := holds(t, f, filepath.Join(dir, "f")); got != step.want {
			t.Errorf("step %d, after %q: Holds = %v, want %v", i, step.script, got, step.want)
		}
	}
}

func TestHeldBefore(t *testing.T) {
	for _, c := range []struct {
		name, setUp, change string
		want                bool
	}{
		{"restored", "echo edit >f", "git restore f", true},
		{"restored from a pack", "git gc -q; echo edit >f", "git show HEAD:f >f; git add f", true},
		{"restored from the index", "echo staged >f; git add f; echo edit >f", "git restore f", true},
		{"restored with CRLF", "echo edit >f", "git -c core.autocrlf=true restore f", true},
		{"edited", ":", "echo edit >f", false},
		{"edited and added", ":", "echo edit >f; git add f", false},
		{"edited, committed and packed", ":", "echo edit >f; git commit -qam edit; git gc -q", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := newRepo(t, "")
			sh(t, dir, c.setUp)
			time.Sleep(2 * clockTick)
			since := time.Now()
			sh(t, dir, c.change)
			path := filepath.Join(dir, "f")
			data := read(t, path)
			if got := NewFinder().HeldBefore(path, bytes.NewReader(data), int64(len(data)), since); got != c.want {
				t.Errorf("HeldBefore = %v, want %v", got, c.want)
			}
		})
	}
}

// Whatever replaces a file of the repository, the answer comes, and an edit is not held.
func TestDamagedRepository(t *testing.T) {
	dir := newRepo(t, "")
	sh(t, dir, "git gc -q; echo more >m; git add m; git commit -qm m; echo edit >f; : >.git/objects/info/alternates; echo . >.git/commondir")
	var files []string
	err := filepath.WalkDir(filepath.Join(dir, ".git"), func(path string, _ os.DirEntry, err error) error {
		files = append(files, path)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	damages := map[string]func(path string) error{
		"FIFO":      func(path string) error { return syscall.Mkfifo(path, 0o600) },
		"device":    func(path string) error { return os.Symlink("/dev/zero", path) },
		"link loop": func(path string) error { return os.Symlink(path, path) },
		"text":      func(path string) error { return os.WriteFile(path, []byte("ref: HEAD\n"), 0o600) },
		"huge": func(path string) error {
			if err := os.WriteFile(path, nil, 0o600); err != nil {
				return err
			}
			return os.Truncate(path, 1<<36)
		},
	}
	aside := filepath.Join(dir, "aside")
	for _, file := range files {
		for name, damage := range damages {
			must(t, os.Rename(file, aside))
			must(t, damage(file))
			if holds(t, NewFinder(), filepath.Join(dir, "f")) {
				t.Errorf("%s as %s: an edit is held", file, name)
			}
			must(t, os.Remove(file))
			must(t, os.Rename(aside, file))
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestSameIndex(t *testing.T) {
	for _, flags := range []string{"", "--object-format=sha256"} {
		dir := newRepo(t, flags)
		first := read(t, filepath.Join(dir, ".git/index"))
		for _, c := range []struct {
			script string
			want   bool
		}{
			{"touch f; git status -s", true},
			{"git update-index --index-version 4", true},
			{"git update-index --chmod=+x f", false},
			{"git update-index --skip-worktree f", false},
			{"git rm -q --cached f", false},
			{"echo edit >f; git add f", false},
			{"echo rubbish >.git/index", false},
		} {
			must(t, os.WriteFile(filepath.Join(dir, ".git/index"), first, 0o600))
			sh(t, dir, c.script)
			if got := SameIndex(first, read(t, filepath.Join(dir, ".git/index"))); got != c.want {
				t.Errorf("%s after %q: SameIndex = %v, want %v", flags, c.script, got, c.want)
			}
		}
	}
}

func TestHasObject(t *testing.T) {
	dir := newRepo(t, "")
	gitDir, head := filepath.Join(dir, ".git"), filepath.Join(dir, "head")
	for _, c := range []struct {
		script string
		want   bool
	}{
		{"git commit -q --allow-empty -m second; git rev-parse HEAD >head", true},
		{"git gc -q", true},
		{"git reset -q HEAD~; git reflog expire --expire=now --all; git gc -q --prune=now", false},
	} {
		sh(t, dir, c.script)
		if got := HasObject(gitDir, readLine(head)); got != c.want {
			t.Errorf("after %q: HasObject = %v, want %v", c.script, got, c.want)
		}
	}
}

func TestDir(t *testing.T) {
	for path, want := range map[string]string{
		"/w/.git": "/w/.git", "/w/.git/refs/heads/main": "/w/.git", "/w/.git/modules/m/HEAD": "/w/.git",
		"/w/.gitignore": "", "/w/a.git/HEAD": "",
	} {
		if got, ok := Dir(path); got != want || ok != (want != "") {
			t.Errorf("Dir(%q) = %q, %v, want %q", path, got, ok, want)
		}
	}
}

func FuzzIndex(f *testing.F) {
	dir := newRepo(f, "")
	f.Add(read(f, filepath.Join(dir, ".git/index")))
	sh(f, dir, "git update-index --index-version 4 --skip-worktree f")
	f.Add(read(f, filepath.Join(dir, ".git/index")))
	f.Fuzz(func(t *testing.T, data []byte) {
		entries, rest, _ := parseIndex(data, sha1Size)
		if len(entries)*statDataSize+len(splitIndexLink(rest)) > len(data) {
			t.Errorf("%d entries from %d bytes", len(entries), len(data))
		}
	})
}

func FuzzPack(f *testing.F) {
	dir := newRepo(f, "")
	sh(f, dir, manyVersions+"git gc -q")
	packs, _ := filepath.Glob(filepath.Join(dir, ".git/objects/pack/*.pack"))
	base := strings.TrimSuffix(packs[0], ".pack")
	f.Add(read(f, base+".pack"), read(f, base+".idx"))
	f.Fuzz(func(t *testing.T, pack, index []byte) {
		for ext, data := range map[string][]byte{".pack": pack, ".idx": index} {
			must(t, os.Remove(base+ext))
			must(t, os.WriteFile(base+ext, data, 0o600))
		}
		if NewFinder().Holds(filepath.Join(dir, "d/g"), strings.NewReader("edit"), 4) {
			t.Error("an edit is held")
		}
	})
}

func BenchmarkHolds(b *testing.B) {
	dir := newRepo(b, "")
	sh(b, dir, "seq 999 >d/untracked")
	for _, name := range []string{"d/g", "d/untracked"} {
		path := filepath.Join(dir, name)
		f, content := NewFinder(), bytes.NewReader(read(b, path))
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				f.Holds(path, content, content.Size())
			}
		})
	}
}
