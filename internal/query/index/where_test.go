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

// The run is long enough to have sketches, and searches with too many matches to look up.
func TestSearchesOfManyTexts(t *testing.T) {
	const many = maxMatches + 3*blockTexts
	r := sample.Begin(t, t.TempDir(), "many", sample.Start)
	for n := range many {
		r.Add(1, event.Event{Kind: event.File, Op: event.Read, Target: fmt.Sprintf("/data/File%d.txt", n), Typed: fmt.Sprintf("./typed%d!", n)})
		e := event.Event{Kind: event.MCP, Op: event.ToolCall, Arguments: fmt.Appendf(nil, `{"n":"Word%d!"}`, n)}
		switch n {
		case 1 * blockTexts:
			e.Arguments = []byte(`{"n":"caf\u00e9 \u0041u lait"}`)
		case 3 * blockTexts:
			e.Arguments = []byte(`{"n":"some\/where"}`)
		case 5 * blockTexts:
			e.Argv, e.Text = []string{"first", "second"}, "say \"when\"\nback\\slash"
		}
		r.Add(1, e)
	}
	ix := open(t, r.End("Done."))
	for _, c := range []struct {
		Filter
		want int
	}{
		{Filter{Target: "/data/*"}, many},
		{Filter{Target: "/data/*", Limit: 7}, 7},
		{Filter{Target: "File1234.txt"}, 1},
		{Filter{Target: "file1234.txt"}, 0},
		{Filter{Target: "/data/File12[]345]?.t*"}, 30},
		{Filter{Target: "/data/File123[!]01234].txt"}, 5},
		{Filter{Target: "*0.txt"}, (many + 9) / 10},
		{Filter{Kinds: []string{"mcp"}}, many},
		{Filter{Kinds: []string{"mcp"}, Ops: []string{"read"}}, 0},
		{Filter{Exact: fmt.Sprintf("/data/File%d.txt", many-1)}, 1},
		{Filter{Contains: "fILE1234."}, 1},
		{Filter{Contains: "typed777!"}, 1},
		{Filter{Contains: "typed"}, many},
		{Filter{Contains: "word4321!"}, 1},
		{Filter{Contains: "word"}, many - 2},
		{Filter{Contains: "word", Target: "/data/*"}, 0},
		{Filter{Contains: "café au lait"}, 1},
		{Filter{Contains: "some/where"}, 1},
		{Filter{Contains: "first second"}, 1},
		{Filter{Contains: "say \"when\"\nback\\slash"}, 1},
	} {
		if got, err := ix.Seqs(c.Filter); err != nil || len(got) != c.want || !slices.IsSorted(got) {
			t.Errorf("%+v: got %d events, %v; want %d in order", c.Filter, len(got), err, c.want)
		}
	}
	if blocks, err := ix.blocks(stringPool, [][]string{{"File12345.txt"}}); err != nil || len(blocks) > 3 {
		t.Errorf("one path is looked for in the blocks %v, %v", blocks, err)
	}
}

// A sketch must never rule out a text that SQLite would match.
func FuzzSketch(f *testing.F) {
	for _, glob := range []string{"*/main.go", "*o", "*.go", "/src/[]lm]ain.g?", "/src/[^]abcd]ain*", "/s[q-s]c/main.go", "/src/main[[]"} {
		f.Add("/src/main.go", glob)
	}
	db, err := connect(":memory:")
	must(f, err)
	ix := &Index{db: db}
	defer ix.Close()
	f.Fuzz(func(t *testing.T, text, glob string) {
		if strings.ContainsRune(glob, 0) || !utf8.ValidString(text+" "+glob) || len(glob) > 100 {
			return // no argument has a NUL, and no event such text
		}
		matches, err := ix.numbers("SELECT ? GLOB ?", []any{text, glob})
		must(t, err)
		var s sketch
		if s.add(text); matches[0] == 1 && !s.mayHold(globSearch([]string{glob}).words[0]) {
			t.Errorf("%q matches %q, which its sketch rules out", glob, text)
		}
	})
}
