package index

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tattle/internal/analysis/judge"
	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/query/summary"
	"tattle/test/sample"
)

func open(t testing.TB, run *journal.Run) *Index {
	t.Helper()
	ix, err := Open(run)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { ix.Close() })
	return ix
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEventsComeBackWhole(t *testing.T) {
	store := t.TempDir()
	for _, run := range []*journal.Run{sample.Report(t, store), sample.Hostile(t, store, "\"\\\x1b<é\u202e")} {
		var want []*event.Attributed
		must(t, summary.NewReader(run, judge.Options{OnEvent: func(e *event.Attributed) { want = append(want, e) }}).ReadAll())
		got, err := open(t, run).Collect(Filter{})
		must(t, err)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	}
}

func TestFilters(t *testing.T) {
	ix := open(t, sample.Report(t, t.TempDir()))
	for _, c := range []struct {
		Filter
		want int
	}{
		{Filter{Target: "sales.csv"}, 1},
		{Filter{Target: "ales.csv"}, 0},
		{Filter{Target: "*.csv"}, 2},
		{Filter{Target: "./[!m]*.csv"}, 1},
		{Filter{Target: "~/**/sales.csv"}, 1},
		{Filter{Target: "/home/me/shop/**/sales.csv"}, 1},
		{Filter{Target: "/srv/*"}, 1},
		{Filter{Target: "*.example.com"}, 1},
		{Filter{Exact: sample.Workspace + "/report.md"}, 1},
		{Filter{Contains: "SALES REPORT"}, 1},
		{Filter{Contains: `100% "net"`}, 1},
		{Filter{Contains: "cat sales", Ops: []string{"exec"}}, 2},
		{Filter{Contains: "s_les"}, 0},
		{Filter{Contains: "argv"}, 0},
		{Filter{Contains: "sales", Target: "*.csv", Kinds: []string{"file"}}, 1},
		{Filter{Call: "call_2", Kinds: []string{"net"}}, 1},
		{Filter{Causes: []string{"call"}, Ops: []string{"EXEC"}}, 4},
		{Filter{Proc: 3, Kinds: []string{"file"}}, 3},
		{Filter{Until: "2ms"}, 3},
		{Filter{Since: "2026-01-31T14:00:00.001Z", Until: "2ms"}, 2},
		{Filter{Since: "9999-01-01"}, 0},
		{Filter{Limit: 2}, 2},
	} {
		if got, err := ix.Seqs(c.Filter); err != nil || len(got) != c.want {
			t.Errorf("%+v: got events %v, %v; want %d", c.Filter, got, err, c.want)
		}
	}
}

func TestSQLOnlyReads(t *testing.T) {
	// An index in memory has no read-only file to fall back on.
	ix, err := build(sample.Report(t, t.TempDir()), "", "")
	must(t, err)
	defer ix.Close()
	other := filepath.Join(t.TempDir(), "other.db")
	for _, query := range []string{
		"DELETE FROM _events", "WITH x AS (SELECT 1) UPDATE _strings SET text = ''", "DROP VIEW events",
		"CREATE TEMP TABLE t (a)", "ATTACH '" + other + "' AS o", "VACUUM INTO '" + other + "'", "VACUUM", "BEGIN",
		"PRAGMA writable_schema = ON", "SELECT 1; DELETE FROM _events", "SELECT load_extension('x')", "-- nothing",
	} {
		err := ix.SQL(query, func([]string) {}, func([]any) error { return nil })
		if _, ok := errors.AsType[*QueryError](err); !ok {
			t.Errorf("%s: got %v, want a refusal", query, err)
		}
	}
	if _, err := os.Stat(other); err == nil {
		t.Error("a query made a file")
	}
	must(t, ix.SQL("SELECT a.value FROM events, json_each(argv) a -- table functions work", func([]string) {}, func([]any) error { return nil }))
}

func TestSQLGivesEventsInOrder(t *testing.T) {
	var seqs []int64
	must(t, open(t, sample.Report(t, t.TempDir())).SQL("SELECT seq FROM events WHERE kind = 'process'", func([]string) {}, func(row []any) error {
		seqs = append(seqs, row[0].(int64))
		return nil
	}))
	if len(seqs) == 0 || !slices.IsSorted(seqs) {
		t.Errorf("got %v", seqs)
	}
}

