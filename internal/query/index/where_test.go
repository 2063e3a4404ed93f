package index

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"tattle/internal/event"
	"tattle/test/sample"
)

// The run is long enough to have Bloom filters, and for some searches to pass
// maxMatches.
func TestSearchesOfManyTexts(t *testing.T) {
	const many = maxMatches + 3*blockSize
	r := sample.Begin(t, t.TempDir(), "many", sample.Start)
	for n := range many {
		r.Add(1, event.Event{Kind: event.File, Op: event.Read, Target: fmt.Sprintf("/data/File%d.txt", n), Typed: fmt.Sprintf("./typed%d!", n)})
		e := event.Event{Kind: event.MCP, Op: event.ToolCall, Arguments: fmt.Appendf(nil, `{"n":"Word%d!"}`, n)}
		switch n {
		case 1 * blockSize:
			e.Arguments = []byte(`{"n":"caf\u00e9 \u0041u lait"}`)
		case 3 * blockSize:
			e.Arguments = []byte(`{"n":"some\/where"}`)
		case 5 * blockSize:
			e.Argv, e.Text = []string{"first", "second"}, "say \"when\"\nback\\slash"
		}
		r.Add(1, e)
	}
	ix := open(t, r.End("Done."))
	for _, c := range []struct {
		name   string
		filter Filter
		want   int
	}{
		{"a glob with too many matches to look up", Filter{Target: "/data/*"}, many},
		{"the same with a limit", Filter{Target: "/data/*", Limit: 7}, 7},
		{"a base name", Filter{Target: "File1234.txt"}, 1},
		{"a glob heeds letter case", Filter{Target: "file1234.txt"}, 0},
		{"a class that starts with a bracket", Filter{Target: "/data/File12[]345]?.t*"}, 30},
		{"a negated class", Filter{Target: "/data/File123[!]01234].txt"}, 5},
		{"a suffix", Filter{Target: "*0.txt"}, (many + 9) / 10},
		{"a kind with too many events to look up", Filter{Kinds: []string{"mcp"}}, many},
		{"a kind and an op that no event has", Filter{Kinds: []string{"mcp"}, Ops: []string{"read"}}, 0},
		{"an exact path in the last block", Filter{Exact: fmt.Sprintf("/data/File%d.txt", many-1)}, 1},
		{"text in another letter case", Filter{Contains: "fILE1234."}, 1},
		{"text in one typed path", Filter{Contains: "typed777!"}, 1},
		{"text in every typed path", Filter{Contains: "typed"}, many},
		{"text in one call's arguments", Filter{Contains: "word4321!"}, 1},
		{"text in most calls' arguments", Filter{Contains: "word"}, many - 2},
		{"text and a glob that no event shares", Filter{Contains: "word", Target: "/data/*"}, 0},
		{"text with Unicode escapes in its JSON", Filter{Contains: "café au lait"}, 1},
		{"text with an escaped slash in its JSON", Filter{Contains: "some/where"}, 1},
		{"text across two arguments", Filter{Contains: "first second"}, 1},
		{"text with quotes, a newline and a backslash", Filter{Contains: "say \"when\"\nback\\slash"}, 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got, err := ix.Seqs(c.filter); err != nil || len(got) != c.want || !slices.IsSorted(got) {
				t.Errorf("Seqs(%+v): got %d events (sorted: %v) and error %v, want %d in order", c.filter, len(got), slices.IsSorted(got), err, c.want)
			}
		})
	}
	if blocks, err := ix.candidateBlocks(stringPool, [][]string{{"File12345.txt"}}); err != nil || len(blocks) > 3 {
		t.Errorf("candidateBlocks for one path: got %v and error %v, want at most 3 blocks", blocks, err)
	}
}

// A Bloom filter must never rule out a text that SQLite would match.
func FuzzBloomFilter(f *testing.F) {
	for _, glob := range []string{"*/main.go", "*o", "*.go", "/src/[]lm]ain.g?", "/src/[^]abcd]ain*", "/s[q-s]c/main.go", "/src/main[[]"} {
		f.Add("/src/main.go", glob)
	}
	db, err := connect(":memory:")
	must(f, err)
	ix := &Index{db: db}
	defer ix.Close()
	f.Fuzz(func(t *testing.T, text, glob string) {
		if strings.ContainsRune(glob, 0) || !utf8.ValidString(text+" "+glob) || len(glob) > 100 {
			return // a command-line argument has no NUL, and an event has only valid UTF-8
		}
		matches, err := ix.queryInts("SELECT ? GLOB ?", []any{text, glob})
		must(t, err)
		var filter bloomFilter
		if filter.add(text); matches[0] == 1 && !filter.mayContain(globSearch([]string{glob}).words[0]) {
			t.Errorf("%q matches %q, which its Bloom filter rules out", glob, text)
		}
	})
}

// A filter is either refused by Check, or is a query that SQLite can run.
func FuzzFilter(f *testing.F) {
	f.Add("~/**/[!a]*.c?v", `100% "net"`, "-10m")
	f.Add("./[[]", `\_`, "2026-01-31 14:00")
	ix := open(f, sample.Report(f, f.TempDir()))
	f.Fuzz(func(t *testing.T, target, contains, since string) {
		filter := Filter{Target: target, Contains: contains, Since: since}
		if filter.Check() != nil {
			return
		}
		if _, err := ix.Seqs(filter); err != nil {
			t.Errorf("Seqs(%+v): got the error %v, want none for a filter that Check accepts", filter, err)
		}
	})
}
