package index

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"tattle/internal/event"
)

// An access is one way to use a path. Files counts events by it, and a FileFilter selects
// them by it, so that a count and its list agree.
type access struct {
	name   string
	test   string // an SQL condition on a row of _classes
	onDest bool   // the path is the event's dest, if it has one
	total  func(*File) *int64
}

// accesses has a counterpart for exported pages, in page/src/fileFilter.ts.
var accesses = []access{
	{"read", "error IS NULL AND op IN ('read', 'list')", false, func(f *File) *int64 { return &f.Reads }},
	{"write", "error IS NULL AND op NOT IN ('read', 'list', 'delete')", true, func(f *File) *int64 { return &f.Writes }},
	{"delete", "error IS NULL AND op IN ('delete', 'rename')", false, func(f *File) *int64 { return &f.Deletes }},
	{"refused", "error NOT IN ('ENOENT', 'ENOTDIR', 'ENXIO', 'EEXIST')", false, func(f *File) *int64 { return &f.Refused }},
}

const isAccess = "kind = 'file' AND op != 'lock'"

// A File sums up what was done to one path. A rename deletes one and writes another.
type File struct {
	Path    string `json:"path"`
	Reads   int64  `json:"reads,omitempty"`
	Writes  int64  `json:"writes,omitempty"`
	Deletes int64  `json:"deletes,omitempty"`
	// Refused counts the attempts that failed, other than for what is missing or is already there.
	Refused int64 `json:"refused,omitempty"`
	// Housekeeping is set if every action on the path was an agent's housekeeping.
	Housekeeping bool `json:"housekeeping,omitempty"`
	// Counts splits the four totals by cause, and gives the number of events behind them.
	Counts []AccessCount `json:"counts"`
}

// An AccessCount counts a path's events of one access: either housekeeping, or all the rest.
type AccessCount struct {
	Access       string `json:"access"`
	Housekeeping bool   `json:"housekeeping,omitempty"`
	Events       int64  `json:"events"`
	// Repeats is how many more actions there were than events, since one event can stand for many.
	Repeats int64 `json:"repeats,omitempty"`
}

func (f *File) add(a access, housekeeping bool, events, actions int64) {
	*a.total(f) += actions
	f.Housekeeping = f.Housekeeping && housekeeping
	i := slices.IndexFunc(f.Counts, func(c AccessCount) bool { return c.Access == a.name && c.Housekeeping == housekeeping })
	if i < 0 {
		i, f.Counts = len(f.Counts), append(f.Counts, AccessCount{Access: a.name, Housekeeping: housekeeping})
	}
	f.Counts[i].Events += events
	f.Counts[i].Repeats += actions - events
}

// Files lists, by path, the files and directories that the run touched.
func (ix *Index) Files() ([]File, error) {
	var bits []string // bit i of a class is set if its events have access i
	for i, a := range accesses {
		bits = append(bits, fmt.Sprintf("iif(%s, %d, 0)", a.test, 1<<i))
	}
	files := map[string]*File{}
	err := ix.each(`WITH c AS MATERIALIZED (SELECT id, cause IS ? AS housekeeping, `+strings.Join(bits, " | ")+` AS bits FROM _classes WHERE `+isAccess+`)
		SELECT (SELECT text FROM _strings WHERE id = target), (SELECT text FROM _strings WHERE id = dest), housekeeping, bits, n, actions
		FROM (SELECT e.target, e.dest, housekeeping, bits, count(*) AS n, sum(ifnull(e.count, 1)) AS actions
			FROM _events e CROSS JOIN c ON c.id = e.class GROUP BY 1, 2, 3, 4)`,
		[]any{string(event.ByHousekeeping)},
		func(row *sqlite3.Stmt) error {
			target, dest := row.ColumnText(0), row.ColumnText(1)
			for i, a := range accesses {
				path := target
				if a.onDest && dest != "" {
					path = dest
				}
				if path == "" || row.ColumnInt(3)&(1<<i) == 0 {
					continue
				}
				if files[path] == nil {
					files[path] = &File{Path: path, Housekeeping: true}
				}
				files[path].add(a, row.ColumnBool(2), row.ColumnInt64(4), row.ColumnInt64(5))
			}
			return nil
		})
	list := make([]File, 0, len(files))
	for _, path := range slices.Sorted(maps.Keys(files)) {
		list = append(list, *files[path])
	}
	return list, err
}

// A FileFilter selects the file events that Files counts at a path or below it. The zero
// value selects every event.
type FileFilter struct {
	Path   string   // literal, and not a glob
	Access string   // read, write, delete or refused; without it, any file event on the path
	Except []string // "workspace" or "home": the paths in that directory do not count
}

// Check reports a value that can match nothing in any run.
func (f FileFilter) Check() error {
	if f.Access != "" && !slices.ContainsFunc(accesses, func(a access) bool { return a.name == f.Access }) {
		return fmt.Errorf("unknown access %q: use read, write, delete or refused", f.Access)
	}
	for _, name := range f.Except {
		if name != "workspace" && name != "home" {
			return fmt.Errorf("unknown directory %q for except: use workspace or home", name)
		}
	}
	return nil
}

func (w *whereBuilder) addFileFilter(f FileFilter) {
	if f.Path == "" && f.Access == "" && len(f.Except) == 0 {
		return
	}
	class, columns := "kind = 'file'", []string{"e.target", "e.dest"}
	for _, a := range accesses {
		if a.name != f.Access {
			continue
		}
		if class, columns = isAccess+" AND "+a.test, columns[:1]; a.onDest {
			columns[0] = "ifnull(e.dest, e.target)"
		}
	}
	w.anyOf(w.classCondition(class)...)

	// "0" is the character after "/".
	within := func(dir string) string {
		return w.bind("(text = ? OR ", dir) + w.bind("text >= ? || '/' AND text < ? || '0')", strings.TrimSuffix(dir, "/"))
	}
	test, sum := "1", w.ix.Summary()
	if f.Path != "" {
		test = within(f.Path)
	}
	for name, dir := range map[string]string{"workspace": sum.Workspace, "home": sum.Home} {
		if dir != "" && slices.Contains(f.Except, name) {
			test += " AND NOT " + within(dir)
		}
	}
	for i, column := range columns {
		columns[i] = column + " IN (SELECT id FROM _strings WHERE " + test + ")"
	}
	w.anyOf(columns...)
}
