package index

import (
	"errors"
	"log/slog"
	"net/url"
	"os"

	"tattle/internal/journal"
	"tattle/internal/query/runcache"
	"tattle/internal/query/summary"
)

// A cache is the file that holds a run's index.
type cache struct {
	file     runcache.File
	key      string
	writable bool
}

func cacheOf(run *journal.Run) cache {
	file := runcache.For(run, "index.db")
	return cache{file, file.Key, file.Writable}
}

// connect opens the cache's file, if it may be trusted. It may still be stale.
func (c cache) connect() *Index {
	if !c.file.Trusted() {
		return nil
	}
	// The file is only ever replaced by a rename, so SQLite needs no locks.
	db, err := connect((&url.URL{Scheme: "file", Path: c.file.Path, RawQuery: "mode=ro&immutable=1"}).String())
	if err != nil {
		return nil
	}
	return &Index{db: db, file: c.file.Path}
}

// open returns the cached index, or nil if it is missing, untrusted or stale.
func (c cache) open(run *journal.Run) *Index {
	ix := c.connect()
	if ix == nil {
		return nil
	}
	summaries, err := list[*summary.Run](ix, `SELECT summary FROM _meta WHERE key = ?`, c.key)
	needs, needsErr := list[[][]string](ix, `SELECT needs FROM _meta`)
	if err != nil || needsErr != nil || len(summaries) != 1 || summaries[0] == nil || len(needs[0]) != len(summaries[0].Changes) {
		slog.Debug("the cached index is stale or damaged", "run", run.ID)
		ix.Close()
		return nil
	}
	ix.summary, ix.run = summaries[0], run
	for i := range ix.summary.Changes {
		ix.summary.Changes[i].Needs = needs[0][i]
	}
	ix.summary.Protected = run.Protected
	return ix
}

// rebuild builds the index and stores it.
func (c cache) rebuild(run *journal.Run) error {
	return c.file.Replace(func(temp *os.File) error {
		ix, err := build(run, temp.Name(), c.key)
		if err != nil {
			return err
		}
		return errors.Join(ix.Close(), temp.Sync())
	})
}
