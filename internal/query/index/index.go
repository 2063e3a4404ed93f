// Package index answers questions about one run from SQLite. The database is a
// cache: it is built on first use, and can be deleted at any time.
package index

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"

	"github.com/ncruces/go-sqlite3"

	"tattle/internal/journal"
	"tattle/internal/query/summary"
)

// An Index is the SQLite database of one run. It is safe for concurrent use, but it is
// locked during a query: a callback, or the body of a loop over Events, must not use it.
type Index struct {
	mu         sync.Mutex
	db         *sqlite3.Conn
	file       string // empty for an index in memory
	summary    *summary.Run
	run        *journal.Run
	hasChanges bool // see loadChanges
}

// Open returns an index of the events that run has now. It uses the run's cache if that
// is fresh and as trustworthy as the journal. Otherwise it reads the journal, and caches
// the result if it can.
func Open(run *journal.Run) (*Index, error) {
	if run.Err != nil {
		return nil, run.Err
	}
	c := cacheOf(run)
	if ix := c.open(run); ix != nil {
		return ix, nil
	}
	err := c.rebuild(run)
	if _, unreadable := errors.AsType[readError](err); unreadable {
		return nil, err
	}
	if err == nil {
		if ix := c.open(run); ix != nil {
			return ix, nil
		}
	}
	// A cache that cannot be written, as on a full disk, is no reason to fail.
	slog.Debug("indexing the run in memory", "run", run.ID, "cache_writable", c.writable, "cache_error", err)
	return build(run, "", "")
}

// Summary returns a run's summary, as it was recorded. It builds an index only if that can
// be cached.
func Summary(run *journal.Run) (*summary.Run, error) {
	if run.Err != nil {
		return nil, run.Err
	}
	c := cacheOf(run)
	if !c.writable {
		if ix := c.open(run); ix != nil {
			return ix.summary, ix.Close()
		}
		return summary.Read(run)
	}
	ix, err := Open(run)
	if err != nil {
		return nil, err
	}
	return ix.summary, ix.Close()
}

// Summary returns the run's summary, which the caller must not change. A live index
// returns a new pointer whenever it has taken in more events.
func (ix *Index) Summary() *summary.Run {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	return ix.summary
}

// Run returns the run that ix is the index of.
func (ix *Index) Run() *journal.Run { return ix.run }

// Close frees the index.
func (ix *Index) Close() error {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	db := ix.db
	ix.db = nil
	return db.Close()
}

// maxMemory is all that SQLite's 32-bit heap can address.
const maxMemory = 1 << 32

func connect(name string) (*sqlite3.Conn, error) {
	return sqlite3.OpenContext(sqlite3.WithMaxMemory(context.Background(), maxMemory), name)
}

// each runs a query and calls row for each of its rows, with ix locked.
func (ix *Index) each(query string, args []any, row func(*sqlite3.Stmt) error) error {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	if ix.db == nil {
		return errors.New("the index is closed")
	}
	stmt, _, err := ix.db.Prepare(query)
	if err != nil {
		return ix.removeIfCorrupt(err)
	}
	defer stmt.Close()
	if err := bind(stmt, args...); err != nil {
		return err
	}
	for stmt.Step() {
		if err := row(stmt); err != nil {
			return err
		}
	}
	return ix.removeIfCorrupt(stmt.Err())
}

// removeIfCorrupt deletes the cache file if err says that it is corrupt, so that the
// next command rebuilds it. It returns the error to report.
func (ix *Index) removeIfCorrupt(err error) error {
	if ix.file != "" && errors.Is(err, sqlite3.CORRUPT) && os.Remove(ix.file) == nil {
		return fmt.Errorf("the index %s was damaged and has been removed: try again", ix.file)
	}
	return err
}

// bind binds nil, numbers, strings and bytes as they are, and all else as JSON.
func bind(stmt *sqlite3.Stmt, args ...any) (err error) {
	for i, arg := range args {
		switch arg := arg.(type) {
		case nil:
			err = stmt.BindNull(i + 1)
		case float64:
			err = stmt.BindFloat(i+1, arg)
		case int64:
			err = stmt.BindInt64(i+1, arg)
		case int:
			err = stmt.BindInt(i+1, arg)
		case string:
			err = stmt.BindText(i+1, arg)
		case []byte:
			err = stmt.BindBlob(i+1, arg)
		default:
			err = stmt.BindJSON(i+1, arg)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// list runs a query whose rows are single JSON values.
func list[T any](ix *Index, query string, args ...any) ([]T, error) {
	values := []T{}
	err := ix.each(query, args, func(row *sqlite3.Stmt) error {
		values = append(values, *new(T))
		return json.Unmarshal(row.ColumnRawText(0), &values[len(values)-1])
	})
	return values, err
}
