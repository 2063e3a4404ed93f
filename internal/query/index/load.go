package index

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/ncruces/go-sqlite3"

	"tattle/internal/analysis/compare"
	"tattle/internal/analysis/judge"
	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/query/summary"
)

// A readError is a failure to read the journal, as opposed to one to write the database.
type readError struct{ error }

func (e readError) Unwrap() error { return e.error }

// build indexes the events that run has now into file, which must be empty, or into
// memory if file is "". key is stored as the cache's key.
func build(run *journal.Run, file, key string) (*Index, error) {
	l, err := newLoader(run, file)
	if err != nil {
		return nil, err
	}
	l.graph = compare.NewBuilder(l.reader.Story().ProcessTable())
	err = l.reader.ReadAll()
	if l.commit(); err != nil {
		l.err = readError{err}
	}
	l.insert(`INSERT INTO _meta VALUES (?, ?, ?, ?)`, key, l.graph.Graph(), l.ix.summary, needsOf(l.ix.summary))
	l.exec(indexes)
	if err := l.close(); err != nil {
		l.ix.Close()
		return nil, err
	}
	return l.ix, nil
}

// A loader writes a run's events into an Index. After its first error, which it keeps in
// err, its methods do nothing.
type loader struct {
	ix         *Index
	reader     *summary.Reader
	graph      *compare.Builder // nil in a live index
	err        error
	checkpoint func() // called between batches; a live index commits in it

	// pending holds the events that are not written yet. Batching them means that a live
	// index is locked once for many events.
	pending []*event.Attributed
	// writing tracks the goroutine that writes one batch while the next is analysed. Until
	// it is done, only that goroutine may use err and the fields below.
	writing sync.WaitGroup

	statements      map[string]*sqlite3.Stmt
	strings, extras *poolWriter
	classes         map[eventClass]int64
	rows            []eventRow
	extraJSON       []byte // a buffer for extraID
	// emptyPrefix is how an event's JSON starts once the fields with a column are cleared.
	emptyPrefix []byte
	// The keys of the rows that have changed since the last commit.
	processes, turns map[int]bool
	calls            map[string]bool
}

func newLoader(run *journal.Run, file string) (*loader, error) {
	db, err := connect(cmp.Or(file, ":memory:"))
	if err != nil {
		return nil, err
	}
	empty, _ := new(event.Event).AppendJSON(nil) // an empty event always encodes
	l := &loader{
		emptyPrefix: bytes.TrimSuffix(empty, []byte("}")),
		ix:          &Index{db: db, run: run}, checkpoint: func() {},
		statements: map[string]*sqlite3.Stmt{}, strings: newPoolWriter(stringPool), extras: newPoolWriter(extraPool), classes: map[eventClass]int64{},
		processes: map[int]bool{}, turns: map[int]bool{}, calls: map[string]bool{},
	}
	l.reader = summary.NewReader(run, judge.Options{OnEvent: l.add})
	if file == "" {
		l.exec(`PRAGMA temp_store = MEMORY`) // a large sort would spill to the disk, which may be full
	}
	l.exec(tables + "BEGIN;" + views())
	return l, nil
}

func (l *loader) add(e *event.Attributed) {
	const batch = 1024
	if l.graph != nil {
		l.graph.Add(e)
	}
	if len(l.pending) == batch {
		l.checkpoint()
	}
	if len(l.pending) == batch {
		full := l.pending
		l.pending = make([]*event.Attributed, 0, batch)
		l.writing.Wait()
		l.writing.Go(func() {
			l.ix.mu.Lock()
			defer l.ix.mu.Unlock()
			l.write(full)
		})
	}
	l.pending = append(l.pending, e)
}

func (l *loader) write(events []*event.Attributed) {
	l.rows = l.rows[:0]
	for _, e := range events {
		l.rows = append(l.rows, l.rowOf(e))
		switch e.Kind {
		case event.Process:
			l.processes[e.Proc], l.calls[e.Call] = true, true
		case event.Model:
			l.turns[e.Turn] = true
			for _, m := range e.Messages {
				l.calls[m.Call] = true
			}
		}
	}
	l.strings.flush(l)
	l.extras.flush(l)
	insertAll(l, "_events", len(eventRow{}), l.rows, bindEvent)
}

// commit updates every table, and the summary, with the events added so far.
func (l *loader) commit() {
	sum := l.reader.Summary()
	l.writing.Wait()
	l.ix.mu.Lock()
	defer l.ix.mu.Unlock()
	l.write(l.pending)
	l.pending = l.pending[:0]
	s := l.reader.Story()
	for _, proc := range slices.Sorted(maps.Keys(l.processes)) {
		if p := s.Process(proc); p != nil {
			l.insert(`REPLACE INTO _processes VALUES (?, ?)`, proc, Process{*p, p.Execs})
		}
	}
	for _, t := range s.Turns() {
		if l.turns[t.N] {
			l.insert(`REPLACE INTO _turns VALUES (?, ?)`, t.N, t)
		}
	}
	for i, c := range s.Calls() { // in the order of the summary's
		if l.calls[c.ID] || l.turns[c.Turn] {
			l.insert(`INSERT INTO _calls VALUES (?, ?) ON CONFLICT DO UPDATE SET json = excluded.json`, c.ID, callRowOf(c, &sum.Calls[i]))
		}
	}
	l.exec(`DELETE FROM _findings`)
	for _, f := range l.reader.Findings() {
		l.insert(`REPLACE INTO _findings VALUES (?, ?)`, f.ID, f)
	}
	clear(l.processes)
	clear(l.turns)
	clear(l.calls)
	l.ix.summary = sum
}

func (l *loader) close() error {
	l.ix.mu.Lock()
	defer l.ix.mu.Unlock()
	l.exec("COMMIT")
	for _, stmt := range l.statements {
		stmt.Close()
	}
	return l.err
}

func (l *loader) exec(sql string) {
	if l.err == nil {
		l.err = l.ix.db.Exec(sql)
	}
}

// statement returns the prepared statement for sql, or nil after an error.
func (l *loader) statement(sql string) *sqlite3.Stmt {
	if l.err == nil && l.statements[sql] == nil {
		l.statements[sql], _, l.err = l.ix.db.Prepare(sql)
	}
	if l.err != nil {
		return nil
	}
	return l.statements[sql]
}

func (l *loader) insert(sql string, args ...any) {
	if stmt := l.statement(sql); stmt != nil {
		if l.err = bind(stmt, args...); l.err == nil {
			l.err = stmt.Exec()
		}
	}
}