func TestCacheIsKeptUntilStale(t *testing.T) {
	run := sample.Report(t, t.TempDir())
	file := open(t, run).file
	for _, c := range []struct {
		change  string
		apply   func() error
		rebuilt bool
	}{
		{"nothing", func() error { return nil }, false},
		{"a note", func() error {
			return run.AddNote(event.AssertRedacted(&event.Event{Kind: event.Note, Op: event.Review}))
		}, true},
		{"the journal", func() error { return os.Chtimes(run.Dir+"/journal.jsonl.zst", time.Time{}, time.Unix(1, 0)) }, true},
		{"the cache", func() error { return os.WriteFile(file, []byte("damaged"), 0o600) }, true},
		{"who may write it", func() error { return os.Chmod(file, 0o666) }, true},
	} {
		before, err := os.Stat(file)
		must(t, errors.Join(err, c.apply()))
		if calls := len(open(t, run).Digest().Calls); calls != 3 {
			t.Errorf("after changing %s: %d calls", c.change, calls)
		}
		after, err := os.Stat(file)
		must(t, err)
		if rebuilt := !os.SameFile(before, after); rebuilt != c.rebuilt || after.Mode() != 0o600 {
			t.Errorf("after changing %s: rebuilt %v, mode %v", c.change, rebuilt, after.Mode())
		}
	}
}

func TestNewPricesReachACachedRun(t *testing.T) {
	settings := t.TempDir()
	t.Setenv("XDG_CONFIG_HOME", settings)
	run := sample.Report(t, t.TempDir())
	open(t, run)
	must(t, os.MkdirAll(settings+"/tattle/models", 0o700))
	must(t, os.WriteFile(settings+"/tattle/models/prices.yaml", []byte("models:\n  claude-sonnet-4-5: {input: 250, output: 5000}\n"), 0o600))
	if d := open(t, run).Digest(); d.Usage.CostUSD == nil || *d.Usage.CostUSD != 2 {
		t.Errorf("usage %+v, %s; want a cost of 2", d.Usage, d.PriceError)
	}
}

func TestCacheOfAnotherOwnerIsNotRead(t *testing.T) {
	run := sample.Report(t, t.TempDir())
	open(t, run)
	c := cacheOf(run)
	if c.owner++; c.open(run) != nil {
		t.Error("an index was read that the owner of the run's folder did not write")
	}
}

func TestConcurrentReaders(t *testing.T) {
	run := sample.Large(t, t.TempDir(), 3000)
	var readers sync.WaitGroup
	for range 6 {
		readers.Go(func() {
			ix, err := Open(run)
			if err != nil {
				t.Error(err)
				return
			}
			defer ix.Close()
			if seqs, err := ix.Seqs(Filter{Ops: []string{"write"}}); err != nil || len(seqs) != 30 {
				t.Errorf("%d writes, %v", len(seqs), err)
			}
		})
	}
	readers.Wait()
	if left, _ := filepath.Glob(run.Dir + "/.index*"); left != nil {
		t.Errorf("left behind: %v", left)
	}
}

func BenchmarkMillionEvents(b *testing.B) {
	b.Run("build", func(b *testing.B) {
		benchmarkReading(b, sample.Large(b, b.TempDir(), 1_000_000), map[string]Filter{
			"op": {Ops: []string{"write"}}, "call": {Call: "call_900"}, "target": {Target: "*/header4242.h"},
			"contains": {Contains: "pkg900/"}, "contains-call": {Contains: "call_900"}, "contains-short": {Contains: "cc", Limit: 100},
		})
	})
	b.Run("flood", func(b *testing.B) {
		benchmarkReading(b, sample.Flood(b, b.TempDir(), event.Read, 1_000_000), map[string]Filter{
			"op": {Ops: []string{"exit"}}, "target": {Target: "data/987/*"}, "target-common": {Target: "*/data/*", Limit: 100},
			"contains": {Contains: "987654"}, "contains-short": {Contains: "ssh"},
		})
	})
}

func benchmarkReading(b *testing.B, run *journal.Run, filters map[string]Filter) {
	b.Run("index", func(b *testing.B) {
		for b.Loop() {
			must(b, cacheOf(run).fill(run))
		}
	})
	b.Run("view", func(b *testing.B) {
		for b.Loop() {
			_, err := Digest(run)
			must(b, err)
		}
	})
	for name, filter := range filters {
		b.Run("query-"+name, func(b *testing.B) {
			for b.Loop() {
				if events, err := open(b, run).Collect(filter); err != nil || len(events) == 0 {
					b.Fatal(len(events), err)
				}
			}
		})
	}
}
