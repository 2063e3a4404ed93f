package index

import (
	"bytes"
	"cmp"
	"encoding/json"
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

// A readError is the journal's fault, and not the database's.
type readError struct{ error }

func (e readError) Unwrap() error { return e.error }

// build indexes what run holds now into an empty file or, without one, in memory.
func build(run *journal.Run, file, stamp string) (*Index, error) {
	l, err := newLoader(run, file)
	if err != nil {
		return nil, err
	}
	l.graph = compare.NewBuilder()
	err = l.reader.ReadAll()
	if l.commit(); err != nil {
		l.err = readError{err}
	}
	l.insert(`INSERT INTO _meta VALUES (?, ?, ?)`, stamp, l.graph.Graph(), l.ix.digest)
	l.exec(indexes)
	if err := l.close(); err != nil {
		l.ix.Close()
		return nil, err
	}
	return l.ix, nil
}

// A loader fills an Index. After an error it does nothing.
type loader struct {
	ix     *Index
	reader *summary.Reader
	graph  *compare.Builder // nil in a live index
	err    error
	pause  func() // called between batches, where a live index commits

	// pending lets a live index be locked once for many events.
	pending []*event.Attributed
	// writing is the batch before, which is written while the next is judged. Until
	// it is done, err and all below are its own.
	writing sync.WaitGroup

	statements     map[string]*sqlite3.Stmt
	strings, rests *poolWriter
	shapes         map[shape]int64
	rows           []eventRow
	rest           []byte
	// The rows that the pending events, or those since the last commit, changed.
	processes, turns map[int]bool
	calls            map[string]bool
}

type shape struct {
	kind                         event.Kind
	op                           event.Op
	cause                        event.Cause
	error, call, evidence, agent string
	turn                         int
}

func newLoader(run *journal.Run, file string) (*loader, error) {
	db, err := connect(cmp.Or(file, ":memory:"))
	if err != nil {
		return nil, err
	}
	l := &loader{
		ix: &Index{db: db}, pause: func() {},
		statements: map[string]*sqlite3.Stmt{}, strings: newPoolWriter(stringPool), rests: newPoolWriter(restPool), shapes: map[shape]int64{},
		processes: map[int]bool{}, turns: map[int]bool{}, calls: map[string]bool{},
	}
	l.reader = summary.NewReader(run, judge.Options{OnEvent: l.add})
	if file == "" {
		l.exec(`PRAGMA temp_store = MEMORY`) // the disk may be full; otherwise a large sort spills to it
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
		l.pause()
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
	l.rests.flush(l)
	insertAll(l, "_events", len(eventRow{}), l.rows, bindEvent)
}

// commit brings every table, and the digest, up to the events added so far.
func (l *loader) commit() {
	d := l.reader.Digest()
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
	for _, c := range s.Calls() {
		if l.calls[c.ID] || l.turns[c.Turn] {
			l.insert(`INSERT INTO _calls VALUES (?, ?) ON CONFLICT DO UPDATE SET json = excluded.json`, c.ID, c)
		}
	}
	l.exec(`DELETE FROM _findings`)
	for _, f := range l.reader.Findings() {
		l.insert(`REPLACE INTO _findings VALUES (?, ?)`, f.ID, f)
	}
	clear(l.processes)
	clear(l.turns)
	clear(l.calls)
	l.ix.digest = d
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

// statement returns nil after an error.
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

// emptyEvent is how the JSON of an event without its stored columns begins.
var emptyEvent = func() []byte {
	text, _ := new(event.Event).AppendJSON(nil) // it has nothing that could fail
	return bytes.TrimSuffix(text, []byte("}"))
}()

// An eventRow has the columns of _events.
type eventRow [11]int64

func (l *loader) rowOf(e *event.Attributed) eventRow {
	return eventRow{
		e.Seq, int64(e.Time), l.shapeID(e), int64(e.PID), int64(e.Proc), e.Count,
		l.strings.id(e.Target), l.strings.id(e.Typed), l.strings.id(e.Dest), l.strings.id(e.Host), l.restID(e),
	}
}

func bindEvent(stmt *sqlite3.Stmt, first int, row *eventRow) (err error) {
	for i, n := range row {
		if n != 0 && err == nil {
			err = stmt.BindInt64(first+i, n)
		}
	}
	return err
}

func (l *loader) restID(e *event.Attributed) int64 {
	rest := *e.Event
	rest.Seq, rest.Time, rest.PID, rest.Proc, rest.Count = 0, 0, 0, 0, 0
	rest.Kind, rest.Op, rest.Error = "", "", ""
	rest.Target, rest.Typed, rest.Dest, rest.Host = "", "", "", ""
	var err error
	l.rest, err = rest.AppendJSON(l.rest[:0])
	if l.err = cmp.Or(l.err, err); err != nil || l.rest[len(emptyEvent)] != ',' {
		return 0
	}
	l.rest[len(emptyEvent)] = '{'
	return l.rests.id(string(l.rest[len(emptyEvent):]))
}

func (l *loader) shapeID(e *event.Attributed) int64 {
	s := shape{kind: e.Kind, op: e.Op, cause: e.Cause, error: e.Error, call: e.Call, agent: e.Agent, turn: e.Turn}
	for _, evidence := range e.Evidence {
		s.evidence += string(evidence)
	}
	id, known := l.shapes[s]
	if !known {
		id = int64(len(l.shapes) + 1)
		l.shapes[s] = id
		var evidence []byte
		if len(e.Evidence) > 0 {
			evidence, _ = json.Marshal(e.Evidence) // strings cannot fail
		}
		l.insert(`INSERT INTO _shapes VALUES (?, ?, ?, nullif(?, ''), nullif(?, ''), nullif(?, ''), nullif(?, ''), nullif(?, ''), nullif(?, 0), NULL)`,
			id, string(e.Kind), string(e.Op), e.Error, string(e.Cause), e.Call, string(evidence), e.Agent, e.Turn)
	}
	return id
}
