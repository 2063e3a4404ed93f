package index

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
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

func TestEventsRoundTrip(t *testing.T) {
	store := t.TempDir()
	for name, run := range map[string]*journal.Run{
		"an ordinary run": sample.Report(t, store),
		"hostile text":    sample.Hostile(t, store, "\"\\\x1b<é\u202e"),
		"a start event with dirs": sample.BeginAs(t, store, event.Event{
			Time: event.At(sample.Start), Dirs: map[string]string{"TMPDIR": "/scratch"},
		}).End("Done."),
	} {
		t.Run(name, func(t *testing.T) {
			var want []*event.Attributed
			must(t, summary.NewReader(run, judge.Options{OnEvent: func(e *event.Attributed) { want = append(want, e) }}).ReadAll())
			got, err := open(t, run).Collect(Filter{})
			must(t, err)
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("Collect mismatch (-want +got):\n%s", diff)
			}
		})
	}
}

func TestFilters(t *testing.T) {
	ix := open(t, sample.Report(t, t.TempDir()))
	for _, c := range []struct {
		name   string
		filter Filter
		want   int
	}{
		{"a base name", Filter{Target: "sales.csv"}, 1},
		{"part of a base name", Filter{Target: "ales.csv"}, 0},
		{"an extension", Filter{Target: "*.csv"}, 2},
		{"a negated class in the workspace", Filter{Target: "./[!m]*.csv"}, 1},
		{"anywhere in the home directory", Filter{Target: "~/**/sales.csv"}, 1},
		{"a double star that matches nothing", Filter{Target: "/home/me/shop/**/sales.csv"}, 1},
		{"a star matches slashes", Filter{Target: "/srv/*"}, 1},
		{"a host", Filter{Target: "*.example.com"}, 1},
		{"an exact dest", Filter{Exact: sample.Workspace + "/report.md"}, 1},
		{"text in a prompt", Filter{Contains: "SALES REPORT"}, 1},
		{"text with a percent sign and quotes", Filter{Contains: `100% "net"`}, 1},
		{"text across arguments", Filter{Contains: "cat sales", Ops: []string{"exec"}}, 2},
		{"an underscore is no wildcard", Filter{Contains: "s_les"}, 0},
		{"a JSON key is not text", Filter{Contains: "argv"}, 0},
		{"text, target and kind together", Filter{Contains: "sales", Target: "*.csv", Kinds: []string{"file"}}, 1},
		{"a call", Filter{Call: "call_2", Kinds: []string{"net"}}, 1},
		{"a cause, and an op in capitals", Filter{Causes: []string{"call"}, Ops: []string{"EXEC"}}, 4},
		{"a process", Filter{Proc: 3, Kinds: []string{"file"}}, 3},
		{"until a duration", Filter{Until: "2ms"}, 3},
		{"since a time", Filter{Since: "2026-01-31T14:00:00.001Z", Until: "2ms"}, 2},
		{"since a date that overflows", Filter{Since: "9999-01-01"}, 0},
		{"a limit", Filter{Limit: 2}, 2},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got, err := ix.Seqs(c.filter); err != nil || len(got) != c.want {
				t.Errorf("Seqs(%+v): got %v and error %v, want %d events", c.filter, got, err, c.want)
			}
		})
	}
}

