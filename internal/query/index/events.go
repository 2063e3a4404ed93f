package index

import (
	"encoding/json"
	"errors"
	"iter"

	"github.com/ncruces/go-sqlite3"

	"tattle/internal/event"
)

var errStopped = errors.New("stopped")

// Events yields, in order, the events that f selects. An error is the last thing yielded.
func (ix *Index) Events(f Filter) iter.Seq2[*event.Attributed, error] {
	return func(yield func(*event.Attributed, error) bool) {
		where, args, err := ix.where(f)
		if err == nil {
			err = ix.each(`SELECT e.seq, e.time, e.pid, e.proc, e.count, (SELECT text FROM _extras WHERE id = e.extra),
				c.kind, c.op, c.error, c.cause, c.call, c.evidence, c.agent, c.turn,
				(SELECT text FROM _strings WHERE id = e.target), (SELECT text FROM _strings WHERE id = e.typed),
				(SELECT text FROM _strings WHERE id = e.dest), (SELECT text FROM _strings WHERE id = e.host)
				FROM _events e CROSS JOIN _classes c ON c.id = e.class WHERE `+where, args,
				func(row *sqlite3.Stmt) error {
					e, err := scanEvent(row)
					if err == nil && !yield(e, nil) {
						return errStopped
					}
					return err
				})
		}
		if err != nil && !errors.Is(err, errStopped) {
			yield(nil, err)
		}
	}
}

func scanEvent(row *sqlite3.Stmt) (e *event.Attributed, err error) {
	e = new(event.Attributed)
	if extra := row.ColumnRawText(5); len(extra) == 0 {
		e.Event = new(event.Event)
	} else if e.Event, err = event.Parse(extra); err != nil {
		return nil, err
	}
	e.Seq, e.Time = row.ColumnInt64(0), event.Time(row.ColumnInt64(1))
	e.PID, e.Proc, e.Count = row.ColumnInt(2), row.ColumnInt(3), row.ColumnInt64(4)
	e.Kind, e.Op, e.Error = event.Kind(row.ColumnText(6)), event.Op(row.ColumnText(7)), row.ColumnText(8)
	e.Cause, e.Call, e.Agent, e.Turn = event.Cause(row.ColumnText(9)), row.ColumnText(10), row.ColumnText(12), row.ColumnInt(13)
	e.Target, e.Typed, e.Dest, e.Host = row.ColumnText(14), row.ColumnText(15), row.ColumnText(16), row.ColumnText(17)
	if evidence := row.ColumnRawText(11); len(evidence) > 0 {
		err = json.Unmarshal(evidence, &e.Evidence)
	}
	return e, err
}

// Collect returns the events that f selects.
func (ix *Index) Collect(f Filter) ([]*event.Attributed, error) {
	events := []*event.Attributed{}
	for e, err := range ix.Events(f) {
		if err != nil {
			return nil, err
		}
		events = append(events, e)
	}
	return events, nil
}

// Seqs returns the numbers of the events that f selects.
func (ix *Index) Seqs(f Filter) ([]int64, error) {
	where, args, err := ix.where(f)
	if err != nil {
		return nil, err
	}
	return ix.queryInts("SELECT e.seq FROM _events e WHERE "+where, args)
}

// queryInts runs a query whose rows are single integers.
func (ix *Index) queryInts(query string, args []any) ([]int64, error) {
	numbers := []int64{}
	err := ix.each(query, args, func(row *sqlite3.Stmt) error {
		numbers = append(numbers, row.ColumnInt64(0))
		return nil
	})
	return numbers, err
}
