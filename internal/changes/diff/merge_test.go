package diff

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestMerge(t *testing.T) {
	const conflict = "conflict"
	for name, c := range map[string]struct{ base, ours, theirs, want string }{
		"edits apart":                {"a\nb\nc\n", "A\nb\nc\n", "a\nb\nC\n", "A\nb\nC\n"},
		"only one side":              {"a\n", "a\n", "b\n", "b\n"},
		"the same edit, and another": {"a\nb\nc\n", "A\nb\nC\n", "A\nb\nc\n", "A\nb\nC\n"},
		"the same line":              {"a\nb\n", "a\nB\n", "a\nX\n", conflict},
		"neighbouring lines":         {"a\nb\n", "A\nb\n", "a\nB\n", conflict},
		"insertions at one place":    {"a\n", "a\nb\n", "a\nc\n", conflict},
		"an edit of deleted lines":   {"a\nb\nc\nd\ne\n", "a\ne\n", "a\nb\nC\nd\ne\n", conflict},
		"which repeat went is open":  {"x\nx\nx\nx\n", "x\nx\nx\n", "x\ny\nx\nx\nx\n", conflict},
		"CRLF, BOM and odd bytes":    {"\ufeffa\r\n\xff\nc\r\n", "\ufeffA\r\n\xff\nc\r\n", "\ufeffa\r\n\xff\nC\r\n", "\ufeffA\r\n\xff\nC\r\n"},
		"no final newline":           {"a\nb\nc", "A\nb\nc", "a\nb\nC", "A\nb\nC"},
		"a line after a lost ending": {"a\nb\n", "a\nb", "a\nb\nc\n", conflict},
		"binary":                     {"a\n\x00\nc\n", "A\n\x00\nc\n", "a\n\x00\nC\n", conflict},
		"two creations":              {"", "a\n", "b\n", conflict},
	} {
		for _, sides := range [][2]string{{c.ours, c.theirs}, {c.theirs, c.ours}} {
			merged, ok := Merge([]byte(c.base), []byte(sides[0]), []byte(sides[1]))
			if !ok {
				merged = []byte(conflict)
			}
			if string(merged) != c.want {
				t.Errorf("%s: got %q, want %q", name, merged, c.want)
			}
		}
	}
}

// randomLines returns up to n lines, drawn from that many different ones.
func randomLines(r *rand.Rand, n, different int) []string {
	lines := make([]string, r.IntN(n+1))
	for i := range lines {
		lines[i] = fmt.Sprintln(r.IntN(different))
	}
	return lines
}

// Each side rewrites its own blocks of a file. Some files have too many edits for package lcs.
func TestMergeOfSeparateBlocksHasBothEdits(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		var versions [4]string // base, ours, theirs, both
		for block := range r.IntN(60) {
			text := func() string {
				return strings.ReplaceAll(strings.Join(randomLines(r, 6, 4), ""), "\n", fmt.Sprintln(" in", block))
			}
			old, changed, side := text(), text(), r.IntN(3)
			for i := range versions {
				if versions[i] += strings.Repeat(fmt.Sprintln("block", block), 12) + fmt.Sprintln("begins", block); side > 0 && (i == side || i == 3) {
					versions[i] += changed
				} else {
					versions[i] += old
				}
			}
		}
		if got, ok := Merge([]byte(versions[0]), []byte(versions[1]), []byte(versions[2])); !ok || string(got) != versions[3] {
			t.Fatalf("Merge(%q) = %q, %v", versions, got, ok)
		}
	}
}

func checkEdits(t *testing.T, a, b []string) {
	t.Helper()
	var got []string
	done := 0
	for i, e := range compare(a, b) {
		if got = append(got, a[done:e.Start]...); len(got) != e.ReplStart || i > 0 && e.Start == done {
			t.Fatalf("from %q to %q: edit %v is misplaced", a, b, e)
		}
		got, done = append(got, b[e.ReplStart:e.ReplEnd]...), e.End
	}
	if got = append(got, a[done:]...); !slices.Equal(got, b) {
		t.Fatalf("the edits turn %q into %q, want %q", a, got, b)
	}
}

func TestEditsTurnOneTextIntoTheOther(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for range 2000 {
		n, different := 1<<r.IntN(9), 2<<r.IntN(8)
		checkEdits(t, randomLines(r, n, different), randomLines(r, n, different))
	}
}

func FuzzMerge(f *testing.F) {
	f.Add("a\nb\nc\n", "A\nb\nc", "a\nb\n@@ -1,1 +1,1 @@\n"+strings.Repeat("x\n", myersLimit))
	f.Fuzz(func(t *testing.T, base, ours, theirs string) {
		checkEdits(t, splitLines(ours), splitLines(theirs))
		one, ok := Merge([]byte(base), []byte(ours), []byte(theirs))
		other, alsoOK := Merge([]byte(base), []byte(theirs), []byte(ours))
		if ok != alsoOK || string(one) != string(other) {
			t.Errorf("got %q, %v, but with the sides swapped %q, %v", one, ok, other, alsoOK)
		}
	})
}

func BenchmarkCompareHostile(b *testing.B) {
	for _, different := range []int{2, 1000, 1 << 19} {
		r := rand.New(rand.NewPCG(3, 3))
		x, y := randomLines(r, 1<<19, different), randomLines(r, 1<<19, different)
		b.Run(fmt.Sprintf("%d+%d lines of %d kinds", len(x), len(y), different), func(b *testing.B) {
			for b.Loop() {
				compare(x, y)
			}
		})
	}
}
