package gitrepo

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	maxReflogEntries = 16
	maxReflogTail    = 16 << 10
	maxConfigSize    = 1 << 20
	maxPackedRefs    = 32 << 20
	maxSymbolicRefs  = 5
)

// A repository is what has been read of one work tree's repository.
type repository struct {
	root, gitDir string
	commonDir    string // differs from gitDir in a linked work tree
	objects      objectStore

	// gitDirInfo is nil if the next call must read the refs again.
	gitDirInfo fs.FileInfo
	// rootTrees are the trees of the commits that hold content: see readRefs.
	rootTrees []objectID
	// headUnreadable says that there are commits, but that they cannot be read, as with reftable.
	headUnreadable bool

	// dirTrees are the versions of the directory dir in rootTrees.
	dir      string
	dirTrees []tree

	index struct {
		checked bool
		info    fs.FileInfo
		entries []indexEntry // by name
		byStat  []int32      // positions in entries, by size and inode
	}
	packedRef struct {
		info        fs.FileInfo
		name, value string
	}
}

// refresh brings the repository up to date, and reports whether it still exists. Every git
// command that commits, stashes or stages creates a lock file in the git directory, so one
// stat tells whether anything needs to be read again.
func (r *repository) refresh(now time.Time) bool {
	r.objects.budget = maxReadPerCall
	info, err := os.Stat(r.gitDir)
	if err != nil {
		return false
	}
	if unchanged(r.gitDirInfo, info) {
		return true
	}
	if r.gitDirInfo = info; now.Sub(info.ModTime()).Abs() < 2*clockTick {
		r.gitDirInfo = nil // another change could get the same timestamp
	}
	r.commonDir = commonDirOf(r.gitDir)
	config := readTail(filepath.Join(r.commonDir, "config"), maxConfigSize)
	idSize := sha1Size
	if hasSetting(config, "objectformat=sha256") {
		idSize = sha256Size
	}
	r.objects.reset(filepath.Join(r.commonDir, "objects"), idSize)
	r.readRefs()
	r.headUnreadable = r.headUnreadable || hasSetting(config, "refstorage=reftable")
	r.dir, r.dirTrees, r.index.checked = "", nil, false
	return true
}

func commonDirOf(gitDir string) string {
	return resolve(gitDir, readLine(filepath.Join(gitDir, "commondir")))
}

func hasSetting(config []byte, setting string) bool {
	for line := range bytes.Lines(config) {
		if strings.EqualFold(string(bytes.Join(bytes.Fields(line), nil)), setting) {
			return true
		}
	}
	return false
}

// readRefs finds the commits from which a user can bring a file back: HEAD, where HEAD has
// lately been, and the stashes.
func (r *repository) readRefs() {
	r.rootTrees = r.rootTrees[:0]
	add := func(hexID string) (parents []string, ok bool) {
		id, err := hex.DecodeString(hexID)
		if err != nil || len(id) != r.objects.idSize {
			return nil, false
		}
		c := r.objects.commit(objectID(id))
		if c.tree != "" && !slices.Contains(r.rootTrees, c.tree) {
			r.rootTrees = append(r.rootTrees, c.tree)
		}
		return c.parents, c.tree != ""
	}
	head := r.head()
	_, ok := add(head)
	r.headUnreadable = head != "" && !ok
	for _, commit := range reflog(filepath.Join(r.gitDir, "logs/HEAD")) {
		add(commit)
	}
	stashes := reflog(filepath.Join(r.commonDir, "logs/refs/stash"))
	for _, name := range []string{"MERGE_AUTOSTASH", "rebase-merge/autostash", "rebase-apply/autostash"} {
		stashes = append(stashes, readLine(filepath.Join(r.gitDir, name)))
	}
	for _, stash := range stashes {
		parents, _ := add(stash)
		for _, parent := range parents { // HEAD, the index, and the untracked files
			add(parent)
		}
	}
}

// head returns the id of HEAD's commit in hexadecimal, or "" on a branch without commits.
func (r *repository) head() string {
	value := readLine(filepath.Join(r.gitDir, "HEAD"))
	for range maxSymbolicRefs {
		name, symbolic := strings.CutPrefix(value, "ref: ")
		if !symbolic || !filepath.IsLocal(name) {
			break
		}
		if value = readLine(filepath.Join(r.commonDir, name)); value == "" {
			value = r.readPackedRef(name)
		}
	}
	return value
}

