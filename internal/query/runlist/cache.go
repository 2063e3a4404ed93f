// Package runlist answers questions across runs: which runs match a [Filter], which changed a
// path, and what they cost.
//
// It reads each run once, and caches the little that those questions need in one small file,
// by the rules of package runcache. It builds no index.
package runlist

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"log/slog"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"tattle/internal/journal"
	"tattle/internal/query/runcache"
)

// cacheName is a zip archive, so that each part is compressed, checksummed and read by itself.
// Its comment is the cache's key.
const cacheName = "list.zip"

// These bound what a cache file can make a reader allocate. A run with a larger part is read
// from its journal each time.
const (
	maxPartSize = 32 << 20
	maxCommas   = 1 << 19 // in JSON, where three bytes can make a large element of a list
)

type member struct {
	name  string
	value any // stored as JSON, unless it is a *touches
}

func (m member) marshal() ([]byte, error) {
	if list, ok := m.value.(*touches); ok {
		return *list, nil
	}
	return json.Marshal(m.value)
}

func (m member) unmarshal(text []byte) error {
	if list, ok := m.value.(*touches); ok {
		*list = text
		return nil
	}
	if bytes.Count(text, []byte(",")) > maxCommas {
		return errors.New("too many values")
	}
	return json.Unmarshal(text, m.value)
}

// members returns the archive's members that hold the row and parts.
func (e *entry) members(parts part) []member {
	members := []member{{"row", &e.row}}
	for i, m := range []member{{"spending", &e.spending}, {"changes", &e.changes}, {"passages", &e.passages}, {"touches", &e.touches}} {
		if parts&(1<<i) != 0 {
			members = append(members, m)
		}
	}
	return members
}

func (e *entry) encode(w io.Writer, key string) error {
	archive := zip.NewWriter(w)
	for _, m := range e.members(allParts) {
		text, err := m.marshal()
		if err != nil {
			return err
		}
		header := &zip.FileHeader{Name: m.name}
		if len(text) > 2<<10 {
			header.Method = zip.Deflate
		}
		out, err := archive.CreateHeader(header)
		if err == nil {
			_, err = out.Write(text)
		}
		if err != nil {
			return err
		}
	}
	return cmp.Or(archive.SetComment(key), archive.Close())
}

// decode returns nil if the archive is stale or damaged.
func decode(r io.ReaderAt, size int64, key string, parts part) *entry {
	archive, err := zip.NewReader(r, size)
	if err != nil || archive.Comment != key {
		return nil
	}
	e := new(entry)
	for _, m := range e.members(parts) {
		if !decodeMember(archive, m) {
			return nil
		}
	}
	return e
}

func decodeMember(archive *zip.Reader, m member) bool {
	for _, file := range archive.File {
		if file.Name == m.name && file.UncompressedSize64 <= maxPartSize {
			r, err := file.Open()
			if err != nil {
				return false
			}
			defer r.Close()
			text, err := io.ReadAll(r) // r fails rather than exceed the stated size
			return err == nil && m.unmarshal(text) == nil
		}
	}
	return false
}

// readCache returns nil if the file is missing, untrusted, stale or damaged.
func readCache(file runcache.File, parts part) *entry {
	if !file.Trusted() {
		return nil
	}
	f, err := journal.OpenRegular(file.Path, os.O_RDONLY)
	if err != nil {
		return nil
	}
	defer f.Close()
	size, _ := f.Seek(0, io.SeekEnd) // 0 after an error, which is no archive
	return decode(f, size, file.Key, parts)
}

// A Lister answers questions across runs. The zero value is ready to use. It is safe for
// concurrent use.
type Lister struct {
	// Remember keeps in memory what cannot be cached on disk, as for a live or a protected
	// run. It is for a server, which asks again and again.
	Remember bool

	mu    sync.Mutex
	memos map[string]*memo // by the run's directory or file
}

// A memo is a run's entry in memory.
type memo struct {
	reading sync.Mutex // held while the run is read, so that requests share the work
	latest  atomic.Pointer[memoEntry]
}

