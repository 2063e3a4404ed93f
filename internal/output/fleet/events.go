package fleet

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/query/index"
)

// An Event is a shipped event, as its journal has it and with its attribution.
type Event struct {
	*event.Attributed
	Run *Run
	// At is its time on the server's clock. Within a run it follows Seq.
	At event.Time
}

// AppendJSON adds the fields run, machine and at to the event's own.
func (e Event) AppendJSON(b []byte) ([]byte, error) {
	own := *e.Event
	own.Machine = e.Run.Machine
	b, err := (&event.Attributed{Event: &own, Attribution: e.Attribution}).AppendJSON(b)
	id, _ := json.Marshal(e.Run.ID) // quoted, because any machine can write it; a string always encodes
	return fmt.Appendf(b[:len(b)-1], `,"run":%s,"at":%q}`, id, e.At), err
}

// Events calls each for the events that match f, run by run. It ignores f.Limit: each
// stops it by returning an error.
func (db *DB) Events(ctx context.Context, runs []Run, f index.Filter, each func(Event) error) error {
	// The server sorts a whole page of runs before it returns a row. So the first page is
	// small, to show results soon, and later pages are large, to need few queries.
	for budget := int64(50_000); len(runs) > 0; budget = min(4*budget, 2_000_000) {
		n := 0
		for events := int64(0); n < min(len(runs), maxListed) && events < budget; n++ {
			events += runs[n].Events
		}
		_, ids := indexRuns(runs[:n])
		if err := db.events(ctx, runs[:n], f, "indexOf(["+ids+"], run), seq", each); err != nil {
			return err
		}
		runs = runs[n:]
	}
	return nil
}

// JobEvents is Events for a job, whose runs it merges by the server's clock.
func (db *DB) JobEvents(ctx context.Context, job *Job, f index.Filter, each func(Event) error) error {
	return db.events(ctx, job.Runs, f, "at, run, seq", each)
}

func (db *DB) events(ctx context.Context, runs []Run, f index.Filter, order string, each func(Event) error) error {
	condition, err := serverCondition(f)
	if err != nil {
		return err
	}
	byID, ids := indexRuns(runs)
	matchers, seen := map[string]func(Event) bool{}, map[string]int64{}
	var row eventRow
	query := fmt.Sprintf("SELECT %s FROM %s WHERE run IN (%s) AND %s ORDER BY %s", eventColumns, db.table(tables[eventRows].name), ids, condition, order)
	return db.Select(ctx, query, func() error {
		// Skipping a duplicate row here is much faster than FINAL.
		run := byID[row.run]
		if run == nil || row.columns.Seq <= seen[row.run] || row.columns.Seq > run.Events {
			return nil
		}
		seen[row.run] = row.columns.Seq
		e, err := row.event()
		if err == nil && matchers[row.run] == nil {
			matchers[row.run], err = matcher(f, run)
		}
		if found := (Event{e, run, row.at}); err == nil && matchers[row.run](found) {
			return each(found)
		}
		return err
	}, row.into()...)
}

// Copy downloads a run, so that any reader of local runs can read it. The copy is an
// unlinked file, which lasts until file is closed or tattle exits.
func (db *DB) Copy(ctx context.Context, run Run) (_ *journal.Run, file io.Closer, err error) {
	f, err := os.CreateTemp("", "tattle-fleet-")
	if err != nil {
		return nil, nil, err
	}
	var copied *journal.Run
	if err = errors.Join(os.Remove(f.Name()), db.write(ctx, run, f)); err == nil {
		copied, err = journal.OpenCopy(f, run.State, run.Protected)
	}
	if err != nil {
		f.Close()
		return nil, nil, err
	}
	return copied, f, nil
}

func (db *DB) write(ctx context.Context, run Run, to io.Writer) error {
	w := bufio.NewWriter(to)
	var count int64
	var sawDamage bool
	put := func(e *event.Attributed) error {
		line, err := e.AppendJSON(w.AvailableBuffer())
		_, _ = w.Write(append(line, '\n')) // Flush reports it
		return err
	}
	err := db.events(ctx, []Run{run}, index.Filter{}, "seq", func(e Event) error {
		count, sawDamage = count+1, sawDamage || e.Op == event.Damaged
		return put(e.Attributed)
	})
	// The gap was not shipped if the database already had an event with its number.
	if err == nil && run.Damage != "" && !sawDamage {
		err = put(&event.Attributed{Event: journal.DamageGap(count+1, run.End.Add(-run.ClockOffset), run.Damage)})
	}
	if err == nil && count != run.Events {
		return fmt.Errorf("%s holds %d of the %d events of run %s: `tattle ship --again` on %s sends them anew", db, count, run.Events, run.ID, run.Machine)
	}
	return errors.Join(err, w.Flush())
}
