package index

import (
	"fmt"
	"reflect"
	"strings"

	"tattle/internal/analysis/story"
	"tattle/internal/event"
)

// An event is a few numbers: its strings, its combination of kind, op, error and
// attribution (its shape), and the JSON of what else it has (its rest) are kept
// once. Names with an underscore are not for users.
const tables = `
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
PRAGMA cache_size = -8192;
CREATE TABLE _meta (stamp TEXT, graph TEXT, digest TEXT);
CREATE TABLE _strings (id INTEGER PRIMARY KEY, text TEXT);
CREATE TABLE _rests (id INTEGER PRIMARY KEY, text TEXT);
CREATE TABLE _sketches (pool TEXT, first INTEGER, bits BLOB);
CREATE TABLE _shapes (id INTEGER PRIMARY KEY, kind TEXT, op TEXT, error TEXT,
	cause TEXT, call TEXT, evidence TEXT, agent TEXT, turn INTEGER, events INTEGER);
CREATE TABLE _events (seq INTEGER PRIMARY KEY, time INTEGER, shape INTEGER, pid INTEGER, proc INTEGER,
	count INTEGER, target INTEGER, typed INTEGER, dest INTEGER, host INTEGER, rest INTEGER);
CREATE TABLE _processes (id INTEGER PRIMARY KEY, json TEXT);
CREATE TABLE _turns (id INTEGER PRIMARY KEY, json TEXT);
CREATE TABLE _calls (id TEXT UNIQUE, json TEXT);
CREATE TABLE _findings (id TEXT UNIQUE, json TEXT);
`

// A live index has none of this.
const indexes = `
CREATE INDEX _shape ON _events (shape);
UPDATE _shapes SET events = (SELECT count(*) FROM _events WHERE shape = _shapes.id);
CREATE INDEX _target ON _events (target);
CREATE INDEX _typed ON _events (typed) WHERE typed IS NOT NULL;
CREATE INDEX _rest ON _events (rest) WHERE rest IS NOT NULL;
CREATE INDEX _dest ON _events (dest) WHERE dest IS NOT NULL;
CREATE INDEX _host ON _events (host) WHERE host IS NOT NULL;
`

// views has a column for each field of each type's JSON.
func views() string {
	stored := map[string]string{
		"time": `strftime('%Y-%m-%dT%H:%M:%S', e.time / 1000000000, 'unixepoch') || printf('.%09dZ', e.time % 1000000000)`,
		"seq":  "e.seq", "pid": "e.pid", "proc": "e.proc", "count": "e.count",
	}
	for _, name := range []string{"kind", "op", "error", "cause", "call", "evidence", "agent", "turn"} {
		stored[name] = "s." + name
	}
	for _, name := range []string{"target", "typed", "dest", "host"} {
		stored[name] = "(SELECT text FROM _strings WHERE id = e." + name + ")"
	}
	stored["target"] = "t.text" // a join, so that a search for one path can use its index
	// The + keeps SQLite from going through the events by shape, out of their order.
	return view[event.Attributed]("events", "r.text", stored,
		"_events e JOIN _shapes s ON s.id = +e.shape LEFT JOIN _strings t ON t.id = e.target LEFT JOIN _rests r ON r.id = e.rest") +
		view[Process]("processes", "json", nil, "_processes") +
		view[story.Turn]("turns", "json", nil, "_turns") +
		view[story.Call]("calls", "json", nil, "_calls") +
		view[event.Finding]("findings", "json", nil, "_findings")
}

func view[T any](name, source string, stored map[string]string, from string) string {
	var columns []string
	for _, f := range reflect.VisibleFields(reflect.TypeFor[T]()) {
		column, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if column == "" || column == "-" {
			continue
		}
		value := fmt.Sprintf("%s ->> '$.%s'", source, column)
		switch {
		case stored[column] != "":
			value = stored[column]
		case f.Type.Kind() == reflect.Bool:
			value = "ifnull(" + value + ", 0)"
		}
		columns = append(columns, fmt.Sprintf("%s AS %q", value, column))
	}
	return fmt.Sprintf("CREATE VIEW %s AS SELECT %s FROM %s;\n", name, strings.Join(columns, ", "), from)
}
