package index

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"tattle/internal/analysis/story"
	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/query/summary"
	"tattle/internal/sys/textfile"
)

// A Union answers SQL over many runs. It has the views of an Index, each with a column run in
// front, and the view runs.
//
// SQLite can attach only a few databases at once. So a Union copies the rows and columns that
// a query needs, one run at a time, into a temporary database on disk.
type Union struct {
	Runs []*journal.Run
	// Describe returns the rows of the view runs.
	Describe func([]*journal.Run) ([]summary.RunInfo, error)
	// Report is called for each run whose index is opened, with its summary or with the
	// reason why the run is left out.
	Report func(*journal.Run, *summary.Run, error)
}

const runColumn = "run"

// A viewSpec is the name and the columns of a Union's view.
type viewSpec struct {
	name    string
	columns []string
}

func specOf[T any](name string) viewSpec {
	spec := viewSpec{name, []string{runColumn}}
	for column := range columnsOf[T]() {
		spec.columns = append(spec.columns, column)
	}
	return spec
}

// SQL is like [Index.SQL].
func (u *Union) SQL(query string, header func([]string), row func([]any) error) error {
	query = textfile.Decode(query)
	needs, err := plan(query, []viewSpec{
		specOf[summary.RunInfo]("runs"), specOf[event.Attributed]("events"), specOf[event.Attributed]("change_events"),
		specOf[Process]("processes"), specOf[story.Turn]("turns"), specOf[callRow]("calls"),
		specOf[event.Finding]("findings"), specOf[summary.Change]("changes"),
	})
	if err != nil {
		return err
	}
	db, err := connect("") // SQLite deletes the file
	if err != nil {
		return err
	}
	all := &Index{db: db}
	defer all.Close()
	if err := u.load(db, needs[0], needs[1:]); err != nil {
		return fmt.Errorf("gather the runs in a temporary file: %w", err)
	}
	return all.answer(query, header, row)
}

func (u *Union) load(db *sqlite3.Conn, runs *need, views []*need) error {
	schema := `PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -16384; BEGIN;
		CREATE TABLE _runs (json TEXT);` + view[struct {
		Run string `json:"run"`
		summary.RunInfo
	}]("runs", "json", map[string]string{runColumn: "json ->> '$.id'"}, "_runs")
	for _, n := range views {
		var columns, declared []string
		for _, column := range n.columns {
			if slices.Contains(n.loaded(), column) {
				columns, declared = append(columns, fmt.Sprintf("%q", column)), append(declared, fmt.Sprintf("%q %s", column, typeOf(n.name, column)))
			} else {
				columns = append(columns, fmt.Sprintf("NULL AS %q", column))
			}
		}
		schema += fmt.Sprintf("CREATE TABLE _%s (%s); CREATE VIEW %[1]s AS SELECT %[3]s FROM _%[1]s;", n.name, strings.Join(declared, ", "), strings.Join(columns, ", "))
	}
	if err := db.Exec(schema); err != nil {
		return err
	}
	infos, err := u.Describe(u.needed(runs))
	if err == nil {
		err = insertJSON(db, "_runs", infos)
	}
	if err != nil {
		return err
	}
	for _, run := range u.needed(views...) {
		if err := u.loadRun(db, run, views); err != nil {
			return err
		}
	}
	return db.Exec("COMMIT")
}

// typeOf returns the type of a column in an Index's view. It decides how SQLite compares values,
// so that proc = '5' means the same in a Union. A column that is extracted from JSON has none.
func typeOf(view, column string) string {
	switch {
	case view != "events" && view != "change_events":
	case slices.Contains(integerColumns, column):
		return "INTEGER"
	case slices.Contains(textColumns, column):
		return "TEXT"
	}
	return ""
}

var (
	integerColumns = []string{"seq", "pid", "proc", "count", "turn"}
	textColumns    = []string{"kind", "op", "error", "cause", "call", "evidence", "agent", "target", "typed", "dest", "host"}
)

// needed returns the runs that may have a row that any of the views needs.
func (u *Union) needed(views ...*need) []*journal.Run {
	return slices.DeleteFunc(slices.Clone(u.Runs), func(run *journal.Run) bool {
		return !slices.ContainsFunc(views, func(n *need) bool {
			condition, _ := n.condition(run.ID)
			return condition != ""
		})
	})
}

// loadRun copies all that is needed of a run, or nothing. It returns only an error of db.
func (u *Union) loadRun(db *sqlite3.Conn, run *journal.Run, views []*need) error {
	ix, err := Open(run)
	if err != nil {
		u.Report(run, nil, err)
		return nil
	}
	defer ix.Close()
	for _, n := range views {
		readErr, writeErr := copyRows(db, ix, n)
		if writeErr != nil {
			return writeErr
		}
		if readErr != nil {
			u.Report(run, nil, readErr)
			for _, n := range views {
				err = cmp.Or(err, db.Exec(fmt.Sprintf("DELETE FROM _%s WHERE run = %s", n.name, sqlite3.Quote(run.ID))))
			}
			return err
		}
	}
	u.Report(run, ix.Summary(), nil)
	return nil
}

// copyRows copies the needed rows of one of ix's views to db.
func copyRows(db *sqlite3.Conn, ix *Index, n *need) (readErr, writeErr error) {
	condition, args := n.condition(ix.run.ID)
	if condition == "" {
		return nil, nil
	}
	if n.name == "changes" {
		if err := ix.loadChanges(); err != nil {
			return err, nil
		}
	}
	columns := n.loaded()
	insert, _, err := db.Prepare(fmt.Sprintf("INSERT INTO _%s VALUES (?%s)", n.name, strings.Repeat(", ?", len(columns)-1)))
	if err != nil {
		return nil, err
	}
	defer insert.Close()
	values := make([]any, len(columns))
	query := fmt.Sprintf("SELECT %s FROM (SELECT %s AS run, * FROM %s) WHERE %s", quoteColumns(columns), sqlite3.Quote(ix.run.ID), n.name, condition)
	readErr = ix.each(query, args, func(row *sqlite3.Stmt) error {
		if err := row.Columns(values...); err != nil {
			return err
		}
		if writeErr = bind(insert, values...); writeErr == nil {
			writeErr = insert.Exec()
		}
		return writeErr
	})
	return readErr, writeErr
}
