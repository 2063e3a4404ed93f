package uprobe

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestAnOverdueSearchIsNotWaitedFor(t *testing.T) {
	f := newLibraryFinder("", 0)
	lib, _ := f.open("/bin/sh")
	lib.file.Close()
	for _, s := range f.found {
		s.done = make(chan struct{}) // as if it had never ended
	}
	if _, err := f.open("/bin/sh"); !errors.Is(err, errSlowSearch) {
		t.Errorf("got error %v, want %v", err, errSlowSearch)
	}
}

// The test forges a cache entry for a file with no TLS functions, so any probe that it
// gets came from the cache.
func TestCacheIsUsedOnlyForTheSameFileInAPrivateDirectory(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	cache, original, duplicate := filepath.Join(dir, "cache"), filepath.Join(dir, "original"), filepath.Join(dir, "twin")
	program, err := os.ReadFile("/bin/sh")
	must(err)
	for _, path := range []string{original, duplicate} {
		must(os.WriteFile(path, program, 0o755))
		must(os.Truncate(path, minCachedSize))
	}
	usesCache := func(path string) bool {
		lib, err := newLibraryFinder(cache, 0).open(path)
		must(err)
		lib.file.Close()
		return len(lib.probes) > 0
	}

	if usesCache(original) {
		t.Fatal("the shell: got probes, want none")
	}
	entries, _ := filepath.Glob(cache + "/*")
	if len(entries) != 1 {
		t.Fatalf("cache entries: got %q, want one", entries)
	}
	must(os.WriteFile(entries[0], []byte(`[{"func":"read","offset":1}]`), 0))
	if !usesCache(original) {
		t.Error("the same file again: got a new search, want the cached entry")
	}
	if usesCache(duplicate) {
		t.Error("another file with the same build id: got the cached entry, want a new search")
	}
	must(os.Chmod(cache, 0o777))
	if usesCache(original) {
		t.Error("a cache that anyone can write: got the cached entry, want a new search")
	}
}
