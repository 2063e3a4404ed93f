package index

import (
	"fmt"
	"iter"
	"reflect"
	"strings"

	"tattle/internal/analysis/story"
	"tattle/internal/event"
)

// tables is the schema. It is dictionary-encoded: a row of _events is only integers.
// Paths and hosts are in _strings, each combination of kind, op, error and attribution
// is in _classes, and the JSON of an event's other fields is in _extras. Names that
// start with an underscore are private; users query the views.
const tables = `
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
PRAGMA cache_size = -8192;
CREATE TABLE _meta (key TEXT, graph TEXT, summary TEXT, needs TEXT);
CREATE TABLE _strings (id INTEGER PRIMARY KEY, text TEXT);
CREATE TABLE _extras (id INTEGER PRIMARY KEY, text TEXT);
CREATE TABLE _bloom_filters (pool TEXT, first INTEGER, bits BLOB);
CREATE TABLE _classes (id INTEGER PRIMARY KEY, kind TEXT, op TEXT, error TEXT,
	cause TEXT, call TEXT, evidence TEXT, agent TEXT, turn INTEGER, events INTEGER);
CREATE TABLE _events (seq INTEGER PRIMARY KEY, time INTEGER, class INTEGER, pid INTEGER, proc INTEGER,
	count INTEGER, target INTEGER, typed INTEGER, dest INTEGER, host INTEGER, extra INTEGER);
CREATE TABLE _processes (id INTEGER PRIMARY KEY, json TEXT);
CREATE TABLE _turns (id INTEGER PRIMARY KEY, json TEXT);
CREATE TABLE _calls (id TEXT UNIQUE, json TEXT);
CREATE TABLE _findings (id TEXT UNIQUE, json TEXT);
`

// indexes is run once all events are loaded. A live index goes without it.
const indexes = `
CREATE INDEX _class ON _events (class);
UPDATE _classes SET events = (SELECT count(*) FROM _events WHERE class = _classes.id);
CREATE INDEX _target ON _events (target);
CREATE INDEX _typed ON _events (typed) WHERE typed IS NOT NULL;
CREATE INDEX _extra ON _events (extra) WHERE extra IS NOT NULL;
CREATE INDEX _dest ON _events (dest) WHERE dest IS NOT NULL;
CREATE INDEX _host ON _events (host) WHERE host IS NOT NULL;
`

// views returns the SQL that creates the public views. Each has a column for every JSON
// field of its Go type.
func views() string {
	stored := map[string]string{
		"time": `strftime('%Y-%m-%dT%H:%M:%S', e.time / 1000000000, 'unixepoch') || printf('.%09dZ', e.time % 1000000000)`,
		"seq":  "e.seq", "pid": "e.pid", "proc": "e.proc", "count": "e.count",
	}
	for _, name := range []string{"kind", "op", "error", "cause", "call", "evidence", "agent", "turn"} {
		stored[name] = "c." + name
	}
	for _, name := range []string{"target", "typed", "dest", "host"} {
		stored[name] = "(SELECT text FROM _strings WHERE id = e." + name + ")"
	}
	stored["target"] = "t.text" // a join, so that a search for one path can use its index
	// The unary + keeps SQLite from scanning the events by class, which would lose their
	// order.
	const events = "_events e JOIN _classes c ON c.id = +e.class LEFT JOIN _strings t ON t.id = e.target LEFT JOIN _extras x ON x.id = e.extra"
	return view[event.Attributed]("events", "x.text", stored, events+" WHERE c.kind != 'change'") +
		view[event.Attributed]("change_events", "x.text", stored, events+" WHERE c.kind = 'change'") +
		view[Process]("processes", "json", nil, "_processes") +
		view[story.Turn]("turns", "json", nil, "_turns") +
		view[callRow]("calls", "json", nil, "_calls") +
		view[event.Finding]("findings", "json", nil, "_findings")
}

// view returns the SQL for the view of T. A column is the expression in stored, if there
// is one, and is otherwise extracted from the JSON in the column source.
func view[T any](name, source string, stored map[string]string, from string) string {
	var columns []string
	for column, kind := range columnsOf[T]() {
		value := fmt.Sprintf("%s ->> '$.%s'", source, column)
		switch {
		case stored[column] != "":
			value = stored[column]
		case kind == reflect.Bool:
			value = "ifnull(" + value + ", 0)"
		}
		columns = append(columns, fmt.Sprintf("%s AS %q", value, column))
	}
	return fmt.Sprintf("CREATE VIEW %s AS SELECT %s FROM %s;\n", name, strings.Join(columns, ", "), from)
}

// columnsOf yields the name and the kind of each JSON field of T.
func columnsOf[T any]() iter.Seq2[string, reflect.Kind] {
	return func(yield func(string, reflect.Kind) bool) {
		for _, f := range reflect.VisibleFields(reflect.TypeFor[T]()) {
			if column, _, _ := strings.Cut(f.Tag.Get("json"), ","); column != "" && column != "-" && !yield(column, f.Type.Kind()) {
				return
			}
		}
	}
}
