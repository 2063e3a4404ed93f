package index

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"tattle/internal/analysis/price"
	"tattle/internal/journal"
	"tattle/internal/query/summary"
)

// A cache is the file that holds a run's index. A stored run's cache is in the run's own
// directory, so whoever could forge the index could forge the journal as well. In
// particular, a protected run is never read from a file that its user could write.
type cache struct {
	file     string // empty if the run has no cache
	key      string // the versions of all that the index depends on; a file with another key is stale
	owner    int    // the directory's uid; a file with another owner is not trusted
	writable bool
}

// cacheOf returns the cache of a run. A live run and a copy from a fleet have none.
func cacheOf(run *journal.Run) cache {
	if run.IsLive() || run.IsCopy() {
		return cache{}
	}
	c := cache{file: filepath.Join(run.Dir, "index.db")}
	if run.File != "" {
		c.file = exportCache(run.File)
	}
	dir, err := os.Stat(filepath.Dir(c.file))
	if c.file == "" || err != nil {
		return cache{}
	}
	c.owner = owner(dir)
	if c.writable = c.owner == os.Geteuid(); !c.writable && !run.RootOwned {
		return cache{} // another user's directory, which may hold a forged index
	}
	// The binary is part of the key, so the schema and the analysis may change freely.
	binary, _ := os.Executable()
	c.key = fmt.Sprint(run.Version(), "; tattle ", fileVersion(binary), "; prices ", fileVersion(price.UserFile()))
	return c
}

// exportCache returns the path, in the user's cache directory, for the index of an
// exported run. It returns "" if there is no such directory that this user owns.
func exportCache(export string) string {
	dir, err := os.UserCacheDir()
	if dir = filepath.Join(dir, "tattle", "index"); err != nil {
		return ""
	}
	// Under sudo, HOME may still be the invoking user's, and root must create nothing
	// there.
	for parent := dir; ; parent = filepath.Dir(parent) {
		if info, err := os.Stat(parent); err == nil {
			if owner(info) != os.Geteuid() || os.MkdirAll(dir, 0o700) != nil {
				return ""
			}
			return filepath.Join(dir, fmt.Sprintf("%.16x.db", sha256.Sum256([]byte(export))))
		} else if parent == filepath.Dir(parent) {
			return ""
		}
	}
}

func owner(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }

func fileVersion(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return "none"
	}
	return fmt.Sprintf("%d@%d", info.Size(), info.ModTime().UnixNano())
}

// connect opens the cache's file, if it may be trusted. It may still be stale.
func (c cache) connect() *Index {
	info, err := os.Lstat(c.file)
	if err != nil || !info.Mode().IsRegular() || owner(info) != c.owner || info.Mode()&0o022 != 0 {
		return nil
	}
	// The file is only ever replaced by a rename, so SQLite needs no locks.
	db, err := connect((&url.URL{Scheme: "file", Path: c.file, RawQuery: "mode=ro&immutable=1"}).String())
	if err != nil {
		return nil
	}
	return &Index{db: db, file: c.file}
}

// open returns the cached index, or nil if it is missing, untrusted or stale.
func (c cache) open(run *journal.Run) *Index {
	ix := c.connect()
	if ix == nil {
		return nil
	}
	summaries, err := list[*summary.Run](ix, `SELECT summary FROM _meta WHERE key = ?`, c.key)
	needs, needsErr := list[[][]string](ix, `SELECT needs FROM _meta`)
	if err != nil || needsErr != nil || len(summaries) != 1 || summaries[0] == nil || len(needs[0]) != len(summaries[0].Changes) {
		slog.Debug("the cached index is stale or damaged", "run", run.ID)
		ix.Close()
		return nil
	}
	ix.summary, ix.run = summaries[0], run
	for i := range ix.summary.Changes {
		ix.summary.Changes[i].Needs = needs[0][i]
	}
	ix.summary.Protected = run.Protected
	return ix
}

// rebuild builds the index in a temporary file and renames it into place, so readers
// never see a partial one. Processes may race to do this: they write the same index.
func (c cache) rebuild(run *journal.Run) error {
	if !c.writable {
		return fs.ErrPermission
	}
	dir := filepath.Dir(c.file)
	removeOld(dir, ".index-*", time.Hour)
	if run.File != "" {
		removeOld(dir, "*.db", 7*24*time.Hour)
	}
	temp, err := os.CreateTemp(dir, ".index-")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	defer temp.Close()
	ix, err := build(run, temp.Name(), c.key)
	if err != nil {
		return err
	}
	mode := fs.FileMode(0o600)
	if run.RootOwned {
		mode = 0o644 // like the journal: the mode of the store's top directory decides who can read
	}
	if err := errors.Join(ix.Close(), temp.Chmod(mode), temp.Sync()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), c.file)
}

// removeOld removes the files in dir that match pattern and are older than age.
func removeOld(dir, pattern string, age time.Duration) {
	names, _ := fs.Glob(os.DirFS(dir), pattern)
	for _, name := range names {
		if info, err := os.Lstat(filepath.Join(dir, name)); err == nil && time.Since(info.ModTime()) > age {
			os.Remove(filepath.Join(dir, name))
		}
	}
}
