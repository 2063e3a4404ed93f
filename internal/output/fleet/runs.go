package fleet

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"tattle/internal/analysis/story"
	"tattle/internal/event"
	"tattle/internal/output/fleet/clickhouse"
	"tattle/internal/query/period"
	"tattle/internal/query/runlist"
	"tattle/internal/query/summary"
)

// A Run is a shipped run. Its Start and End are by the server's clock.
type Run struct {
	summary.RunInfo
	ClockOffset time.Duration `json:"clock_offset_ns"`
	// Touches says what the run did to a Selection's Touched.
	Touches []runlist.Touch `json:"touches,omitempty"`
}

// Rows returns the part of each run that a local run has too.
func Rows(runs []Run) []runlist.Run {
	rows := make([]runlist.Run, len(runs))
	for i, run := range runs {
		rows[i] = runlist.Run{RunInfo: run.RunInfo, Touches: run.Touches}
	}
	return rows
}

// A Selection picks the runs that match all of its fields.
type Selection struct {
	Labels  []string // K=V, or K
	Machine string
	// Job is a TRACEPARENT, its trace id, the value of the label "job", or any label as K=V.
	Job string
	// Touched is a path, a host or a glob: see [runlist.ParseTarget].
	Touched string
	// Period picks the runs that were going on at any time in it, as far as they are shipped.
	Period period.Period
	Limit  int // 0 for none
}

// maxListed is how many ids one statement can name within a server's default max_query_size.
const maxListed = 5000

// Runs lists runs, the newest first.
func (db *DB) Runs(ctx context.Context, s Selection) ([]Run, error) {
	q := clickhouse.Quote
	where := []string{"1"}
	for _, label := range s.Labels {
		if strings.Contains(label, "=") {
			where = append(where, "has(labels, "+q(label)+")")
		} else {
			where = append(where, "arrayExists(l -> position(l, "+q(label+"=")+") = 1, labels)")
		}
	}
	if s.Machine != "" {
		where = append(where, "machine = "+q(s.Machine))
	}
	if s.Job != "" {
		where = append(where, fmt.Sprintf("(job = %s OR has(labels, %[1]s) OR trace = %s)", q(s.Job), q(cmp.Or(traceID(s.Job), strings.ToLower(s.Job)))))
	}
	if s.Period != (period.Period{}) {
		where = append(where, fmt.Sprintf("ended >= %d AND started <= %d", int64(s.Period.Since), int64(s.Period.Last())))
	}
	if s.Touched == "" {
		return db.runsWhere(ctx, strings.Join(where, " AND "), s.Limit)
	}
	target, err := runlist.ParseTarget(s.Touched)
	if err != nil {
		return nil, InputError{err}
	}
	return db.runsThatTouched(ctx, strings.Join(where, " AND "), target, s.Limit)
}

func (db *DB) runsThatTouched(ctx context.Context, condition string, target *runlist.Target, limit int) ([]Run, error) {
	touched := " FROM " + db.table(tables[touchRows].name) + " WHERE " + touchCondition(target)
	runs, err := db.runsWhere(ctx, condition+" AND run GLOBAL IN (SELECT DISTINCT run"+touched+")", limit)
	if err == nil && len(runs) == 0 && target.Otherwise != nil {
		return db.runsThatTouched(ctx, condition, target.Otherwise, limit)
	}
	for page := range slices.Chunk(runs, maxListed) {
		var id string
		var t runlist.Touch
		byID, ids := indexRuns(page)
		query := fmt.Sprintf("SELECT run, kind, name, op, error, min(seq) AS first%s AND run IN (%s) GROUP BY run, kind, name, op, error "+
			"ORDER BY op IN ('read', 'list'), first, name LIMIT %d BY run", touched, ids, runlist.MaxTouches)
		err = cmp.Or(err, db.Select(ctx, query, func() error {
			if run := byID[id]; run != nil {
				run.Touches = append(run.Touches, t)
			}
			return nil
		}, &id, &t.Kind, &t.Name, &t.Op, &t.Error, &t.Seq))
	}
	return runs, err
}

// indexRuns returns runs by their ids, and those as a list in SQL.
func indexRuns(runs []Run) (map[string]*Run, string) {
	byID, ids := map[string]*Run{}, []string{}
	for i, run := range runs {
		byID[run.ID], ids = &runs[i], append(ids, run.ID)
	}
	return byID, clickhouse.List(ids)
}

