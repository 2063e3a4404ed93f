package runlist

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"tattle/internal/journal"
	"tattle/internal/sys/safetext"
	"tattle/test/sample"
)

// BenchmarkThousandRuns asks each question of 1,000 runs of about 1,000 events, from the listing
// of the store to the JSON. "cold" has no cache.
func BenchmarkThousandRuns(b *testing.B) {
	const n = 1000
	store := b.TempDir()
	for range n {
		sample.Large(b, store, 1000)
	}
	find := func(b *testing.B, f Filter) {
		list, err := new(Lister).Find(b.Context(), listAll(b, store), f, 0)
		if err != nil || len(list.Runs) != n {
			b.Fatalf("got %d runs and the error %v, want %d", len(list.Runs), err, n)
		}
		encoder := safetext.NewEncoder(io.Discard)
		for _, run := range list.Runs {
			must(b, encoder.Encode(run))
		}
	}
	b.Run("cold", func(b *testing.B) {
		runs := listAll(b, store)
		for b.Loop() {
			for _, run := range runs {
				must(b, os.RemoveAll(filepath.Join(run.Dir, cacheName)))
			}
			find(b, Filter{})
		}
	})
	find(b, Filter{})
	for name, f := range map[string]Filter{"list": {}, "search": {Search: []string{"bash"}}, "touched": {Touched: "libc.so.6"}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				find(b, f)
			}
		})
	}
}

func listAll(t testing.TB, store string) []*journal.Run {
	t.Helper()
	runs, err := journal.Stores(store).List()
	must(t, err)
	return runs
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