func TestSQLOnlyReads(t *testing.T) {
	// A cache file is opened read-only anyway, so the authorizer is tested on an index in
	// memory.
	ix, err := build(sample.Report(t, t.TempDir()), "", "")
	must(t, err)
	defer ix.Close()
	other := filepath.Join(t.TempDir(), "other.db")
	for _, query := range []string{
		"DELETE FROM _events", "WITH x AS (SELECT 1) UPDATE _strings SET text = ''", "DROP VIEW events",
		"CREATE TEMP TABLE t (a)", "ATTACH '" + other + "' AS o", "VACUUM INTO '" + other + "'", "VACUUM", "BEGIN",
		"PRAGMA writable_schema = ON", "SELECT 1; DELETE FROM _events", "SELECT load_extension('x')", "-- nothing",
	} {
		t.Run(strings.ReplaceAll(query, other, "FILE"), func(t *testing.T) {
			err := ix.SQL(query, func([]string) {}, func([]any) error { return nil })
			if _, ok := errors.AsType[*QueryError](err); !ok {
				t.Errorf("SQL(%q): got error %v, want a QueryError", query, err)
			}
		})
	}
	if _, err := os.Stat(other); err == nil {
		t.Errorf("a query created %s, want no file", other)
	}
	must(t, ix.SQL("SELECT a.value FROM events, json_each(argv) a -- table functions work", func([]string) {}, func([]any) error { return nil }))
}

// The query starts with a byte-order mark, as one that was saved by an editor may.
func TestSQLGivesEventsInOrder(t *testing.T) {
	var seqs []int64
	must(t, open(t, sample.Report(t, t.TempDir())).SQL("\uFEFFSELECT seq FROM events WHERE kind = 'process'", func([]string) {}, func(row []any) error {
		seqs = append(seqs, row[0].(int64))
		return nil
	}))
	if len(seqs) == 0 || !slices.IsSorted(seqs) {
		t.Errorf("got the events %v, want some, in order", seqs)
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
		{"the binary", func() error { return alter(file, `UPDATE _meta SET key = replace(key, '; tattle ', '; tattle 1')`) }, true},
		{"the schema", func() error { return alter(file, `ALTER TABLE _meta RENAME key TO other`) }, true},
		{"who may write it", func() error { return os.Chmod(file, 0o666) }, true},
	} {
		t.Run("after changing "+c.change, func(t *testing.T) {
			before, err := os.Stat(file)
			must(t, errors.Join(err, c.apply()))
			if calls := len(open(t, run).Summary().Calls); calls != 3 {
				t.Errorf("got %d calls, want 3", calls)
			}
			after, err := os.Stat(file)
			must(t, err)
			if rebuilt := !os.SameFile(before, after); rebuilt != c.rebuilt || after.Mode() != 0o600 {
				t.Errorf("got rebuilt %v and mode %v, want %v and -rw-------", rebuilt, after.Mode(), c.rebuilt)
			}
		})
	}
}

// alter runs a statement on a cache file.
func alter(file, sql string) error {
	db, err := connect(file)
	if err != nil {
		return err
	}
	return errors.Join(db.Exec(sql), db.Close())
}

func TestNewPricesReachACachedRun(t *testing.T) {
	settings := t.TempDir()
	t.Setenv("XDG_CONFIG_HOME", settings)
	run := sample.Report(t, t.TempDir())
	open(t, run)
	must(t, os.MkdirAll(settings+"/tattle/models", 0o700))
	must(t, os.WriteFile(settings+"/tattle/models/prices.yaml", []byte("models:\n  claude-sonnet-4-5: {input: 250, output: 5000}\n"), 0o600))
	if sum := open(t, run).Summary(); sum.Usage.CostUSD == nil || *sum.Usage.CostUSD != 2 {
		t.Errorf("got the usage %+v and the price error %q, want a cost of 2", sum.Usage, sum.PriceError)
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
				t.Errorf("got %d writes and error %v, want 30", len(seqs), err)
			}
		})
	}
	readers.Wait()
	if left, _ := filepath.Glob(run.Dir + "/.index*"); left != nil {
		t.Errorf("got the temporary files %v, want none left", left)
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
			must(b, cacheOf(run).rebuild(run))
		}
	})
	b.Run("view", func(b *testing.B) {
		for b.Loop() {
			_, err := Summary(run)
			must(b, err)
		}
	})
	for name, filter := range filters {
		b.Run("query-"+name, func(b *testing.B) {
			for b.Loop() {
				if events, err := open(b, run).Collect(filter); err != nil || len(events) == 0 {
					b.Fatalf("got %d events and error %v, want some", len(events), err)
				}
			}
		})
	}
}