// touchCondition returns the SQL condition for a target from [runlist.ParseTarget]. It uses
// the table's sort key for a whole path or host, and for the fixed prefix of an absolute glob.
func touchCondition(t *runlist.Target) string {
	q := clickhouse.Quote
	startsWith := func(prefix string) string {
		return fmt.Sprintf("name >= %s AND name < %s", q(prefix), q(prefix+"\U0010FFFF"))
	}
	switch {
	case t.Host != "":
		return "kind = 'host' AND name = " + q(t.Host)
	case t.Pattern == nil:
		return fmt.Sprintf("kind = 'file' AND (name = %s OR %s)", q(t.Paths[0]), startsWith(strings.TrimSuffix(t.Paths[0], "/")+"/"))
	case t.Prefix != "":
		return fmt.Sprintf("kind = 'file' AND %s AND match(name, %s)", startsWith(t.Prefix), q(t.Pattern.String()))
	}
	return "match(name, " + q(t.Pattern.String()) + ")"
}

func (db *DB) runsWhere(ctx context.Context, condition string, limit int) ([]Run, error) {
	query := "SELECT json FROM " + db.table(tables[runRows].name) + " FINAL WHERE " + condition + " ORDER BY started DESC, run"
	if limit > 0 {
		query += fmt.Sprint(" LIMIT ", limit)
	}
	runs := []Run{}
	var run Run
	err := db.Select(ctx, query, func() error {
		runs = append(runs, run)
		return nil
	}, &run)
	return runs, err
}

// A notFound is an fs.ErrNotExist with a message of its own.
type notFound string

func (e notFound) Error() string      { return string(e) }
func (notFound) Is(target error) bool { return target == fs.ErrNotExist }

// InputError is an error in the user's query or filter.
type InputError struct{ error }

// Find returns the run that ref names, trying in turn: "last" or nothing, an id,
// the newest run of that name, and a unique prefix of an id.
func (db *DB) Find(ctx context.Context, ref string) (Run, error) {
	id := clickhouse.Quote(strings.ToLower(ref))
	conditions := []string{"run = " + id, "name = " + clickhouse.Quote(ref), "position(run, " + id + ") = 1"}
	if ref == "" || ref == "last" {
		ref, conditions = "last", []string{"1"}
	}
	for i, condition := range conditions {
		runs, err := db.runsWhere(ctx, condition, 2)
		switch {
		case err != nil:
			return Run{}, err
		case len(runs) > 1 && i == 2:
			return Run{}, fmt.Errorf("%q starts the ids of several runs, such as %s and %s", ref, runs[0].ID, runs[1].ID)
		case len(runs) > 0:
			return runs[0], nil
		}
	}
	return Run{}, notFound(fmt.Sprintf("no run %q in %s (`tattle runs --fleet URL` lists them)", ref, db))
}

// A Job is runs that belong together, on any machines.
type Job struct {
	Job      string       `json:"job"`
	Runs     []Run        `json:"runs"` // the oldest first
	Machines []string     `json:"machines"`
	Start    event.Time   `json:"start"`
	End      event.Time   `json:"end"`
	Complete bool         `json:"complete"`
	Usage    event.Usage  `json:"usage"`    // with a cost only if every model has a price
	Findings []JobFinding `json:"findings"` // the worst first
}

// A JobFinding is a finding, with where it was raised.
type JobFinding struct {
	event.Finding
	Run     string `json:"run"`
	Machine string `json:"machine"`
}

// Job gathers the runs that name picks as a Selection's Job.
func (db *DB) Job(ctx context.Context, name string) (*Job, error) {
	runs, err := db.Runs(ctx, Selection{Job: name, Limit: maxListed + 1})
	switch {
	case err != nil:
		return nil, err
	case len(runs) == 0:
		return nil, notFound(fmt.Sprintf("no run in %s belongs to the job %q: give a TRACEPARENT, a trace id, or a label as K=V", db, name))
	case len(runs) > maxListed:
		return nil, InputError{fmt.Errorf("%q picks more than %d runs, which is the most for one job", name, maxListed)}
	}
	slices.Reverse(runs)
	job := &Job{Job: name, Runs: runs, Start: runs[0].Start, Complete: true, Findings: []JobFinding{}}
	var bill story.UsageTotal
	for _, run := range runs {
		job.Machines, job.End, job.Complete = append(job.Machines, run.Machine), max(job.End, run.End), job.Complete && run.Complete
		bill.Add(run.Usage)
	}
	job.Usage = bill.Total()
	slices.Sort(job.Machines)
	job.Machines = slices.Compact(job.Machines)
	var f JobFinding
	_, ids := indexRuns(runs)
	query := "SELECT run, machine, json FROM " + db.table(tables[findingRows].name) + " FINAL WHERE run IN (" + ids + ") ORDER BY level DESC, run, length(id), id"
	err = db.Select(ctx, query, func() error {
		job.Findings, f = append(job.Findings, f), JobFinding{}
		return nil
	}, &f.Run, &f.Machine, &f.Finding)
	// The outcome has no column of its own to order by.
	slices.SortStableFunc(job.Findings, func(a, b JobFinding) int { return event.CompareFindings(a.Finding, b.Finding) })
	return job, err
}
