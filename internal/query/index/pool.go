package index

import (
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"
)

// A pool is a table of texts that events refer to by number, so that a search
// looks at each once, however many events have it.
type pool string

const (
	stringPool pool = "_strings" // targets, paths and hosts
	restPool   pool = "_rests"   // JSON objects with the fields that have no column
)

// A sketch is a Bloom filter of the runs of three and four bytes in one block of a
// pool's texts, in either case. A search reads only the blocks that may hold its words.
type sketch [1 << (sketchBits - 3)]byte

const (
	blockTexts = 512
	sketchBits = 15
	// textEnd follows each text, so that a sketch knows endings as short as ".c".
	textEnd = "\x01\x01"
)

// eachBit yields the bits that stand for text.
func eachBit(text string, yield func(bit uint32)) {
	const lowerCase, golden = 0x20, 0x9e3779b1
	var window uint32
	for i := range len(text) {
		if window = window<<8 | uint32(text[i]|lowerCase); i >= 2 {
			yield((window & 0xffffff) * golden >> (32 - sketchBits))
		}
		if i >= 3 {
			yield(window * golden >> (32 - sketchBits))
		}
	}
}

func (s *sketch) add(text string) {
	set := func(bit uint32) { s[bit/8] |= 1 << (bit % 8) }
	eachBit(text, set)
	text, _, _ = strings.Cut(text, "\x00") // where it ends for a glob
	eachBit(text[max(len(text)-3, 0):]+textEnd, set)
}

func (s *sketch) mayHold(words []string) bool {
	held := true
	for _, word := range words {
		eachBit(word, func(bit uint32) { held = held && s[bit/8]&(1<<(bit%8)) != 0 })
	}
	return held
}

// A poolWriter numbers texts from 1.
type poolWriter struct {
	pool
	// One that is not among the recent gets a second row, so a text may have several ids.
	recent  map[string]int64
	pending []string
	written int64
	sketch  sketch
	// escaped says that the block has JSON in which any letter may be spelt otherwise.
	escaped bool
}

func newPoolWriter(p pool) *poolWriter { return &poolWriter{pool: p, recent: map[string]int64{}} }

// id returns 0 for the empty text.
func (w *poolWriter) id(text string) int64 {
	const maxRecent, longestRecent = 1 << 16, 256
	if text == "" {
		return 0
	}
	if id, known := w.recent[text]; known {
		return id
	}
	if len(w.recent) == maxRecent {
		clear(w.recent)
	}
	w.pending = append(w.pending, text)
	id := w.written + int64(len(w.pending))
	if len(text) <= longestRecent {
		w.recent[strings.Clone(text)] = id // text may be part of its event's whole line
	}
	return id
}

func (w *poolWriter) flush(l *loader) {
	// SQLite gives each row the next id.
	insertAll(l, string(w.pool)+" (text)", 1, w.pending, func(stmt *sqlite3.Stmt, at int, text *string) error { return stmt.BindText(at, *text) })
	for _, text := range w.pending {
		w.sketch.add(text)
		w.escaped = w.escaped || w.pool == restPool && (strings.Contains(text, `\u`) || strings.Contains(text, `\/`))
		if w.written++; w.written%blockTexts == 0 {
			if !w.escaped {
				l.insert(`INSERT INTO _sketches VALUES (?, ?, ?)`, string(w.pool), w.written-blockTexts+1, w.sketch[:])
			}
			w.sketch, w.escaped = sketch{}, false
		}
	}
	w.pending = nil
}

// blocks returns the first id of each block that may have a text with all the
// words of any one list. A block without a sketch always may.
func (ix *Index) blocks(p pool, words [][]string) ([]int64, error) {
	last, err := ix.numbers("SELECT max(id) FROM "+string(p), nil)
	if err != nil {
		return nil, err
	}
	ruledOut := map[int64]bool{}
	err = ix.each(`SELECT first, bits FROM _sketches WHERE pool = ?`, []any{string(p)}, func(row *sqlite3.Stmt) error {
		if bits := row.ColumnRawBlob(1); len(bits) == len(sketch{}) {
			ruledOut[row.ColumnInt64(0)] = !slices.ContainsFunc(words, (*sketch)(bits).mayHold)
		}
		return nil
	})
	blocks := []int64{}
	for first := int64(1); first <= last[0]; first += blockTexts {
		if !ruledOut[first] {
			blocks = append(blocks, first)
		}
	}
	return blocks, err
}
