package index

import (
	"github.com/ncruces/go-sqlite3"

	"tattle/internal/query/summary"
)

// loadChanges fills the view changes. Whether a change can be undone depends on the store of
// contents as it is now, so the view is temporary, and never cached. ix must not be locked.
func (ix *Index) loadChanges() error {
	sum, err := ix.Summary().WithAllChanges(ix.run)
	if err != nil {
		return err
	}
	sum = sum.WithContents(ix.run)
	ix.mu.Lock()
	defer ix.mu.Unlock()
	if !ix.hasChanges {
		stored := map[string]string{"from": "nullif(json ->> '$.from', '')"}
		schema := `PRAGMA temp_store = MEMORY; CREATE TEMP TABLE _changes (json TEXT);` + view[summary.Change]("temp.changes", "json", stored, "_changes")
		if err := ix.db.Exec(schema); err != nil {
			return err
		}
		ix.hasChanges = true
	}
	if err := ix.db.Exec(`DELETE FROM _changes`); err != nil {
		return err
	}
	return insertJSON(ix.db, "_changes", sum.Changes)
}

// insertJSON inserts each value into a table whose only column is its JSON.
func insertJSON[T any](db *sqlite3.Conn, table string, values []T) error {
	stmt, _, err := db.Prepare("INSERT INTO " + table + " VALUES (?)")
	if err != nil {
		return err
	}
	defer stmt.Close()
	for i := range values {
		if err := stmt.BindJSON(1, &values[i]); err != nil {
			return err
		}
		if err := stmt.Exec(); err != nil {
			return err
		}
	}
	return nil
}

// needsOf returns the Needs of each change, which a summary's JSON leaves out.
func needsOf(sum *summary.Run) [][]string {
	needs := make([][]string, len(sum.Changes))
	for i, c := range sum.Changes {
		needs[i] = c.Needs
	}
	return needs
}
