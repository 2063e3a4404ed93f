package runcache

import (
	"os"
	"strings"
	"testing"

	"tattle/test/sample"
)

func TestCacheOfAnotherOwnerIsNotTrusted(t *testing.T) {
	f := For(sample.Report(t, t.TempDir()), "cache")
	if err := f.Replace(func(*os.File) error { return nil }); err != nil || !f.Trusted() {
		t.Fatalf("got the error %v and trusted %t, want a trusted file", err, f.Trusted())
	}
	if f.owner++; f.Trusted() {
		t.Error("got a trusted file that the owner of the run's directory did not write, want it untrusted")
	}
}

func TestKeyNamesTheBinary(t *testing.T) {
	binary, err := os.Executable()
	key := For(sample.Report(t, t.TempDir()), "cache").Key
	if version := fileVersion(binary); err != nil || version == "" || !strings.Contains(key, version) {
		t.Errorf("got the key %q and the error %v, want a key with the version %q", key, err, version)
	}
}
