package scene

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
		if s.Has(name) != want || s.Covers(name) != want || s.Covers(name+"/a/b") != want || s.Has(name+"/a") || s.Covers(name+"x") {
			t.Fatalf("wrong about %s, which was added: %v", name, want)
		}
	}
	size := 0
	for _, bucket := range s.buckets {
		size += 8 * cap(bucket)
	}
	if size > 12*paths {
		t.Errorf("%d bytes for %d paths", size, paths)
	}
}
