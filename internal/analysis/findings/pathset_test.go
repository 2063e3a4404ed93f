package findings

import (
	"fmt"
	"testing"
)

func TestPathSetIsExactAndCompact(t *testing.T) {
	const paths = 1_000_000
	var s PathSet
	for i := range paths {
		s.Add(fmt.Sprint("/tmp/", 2*i))
	}
	for i := 0; i < 2*paths; i += 101 {
		name, want := fmt.Sprint("/tmp/", i), i%2 == 0
		got := [...]bool{s.Has(name), s.Covers(name), s.Covers(name + "/a/b"), s.Has(name + "/a"), s.Covers(name + "x")}
		if want := [...]bool{want, want, want, false, false}; got != want {
			t.Fatalf("%s: Has, Covers, Covers of a path below, Has of a path below, Covers of a longer name: got %v, want %v", name, got, want)
		}
	}
	size := 0
	for _, bucket := range s.buckets {
		size += 8 * cap(bucket)
	}
	if size > 12*paths {
		t.Errorf("got %d bytes for %d paths, want at most %d", size, paths, 12*paths)
	}
}
