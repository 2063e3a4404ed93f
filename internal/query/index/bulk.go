package index

import (
	"strings"

	"github.com/ncruces/go-sqlite3"
)

// insertAll inserts rows with multi-row statements, because starting a statement costs
// SQLite about as much as inserting a row. bind is given the index of the row's first
// parameter. Parameters that it does not bind are NULL.
func insertAll[Row any](l *loader, table string, columns int, rows []Row, bind func(stmt *sqlite3.Stmt, first int, row *Row) error) {
	for _, size := range []int{32, 1} {
		if len(rows) < size {
			continue
		}
		values := "(?" + strings.Repeat(", ?", columns-1) + ")"
		stmt := l.statement("INSERT INTO " + table + " VALUES " + values + strings.Repeat(", "+values, size-1))
		for ; len(rows) >= size && l.err == nil; rows = rows[size:] {
			l.err = stmt.ClearBindings()
			for i := 0; i < size && l.err == nil; i++ {
				l.err = bind(stmt, 1+i*columns, &rows[i])
			}
			if l.err == nil {
				l.err = stmt.Exec()
			}
		}
	}
}
