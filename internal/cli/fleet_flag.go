package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"tattle/internal/analysis/story"
	"tattle/internal/config"
	"tattle/internal/journal"
	"tattle/internal/output/fleet"
	"tattle/internal/output/fleet/clickhouse"
	"tattle/internal/output/terminal"
	"tattle/internal/query/index"
	"tattle/internal/query/summary"
	"tattle/internal/sys/safetext"
	"tattle/internal/sys/textfile"
)

// With --fleet, a command that reads one run copies it to this machine, and then treats
// it like any other. Queries across runs go to the database.

// A fleetReader holds --fleet and the flags that need it, and reads runs from that
// database.
type fleetReader struct {
	db   *fleet.DB // nil without --fleet
	ctx  context.Context
	copy io.Closer // of the run that findRun found
	fleet.Selection
}

// addFleetFlags adds --fleet to cmd, and those of --job and --machine that
// names lists. It wraps cmd.RunE, which must be set already, to open the database first.
func addFleetFlags(g *globals, cmd *cobra.Command, names ...string) {
	f, flags, run := &g.fleet, cmd.Flags(), cmd.RunE
	url := flags.String("fleet", "", "read the fleet's database at `URL`, not this machine's runs")
	for _, name := range names {
		switch name {
		case "job":
			flags.StringVar(&f.Job, name, "", "with --fleet, the runs of one `JOB`: a TRACEPARENT, its trace id, or a label as K=V")
		case "machine":
			flags.StringVar(&f.Machine, name, "", "with --fleet, only the runs of the machine `NAME`")
		}
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if !flags.Changed("fleet") {
			for _, name := range names {
				if flags.Changed(name) {
					return usageError(fmt.Errorf("--%s needs --fleet URL", name))
				}
			}
			return run(cmd, args)
		}
		if f.Job != "" && len(args) > 0 {
			return usageError(errors.New("give a run or --job, not both"))
		}
		if f.db, err = openFleet(*url); err != nil {
			return err
		}
		f.ctx = cmd.Context()
		if err = run(cmd, args); f.copy != nil {
			f.copy.Close()
		}
		if _, bad := errors.AsType[fleet.InputError](err); bad {
			return usageError(err)
		}
		return err
	}
}

func (f *fleetReader) findRun(ref string) (*journal.Run, error) {
	run, err := f.db.Find(f.ctx, ref)
	if err != nil {
		return nil, err
	}
	copied, file, err := f.db.Copy(f.ctx, run)
	f.copy = file
	return copied, err
}

func (f *fleetReader) listRuns(o runsOptions, out output) error {
	if o.Here || len(o.Search) > 0 {
		return usageError(errors.New("--here and --search are for this machine's runs: with --fleet, use `tattle query --all --contains TEXT`"))
	}
	// Asking for one run more than the limit shows whether the list was cut.
	if f.Labels, f.Period, f.Touched = o.Labels, o.Period, o.Touched; o.limit > 0 {
		f.Limit = max(o.limit+1, o.limit) // the sum may overflow
	}
	runs, err := f.db.Runs(f.ctx, f.Selection)
	if err != nil {
		return err
	}
	cut := o.limit > 0 && len(runs) > o.limit
	if cut {
		runs = runs[:o.limit]
	}
	switch {
	case o.json:
		return encodeEach(out, runs)
	case len(runs) == 0:
		out.notice("no shipped run matches")
	default:
		terminal.Runs(out.Printer, fleet.Rows(runs))
	}
	if cut {
		out.notice(fmt.Sprintf("the newest %d; --limit 0 lists all", o.limit))
	}
	return nil
}

func (f *fleetReader) viewJob(o viewOptions, out output) error {
	job, err := f.db.Job(f.ctx, f.Job)
	if err != nil {
		return err
	}
	if o.json {
		return out.Encode(job)
	}
	terminal.Job(out.Printer, job, o.Full)
	return nil
}

var errLimitReached = errors.New("past the limit")

// query lists the events of one run, of a job, or of all runs.
func (f *fleetReader) query(args []string, o queryOptions, out output) (err error) {
	var job *fleet.Job
	runs, found := make([]fleet.Run, 1), 0
	show := func(e fleet.Event) error {
		if found++; o.Limit > 0 && found > o.Limit {
			return errLimitReached
		}
		sum, lead := new(summary.Run), e.Run.ID+" "+safetext.Line(e.Run.Machine)+" "
		sum.Start, sum.Home, sum.Workspace = e.Run.Start, e.Run.Home, e.Run.Workspace
		switch {
		case o.json && (o.all || job != nil):
			return out.Encode(e)
		case o.json:
			return out.Encode(e.Attributed)
		case job != nil:
			sum.Start = job.Start
		case !o.all:
			lead = ""
		}
		e.Time = e.At
		terminal.Event(out.Printer, sum, e.Attributed, lead)
		return out.Err()
	}
	switch {
	case f.Job != "" && o.all:
		return usageError(errors.New("give --job or --all, not both"))
	case f.Job != "":
		job, err = f.db.Job(f.ctx, f.Job)
	case o.all:
		runs, err = f.db.Runs(f.ctx, f.Selection)
	default:
		runs[0], err = f.db.Find(f.ctx, strings.Join(args, ""))
	}
	if job != nil {
		runs = job.Runs
	}
	for _, run := range runs {
		warnIncomplete(story.Summary{ID: run.ID, Incomplete: run.Incomplete, Damage: run.Damage}, run.State == journal.Live)
	}
	if err == nil && job != nil {
		err = f.db.JobEvents(f.ctx, job, o.Filter, show)
	} else if err == nil {
		err = f.db.Events(f.ctx, runs, o.Filter, show)
	}
	switch {
	case err != nil && !errors.Is(err, errLimitReached):
		return err
	case o.json:
	case found == 0:
		out.notice("no events match")
	case err != nil:
		out.notice(fmt.Sprintf("the first %d; --limit 0 lists all", o.Limit))
	}
	return nil
}

// SQL runs a query on the fleet's database. It is the counterpart of [index.Index.SQL].
func (f *fleetReader) SQL(query string, header func([]string), row func([]any) error) error {
	const maxQuery = 4000 // bytes; the query is sent in a URL
	if query = strings.TrimSpace(textfile.Decode(query)); query == "" || len(query) > maxQuery {
		return &index.QueryError{Reason: fmt.Sprintf("give a query of 1 to %d bytes", maxQuery)}
	}
	err := f.db.QueryReadOnly(f.ctx, query, header, row)
	if serverErr, ok := errors.AsType[*clickhouse.Error](err); ok && !serverErr.Denied() && !serverErr.Unavailable() {
		hint := map[bool]string{true: " (the views are events, change_events, touches, findings, runs and costs)"}[serverErr.Missing()]
		return &index.QueryError{Reason: cmp.Or(serverErr.Message, "the server refused the query") + hint}
	}
	return err
}

const fleetHelp = `
URL is http[s]://HOST:PORT[/DATABASE]. Credentials come from TATTLE_FLEET_USER and
TATTLE_FLEET_PASSWORD, or from a file with USER:PASSWORD, named by
TATTLE_FLEET_CREDENTIALS. TATTLE_FLEET_CA names a certificate authority of your own.`

// openFleet opens the database at url or, if that is empty, the configured one.
func openFleet(url string) (*fleet.DB, error) {
	cfg, err := config.Load(nil)
	if err != nil {
		return nil, usageError(err)
	}
	db, err := fleet.Open(url, cfg.Fleet)
	if err != nil {
		return nil, usageError(err)
	}
	return db, nil
}
