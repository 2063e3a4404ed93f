package index

import (
	"strings"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/ncruces/go-sqlite3"
)

// A pool is the name of a table of interned texts. Events refer to a text by its id, so
// a search tests each text once, however many events have it.
type pool string

const (
	stringPool pool = "_strings" // targets, paths and hosts
	extraPool  pool = "_extras"  // JSON objects with the fields that have no column
)

// A poolWriter interns texts in a pool. Ids start at 1.
type poolWriter struct {
	pool
	// recent maps the texts that were used lately to their ids. Any other text gets a new
	// row, so one text may have several ids.
	recent  *simplelru.LRU[string, int64]
	pending []string // the texts that have an id but are not written yet
	written int64
	filter  bloomFilter // of the block that is being written
	// escaped is set if the block has JSON with \u or \/ escapes. A filter would miss the
	// characters that they stand for, so such a block gets none.
	escaped bool
}

func newPoolWriter(p pool) *poolWriter {
	const maxRecent = 1 << 16
	recent, _ := simplelru.NewLRU[string, int64](maxRecent, nil) // fails only for a size below 1
	return &poolWriter{pool: p, recent: recent}
}

// id interns text and returns its id, which is 0 for the empty text.
func (w *poolWriter) id(text string) int64 {
	const longestRecent = 256
	if text == "" {
		return 0
	}
	if id, known := w.recent.Get(text); known {
		return id
	}
	w.pending = append(w.pending, text)
	id := w.written + int64(len(w.pending))
	if len(text) <= longestRecent {
		w.recent.Add(strings.Clone(text), id) // text may share memory with its event's whole line
	}
	return id
}

func (w *poolWriter) flush(l *loader) {
	// SQLite gives each row the next id.
	insertAll(l, string(w.pool)+" (text)", 1, w.pending, func(stmt *sqlite3.Stmt, at int, text *string) error { return stmt.BindText(at, *text) })
	for _, text := range w.pending {
		w.filter.add(text)
		w.escaped = w.escaped || w.pool == extraPool && (strings.Contains(text, `\u`) || strings.Contains(text, `\/`))
		if w.written++; w.written%blockSize == 0 {
			if !w.escaped {
				l.insert(`INSERT INTO _bloom_filters VALUES (?, ?, ?)`, string(w.pool), w.written-blockSize+1, w.filter[:])
			}
			w.filter, w.escaped = bloomFilter{}, false
		}
	}
	w.pending = nil
}
