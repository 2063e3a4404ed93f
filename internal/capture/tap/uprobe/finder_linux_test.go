package uprobe

import (
	"os"
	"path/filepath"
	"testing"
)

// The cache is made to lie, to see when it is believed.
func TestCacheIsBelievedOnlyForTheSameFileInAPrivateFolder(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	cache, original, twin := filepath.Join(dir, "cache"), filepath.Join(dir, "original"), filepath.Join(dir, "twin")
	program, err := os.ReadFile("/bin/sh")
	must(err)
	for _, path := range []string{original, twin} {
		must(os.WriteFile(path, program, 0o755))
		must(os.Truncate(path, minCached))
	}
	believed := func(path string) bool {
		lib, err := newFinder(cache).open(path)
		must(err)
		lib.file.Close()
		return len(lib.hooks) > 0
	}

	if believed(original) {
		t.Fatal("the shell has TLS functions")
	}
	entries, _ := filepath.Glob(cache + "/*")
	if len(entries) != 1 {
		t.Fatalf("the cache holds %q", entries)
	}
	must(os.WriteFile(entries[0], []byte(`[{"func":"read","offset":1}]`), 0))
	if !believed(original) {
		t.Error("the file was searched again")
	}
	if believed(twin) {
		t.Error("another file with the same build id shares the entry")
	}
	must(os.Chmod(cache, 0o777))
	if believed(original) {
		t.Error("a cache that anyone can write was used")
	}
}
