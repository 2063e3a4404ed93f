package index

import (
	"errors"
	"fmt"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"tattle/internal/sys/textfile"
)

// A QueryError is a mistake in a user's SQL, or a statement that is not allowed.
type QueryError struct{ Reason string }

func (e *QueryError) Error() string { return e.Reason }

// SQL runs one statement that only reads. It calls header with the names of the
// columns, and then row with each row's values: nil, int64, float64, string or []byte.
func (ix *Index) SQL(query string, header func([]string), row func([]any) error) error {
	query = textfile.Decode(query)
	if strings.Contains(strings.ToLower(query), "changes") {
		if err := ix.loadChanges(); err != nil {
			return err
		}
	}
	return ix.answer(query, header, row)
}

func (ix *Index) answer(query string, header func([]string), row func([]any) error) error {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	if err := ix.db.SetAuthorizer(authorizeReads); err != nil {
		return err
	}
	defer ix.db.SetAuthorizer(nil) //nolint:errcheck // it cannot fail on a connection that has just taken one
	stmt, err := ix.prepareOne(query)
	if err != nil {
		return err
	}
	defer stmt.Close()
	names := make([]string, stmt.ColumnCount())
	for i := range names {
		names[i] = stmt.ColumnName(i)
	}
	header(names)
	for stmt.Step() {
		values := make([]any, len(names))
		if err := stmt.Columns(values...); err != nil {
			return err
		}
		if err := row(values); err != nil {
			return err
		}
	}
	return ix.asQueryError(stmt.Err())
}

var errReadOnly = &QueryError{"the record is read-only: only SELECT is allowed"}

func (ix *Index) prepareOne(query string) (*sqlite3.Stmt, error) {
	stmt, tail, err := ix.db.Prepare(query)
	if err != nil {
		return nil, ix.asQueryError(err)
	}
	if stmt == nil {
		return nil, &QueryError{"the query is empty: try \"SELECT op, count(*) FROM events GROUP BY op\""}
	}
	next, _, err := ix.db.Prepare(tail)
	next.Close()
	switch {
	case !stmt.ReadOnly(): // SQLite does not call the authorizer for VACUUM
		err = errReadOnly
	case next != nil || err != nil:
		err = &QueryError{"give one statement at a time"}
	default:
		return stmt, nil
	}
	stmt.Close()
	return nil, err
}

// asQueryError turns the errors that a query can cause into QueryErrors.
func (ix *Index) asQueryError(err error) error {
	if err == nil {
		return nil
	}
	reason := strings.TrimPrefix(err.Error(), "sqlite3: SQL logic error: ")
	switch {
	case errors.Is(err, sqlite3.AUTH) || strings.HasPrefix(reason, "cannot modify") || strings.HasSuffix(reason, "may not be modified"):
		return errReadOnly
	case !errors.Is(err, sqlite3.ERROR):
		return ix.removeIfCorrupt(err)
	case strings.HasPrefix(reason, "no such table"):
		return &QueryError{reason + ": the views are events, processes, calls, turns, findings, changes and change_events, and with --all also runs"}
	case reason == "no such column: run":
		return &QueryError{reason + ": the views have it with --all"}
	case strings.HasPrefix(reason, "no such column"):
		return &QueryError{fmt.Sprintf("%s (to list a view's columns: PRAGMA table_info(VIEW))", reason)}
	}
	return &QueryError{reason}
}

func authorizeReads(action sqlite3.AuthorizerActionCode, name, _, _, _ string) sqlite3.AuthorizerReturnCode {
	switch action {
	case sqlite3.AUTH_SELECT, sqlite3.AUTH_READ, sqlite3.AUTH_FUNCTION, sqlite3.AUTH_RECURSIVE:
		return sqlite3.AUTH_OK
	case sqlite3.AUTH_PRAGMA:
		if strings.EqualFold(name, "table_info") {
			return sqlite3.AUTH_OK
		}
	}
	return sqlite3.AUTH_DENY
}
