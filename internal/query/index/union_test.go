package index

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/query/summary"
	"tattle/test/sample"
)

func TestUnion(t *testing.T) {
	// SQLite attaches ten databases. Run i writes i+1 files, in a call that has the same id in all.
	const count = 12
	store, opened := t.TempDir(), 0
	var unreadable []string
	u := Union{
		Describe: func(runs []*journal.Run) (infos []summary.RunInfo, _ error) {
			for _, run := range runs {
				infos = append(infos, summary.InfoOf(run))
			}
			return infos, nil
		},
		Report: func(run *journal.Run, _ *summary.Run, err error) {
			if opened++; err != nil {
				unreadable = append(unreadable, run.ID)
			}
		},
	}
	for i := range count {
		r := sample.Begin(t, store, fmt.Sprint("r", i), sample.Start.Add(time.Duration(i)*time.Hour))
		r.Prompt("Go")
		r.Shell("", fmt.Sprint("make t", i), func(proc int) string {
			for n := range i + 1 {
				r.File(proc, event.Write, fmt.Sprint("f", n))
			}
			return "ok"
		})
		u.Runs = append(u.Runs, r.End(""))
	}
	ask := func(query string) (string, error) {
		var rows []any
		opened = 0
		err := u.SQL(query, func([]string) {}, func(row []any) error {
			rows = append(rows, row)
			return nil
		})
		return fmt.Sprint(rows), err
	}
	const writes = "op = 'write'"
	for _, c := range []struct {
		name, query, want string
		opened            int
	}{
		{"an aggregate", "SELECT count(*), count(DISTINCT run), count(DISTINCT target) FROM events WHERE " + writes, "[[78 12 12]]", count},
		{"a join", "SELECT c.command, count(*) FROM events e JOIN calls c ON c.run = e.run AND c.id = e.call WHERE " + writes + " GROUP BY 1 ORDER BY 2 DESC LIMIT 1", "[[make t11 12]]", count},
		{"USING", "SELECT count(*) FROM events JOIN calls USING (run, turn, agent) WHERE " + writes, "[[78]]", count},
		{"two scans of one view", "SELECT (SELECT count(*) FROM events WHERE " + writes + "), (SELECT count(*) FROM EVENTS WHERE op = 'exec')", "[[78 36]]", count},
		{"OR", "SELECT count(*) FROM events WHERE " + writes + " OR kind = 'run'", "[[102]]", count},
		{"a collation", "SELECT count(*) FROM events WHERE op = 'WRITE' COLLATE NOCASE", "[[78]]", count},
		{"LIKE and GLOB", "SELECT count(*) FROM changes WHERE path LIKE '/HOME/%' AND path GLOB '/home/*f1?'", "[[3]]", count},
		{"a left join", "SELECT count(*) FROM runs r LEFT JOIN changes c ON c.run = r.run AND c.path LIKE '%f10' WHERE c.path IS NULL", "[[10]]", count},
		{"a full join", "SELECT count(*) FROM runs r FULL JOIN changes c ON c.run = r.run AND c.path LIKE '%f10'", "[[88]]", count},
		{"one run", "SELECT command, status FROM calls WHERE run = '" + u.Runs[3].ID + "'", "[[make t3 exit 0]]", 1},
		{"only the list of runs", "SELECT name FROM runs ORDER BY start DESC LIMIT 1", "[[r11]]", 0},
		{"every column", "SELECT count(*) FROM (SELECT * FROM turns UNION SELECT * FROM turns)", "[[24]]", count},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got, err := ask(c.query); got != c.want || err != nil || opened != c.opened {
				t.Errorf("%s: got %s and the error %v from %d indexes, want %s from %d", c.query, got, err, opened, c.want, c.opened)
			}
		})
	}
	all := u.Runs
	u.Runs = all[3:4]
	ix, err := Open(u.Runs[0])
	if err != nil {
		t.Fatal(err)
	}
	defer ix.Close()
	for _, query := range []string{
		"SELECT count(*) FROM events WHERE proc = '1' AND seq > '2' OR turn IN ('1')",
		"SELECT count(*) FROM events a LEFT JOIN events b ON a.proc = b.proc AND a.op = 'exec' AND b.op = 'write'",
		"SELECT count(*) FROM events a RIGHT JOIN events b ON a.proc = b.proc AND a.op = 'exec' AND b.op = 'write'",
		"SELECT op FROM events WHERE error IS NOT 'ENOENT' AND (op, seq) > ('exit', 3) ORDER BY target DESC, seq",
	} {
		var want []any
		wantErr := ix.SQL(query, func([]string) {}, func(row []any) error {
			want = append(want, row)
			return nil
		})
		if got, err := ask(query); got != fmt.Sprint(want) || err != nil || wantErr != nil {
			t.Errorf("%s: got %s and the error %v, want %v and %v as from the run's own index", query, got, err, want, wantErr)
		}
	}
	u.Runs = all
	for _, query := range []string{"DELETE FROM events", "ATTACH 'x' AS x", "VACUUM INTO 'x'", "SELECT 1; SELECT 2", "SELECT nothing FROM calls"} {
		if _, err := ask(query); !errors.As(err, new(*QueryError)) || opened > 0 {
			t.Errorf("%s: got the error %v from %d indexes, want a QueryError from none", query, err, opened)
		}
	}
	u.Runs[0].Err = errors.New("unreadable")
	if got, err := ask("SELECT count(*) FROM calls"); got != "[[11]]" || err != nil || !slices.Equal(unreadable, []string{u.Runs[0].ID}) {
		t.Errorf("with an unreadable run: got %s, the error %v and the unreadable %v, want 11 and that run", got, err, unreadable)
	}
}
