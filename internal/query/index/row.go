package index

import (
	"cmp"
	"encoding/json"

	"github.com/ncruces/go-sqlite3"

	"tattle/internal/event"
)

// An eventClass is a row of _classes: the fields that many events have in common.
type eventClass struct {
	kind                         event.Kind
	op                           event.Op
	cause                        event.Cause
	error, call, evidence, agent string
	turn                         int
}

// An eventRow has the columns of _events.
type eventRow [11]int64

func (l *loader) rowOf(e *event.Attributed) eventRow {
	return eventRow{
		e.Seq, int64(e.Time), l.classID(e), int64(e.PID), int64(e.Proc), e.Count,
		l.strings.id(e.Target), l.strings.id(e.Typed), l.strings.id(e.Dest), l.strings.id(e.Host), l.extraID(e.Event),
	}
}

// bindEvent binds a row's numbers, and leaves a zero as NULL.
func bindEvent(stmt *sqlite3.Stmt, first int, row *eventRow) (err error) {
	for i, n := range row {
		if n != 0 && err == nil {
			err = stmt.BindInt64(first+i, n)
		}
	}
	return err
}

// extraID interns the JSON of the fields of e that have no column, and returns its id,
// or 0 if they are all empty.
func (l *loader) extraID(e *event.Event) int64 {
	extra := *e
	extra.Seq, extra.Time, extra.PID, extra.Proc, extra.Count = 0, 0, 0, 0, 0
	extra.Kind, extra.Op, extra.Error = "", "", ""
	extra.Target, extra.Typed, extra.Dest, extra.Host = "", "", "", ""
	var err error
	l.extraJSON, err = extra.AppendJSON(l.extraJSON[:0])
	if l.err = cmp.Or(l.err, err); err != nil || l.extraJSON[len(l.emptyPrefix)] != ',' {
		return 0
	}
	l.extraJSON[len(l.emptyPrefix)] = '{'
	return l.extras.id(string(l.extraJSON[len(l.emptyPrefix):]))
}

// classID returns the id of e's class, and inserts the class if it is new.
func (l *loader) classID(e *event.Attributed) int64 {
	class := eventClass{kind: e.Kind, op: e.Op, cause: e.Cause, error: e.Error, call: e.Call, agent: e.Agent, turn: e.Turn}
	for _, evidence := range e.Evidence {
		class.evidence += string(evidence)
	}
	id, known := l.classes[class]
	if !known {
		id = int64(len(l.classes) + 1)
		l.classes[class] = id
		var evidence []byte
		if len(e.Evidence) > 0 {
			evidence, _ = json.Marshal(e.Evidence) // strings cannot fail
		}
		l.insert(`INSERT INTO _classes VALUES (?, ?, ?, nullif(?, ''), nullif(?, ''), nullif(?, ''), nullif(?, ''), nullif(?, ''), nullif(?, 0), NULL)`,
			id, string(e.Kind), string(e.Op), e.Error, string(e.Cause), e.Call, string(evidence), e.Agent, e.Turn)
	}
	return id
}