type memoEntry struct {
	key     string
	archive []byte
	err     error // why the run cannot be read
	// reuseUntil is when a live run is worth reading again, if it has grown.
	reuseUntil time.Time
}

func (s *memoEntry) entry(parts part) *entry {
	if s.err != nil {
		return &entry{err: s.err}
	}
	return decode(bytes.NewReader(s.archive), int64(len(s.archive)), s.key, parts)
}

func (l *Lister) memo(run *journal.Run) *memo {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.memos == nil {
		l.memos = map[string]*memo{}
	}
	place := cmp.Or(run.Dir, run.File)
	if l.memos[place] == nil {
		l.memos[place] = new(memo)
	}
	return l.memos[place]
}

// Retain forgets all runs but these.
func (l *Lister) Retain(runs []*journal.Run) {
	l.mu.Lock()
	defer l.mu.Unlock()
	kept := map[string]*memo{}
	for _, run := range runs {
		if place := cmp.Or(run.Dir, run.File); l.memos[place] != nil {
			kept[place] = l.memos[place]
		}
	}
	l.memos = kept
}

// cached returns a run's entry without reading the run, or nil. Unless fresh is true, the
// entry is of an earlier state of the run.
func (l *Lister) cached(run *journal.Run, file runcache.File, parts part) (e *entry, fresh bool) {
	if run.Err != nil {
		return &entry{err: run.Err}, true
	}
	if e = readCache(file, parts); e != nil || !l.Remember {
		return e, e != nil
	}
	s := l.memo(run).latest.Load()
	if s == nil {
		return nil, false
	}
	e = s.entry(parts)
	return e, e != nil && (s.key == file.Key || time.Now().Before(s.reuseUntil) && run.IsLive())
}

// load returns a run's entry, and reads the run if it must.
func (l *Lister) load(run *journal.Run, parts part) *entry {
	if l.Remember {
		m := l.memo(run)
		m.reading.Lock()
		defer m.reading.Unlock()
	}
	// The key is taken first. If the run changes while it is read, the entry is then stale.
	file := runcache.For(run, cacheName)
	if e, fresh := l.cached(run, file, parts); fresh {
		return e
	}
	if !file.Writable && !l.Remember {
		return analyse(run, parts, nil)
	}
	began := time.Now()
	e := analyse(run, allParts, nil)
	var archive bytes.Buffer
	err := e.err
	if err == nil {
		err = e.encode(&archive, file.Key)
	}
	if err == nil {
		// It is not synced, since the checksums reveal a file that a crash has damaged.
		err = file.Replace(func(f *os.File) error {
			_, err := f.Write(archive.Bytes())
			return err
		})
	}
	if err != nil && file.Writable {
		slog.Debug("cannot cache a run's entry in the list", "run", run.ID, "error", err)
	}
	if err != nil && l.Remember {
		// Following a long live run takes at most a fifth of a core.
		l.memo(run).latest.Store(&memoEntry{file.Key, archive.Bytes(), e.err, time.Now().Add(4 * time.Since(began))})
	}
	return e
}

// inParallel yields each run with the result of do, in order. It works ahead on all cores,
// and stops when the loop or ctx does.
func inParallel[T any](ctx context.Context, runs []*journal.Run, do func(*journal.Run) T) iter.Seq2[*journal.Run, T] {
	return func(yield func(*journal.Run, T) bool) {
		ctx, stop := context.WithCancel(ctx)
		var workers sync.WaitGroup
		defer workers.Wait()
		defer stop()
		results := make([]chan T, len(runs))
		for i := range results {
			results[i] = make(chan T, 1)
		}
		var taken atomic.Int64
		for range min(runtime.GOMAXPROCS(0), maxWorkers, len(runs)) {
			workers.Go(func() {
				for i := taken.Add(1) - 1; i < int64(len(runs)) && ctx.Err() == nil; i = taken.Add(1) - 1 {
					results[i] <- do(runs[i])
				}
			})
		}
		for i, run := range runs {
			select {
			case result := <-results[i]:
				if !yield(run, result) {
					return
				}
			case <-ctx.Done():
				return
			}
		}
	}
}

// maxWorkers bounds memory, since each worker may hold the analysis of a large run.
const maxWorkers = 8