func (r *repository) readPackedRef(name string) string {
	file := filepath.Join(r.commonDir, "packed-refs")
	info, err := os.Stat(file)
	if err != nil {
		return ""
	}
	if cached := &r.packedRef; cached.name != name || !unchanged(cached.info, info) {
		cached.info, cached.name, cached.value = info, name, ""
		if before, _, ok := bytes.Cut(readTail(file, maxPackedRefs), []byte(" "+name+"\n")); ok {
			cached.value = string(before[max(0, len(before)-2*r.objects.idSize):])
		}
	}
	return r.packedRef.value
}

// reflog returns the commits of a reflog's last entries, newest first.
func reflog(file string) (commits []string) {
	for _, line := range slices.Backward(strings.Split(string(readTail(file, maxReflogTail)), "\n")) {
		if fields := strings.SplitN(line, " ", 3); len(fields) == 3 && len(commits) < maxReflogEntries {
			commits = append(commits, fields[1])
		}
	}
	return commits
}

// versions returns the ids that the file of that name has in rootTrees.
func (r *repository) versions(name string) (ids []objectID) {
	if dir := path.Dir(name); dir != r.dir {
		r.dir, r.dirTrees = dir, r.treesAt(dir)
	}
	for _, t := range r.dirTrees {
		if id, ok := t[path.Base(name)]; ok {
			ids = append(ids, id)
		}
	}
	return ids
}

// treesAt returns the distinct versions of a directory in rootTrees.
func (r *repository) treesAt(dir string) (trees []tree) {
	ids := r.rootTrees
	for name := range strings.SplitSeq(dir, "/") {
		if name == "." {
			break
		}
		var children []objectID
		for _, id := range ids {
			if child, ok := r.objects.tree(id)[name+"/"]; ok && !slices.Contains(children, child) {
				children = append(children, child)
			}
		}
		ids = children
	}
	for _, id := range ids {
		trees = append(trees, r.objects.tree(id))
	}
	return trees
}

func (r *repository) indexLocked() bool {
	_, err := os.Lstat(filepath.Join(r.gitDir, "index.lock"))
	return err == nil
}

// staged returns the id and the name under which the index has the content of a file. The
// file is found by its stat data, which holds under any filter and survives a move, or else
// by its name and content.
func (r *repository) staged(name, file string, content *blob) (id objectID, stagedName string, ok bool) {
	r.readIndex()
	entries, byStat := r.index.entries, r.index.byStat
	size := uint32(content.size) // the index truncates it too
	if _, found := slices.BinarySearchFunc(byStat, size, func(i int32, size uint32) int { return cmp.Compare(entries[i].size, size) }); found {
		if info, err := os.Lstat(file); err == nil && info.Size() == content.size {
			want := indexEntry{size: size, inode: uint32(info.Sys().(*syscall.Stat_t).Ino)}
			if at, found := slices.BinarySearchFunc(byStat, &want, func(i int32, want *indexEntry) int { return compareStat(&entries[i], want) }); found {
				// As in git, stat data proves nothing about a file that is as new as the index.
				e := &entries[byStat[at]]
				if modified := time.Unix(int64(e.seconds), int64(e.nanoseconds)); modified.Equal(info.ModTime()) &&
					(modified.Before(r.index.info.ModTime()) || content.is(e.id)) {
					return e.id, e.name, true
				}
			}
		}
	}
	at, found := slices.BinarySearchFunc(entries, name, func(e indexEntry, name string) int { return strings.Compare(e.name, name) })
	if found && content.is(entries[at].id) {
		return entries[at].id, name, true
	}
	return "", "", false
}

func compareStat(a, b *indexEntry) int {
	return cmp.Or(cmp.Compare(a.size, b.size), cmp.Compare(a.inode, b.inode))
}

func (r *repository) readIndex() {
	index := &r.index
	if index.checked {
		return
	}
	index.checked = true
	file := filepath.Join(r.gitDir, "index")
	info, err := os.Stat(file)
	if unchanged(index.info, info) {
		return
	}
	index.info, index.entries, index.byStat = info, nil, nil
	if err != nil || info.Size() > maxIndexSize {
		return
	}
	index.entries, _, _ = parseIndex(readTail(file, maxIndexSize), r.objects.idSize)
	index.byStat = make([]int32, len(index.entries))
	for i := range index.byStat {
		index.byStat[i] = int32(i)
	}
	slices.SortFunc(index.byStat, func(a, b int32) int { return compareStat(&index.entries[a], &index.entries[b]) })
}
