package index

import (
	"tattle/internal/analysis/proctable"
)

// A Process is a proctable.Process whose JSON also lists every program that it ran.
type Process struct {
	proctable.Process
	Execs []proctable.Program `json:"execs,omitempty"`
}

// Processes lists the run's processes in the order in which they began.
func (ix *Index) Processes() ([]Process, error) {
	return list[Process](ix, `SELECT json FROM _processes ORDER BY id`)
}

// Lineage returns a process's ancestors, the oldest first, and then the process itself.
func (ix *Index) Lineage(proc int) ([]Process, error) {
	return list[Process](ix, `WITH RECURSIVE up (json, depth) AS (
			SELECT json, 0 FROM _processes WHERE id = ?
			UNION ALL SELECT p.json, depth + 1 FROM up JOIN _processes p ON p.id = up.json ->> '$.parent')
		SELECT json FROM up ORDER BY depth DESC`, proc)
}
