package index

import (
	"maps"
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"tattle/internal/event"
)

// A File sums up what was done to one path. A rename deletes one and writes another.
type File struct {
	Path    string `json:"path"`
	Reads   int64  `json:"reads,omitempty"`
	Writes  int64  `json:"writes,omitempty"`
	Deletes int64  `json:"deletes,omitempty"`
	// Refused counts the attempts that failed, apart from ENOENT, ENOTDIR and EEXIST.
	Refused int64 `json:"refused,omitempty"`
	// Housekeeping is set if every action on the path was an agent's housekeeping.
	Housekeeping bool `json:"housekeeping,omitempty"`
}

// Files lists, by path, the files and directories that the run touched.
func (ix *Index) Files() ([]File, error) {
	files := map[string]File{}
	add := func(path string, cause event.Cause, change func(*File)) {
		f, known := files[path]
		f.Path, f.Housekeeping = path, cause == event.ByHousekeeping && (f.Housekeeping || !known)
		if change(&f); path != "" {
			files[path] = f
		}
	}
	err := ix.each(`SELECT (SELECT text FROM _strings WHERE id = target), (SELECT text FROM _strings WHERE id = dest), op, cause, failed, n
		FROM (SELECT e.target, e.dest, c.op, c.cause, c.error NOT NULL AS failed, sum(ifnull(e.count, 1)) AS n
			FROM _events e CROSS JOIN _classes c ON c.id = e.class
			WHERE c.kind = 'file' AND c.op != 'lock' AND ifnull(c.error, '') NOT IN ('ENOENT', 'ENOTDIR', 'EEXIST')
			GROUP BY 1, 2, 3, 4, 5)`, nil,
		func(row *sqlite3.Stmt) error {
			target, dest, op := row.ColumnText(0), row.ColumnText(1), event.Op(row.ColumnText(2))
			cause, n := event.Cause(row.ColumnText(3)), row.ColumnInt64(5)
			switch {
			case row.ColumnBool(4):
				add(target, cause, func(f *File) { f.Refused += n })
				return nil
			case op == event.Read || op == event.List:
				add(target, cause, func(f *File) { f.Reads += n })
			case op == event.Delete || op == event.Rename:
				add(target, cause, func(f *File) { f.Deletes += n })
			case dest == "":
				dest = target
			}
			add(dest, cause, func(f *File) { f.Writes += n })
			return nil
		})
	list := slices.AppendSeq([]File{}, maps.Values(files))
	slices.SortFunc(list, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	return list, err
}
