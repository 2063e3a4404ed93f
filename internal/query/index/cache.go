package index

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"tattle/internal/journal"
	"tattle/internal/query/summary"
)

// A cache is the place of a run's index. For a stored run that is the run's own
// folder, so whoever could forge the index could forge the journal as well: a
// protected run is never read from a file that its user could write.
type cache struct {
	file     string // empty if the run has no cache
	stamp    string // all that the index depends on
	owner    int    // of the folder, and so of any file to be trusted
	writable bool
}

func cacheOf(run *journal.Run) cache {
	if run.State() == journal.Live || run.IsCopy() {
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
	if c.writable = c.owner == os.Geteuid(); !c.writable && !run.Protected {
		return cache{} // another user's: they may have planted anything
	}
	binary, _ := os.Executable()
	settings, _ := os.UserConfigDir()
	prices := filepath.Join(settings, "tattle", "models", "prices.yaml")
	c.stamp = fmt.Sprint(run.Version(), "; tattle ", fileVersion(binary), "; prices ", fileVersion(prices))
	return c
}

// exportCache returns the place in the user's cache folder for an exported run's index.
func exportCache(export string) string {
	dir, err := os.UserCacheDir()
	if dir = filepath.Join(dir, "tattle", "index"); err != nil {
		return ""
	}
	// Under sudo, HOME can still be the user's, where root must leave nothing.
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
	// A cache is replaced whole and never changed, so it needs no locks.
	db, err := connect((&url.URL{Scheme: "file", Path: c.file, RawQuery: "mode=ro&immutable=1"}).String())
	if err != nil {
		return nil
	}
	return &Index{db: db, file: c.file}
}

// open returns the cached index, or nil if there is none to trust.
func (c cache) open(run *journal.Run) *Index {
	ix := c.connect()
	if ix == nil {
		return nil
	}
	digests, err := list[*summary.Digest](ix, `SELECT digest FROM _meta WHERE stamp = ?`, c.stamp)
	if err != nil || len(digests) != 1 || digests[0] == nil {
		ix.Close()
		return nil
	}
	ix.digest = digests[0]
	ix.digest.Protected = run.Protected
	return ix
}

// fill builds the index under another name and then renames it, so readers see
// all of it or none. Of several that race, each leaves the same thing.
func (c cache) fill(run *journal.Run) error {
	if !c.writable {
		return fs.ErrPermission
	}
	dir := filepath.Dir(c.file)
	sweep(dir, ".index-*", time.Hour)
	if run.File != "" {
		sweep(dir, "*.db", 7*24*time.Hour)
	}
	temp, err := os.CreateTemp(dir, ".index-")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	defer temp.Close()
	ix, err := build(run, temp.Name(), c.stamp)
	if err != nil {
		return err
	}
	mode := fs.FileMode(0o600)
	if run.Protected {
		mode = 0o644 // as the journal: the store's top folder decides who reads
	}
	if err := errors.Join(ix.Close(), temp.Chmod(mode), temp.Sync()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), c.file)
}

// sweep removes the old files in dir that match pattern.
func sweep(dir, pattern string, age time.Duration) {
	names, _ := fs.Glob(os.DirFS(dir), pattern)
	for _, name := range names {
		if info, err := os.Lstat(filepath.Join(dir, name)); err == nil && time.Since(info.ModTime()) > age {
			os.Remove(filepath.Join(dir, name))
		}
	}
}
