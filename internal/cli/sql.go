package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/spf13/cobra"

	"tattle/internal/journal"
	"tattle/internal/output/terminal"
	"tattle/internal/query/index"
)

func init() { commands = append(commands, newSQLCommand) }

func newSQLCommand(g *globals) *cobra.Command {
	var asJSON, all bool
	cmd := &cobra.Command{
		Use:   "sql [RUN] QUERY",
		Short: "Run read-only SQL over a run, or over all",
		Long: `Run one SELECT, in SQLite's dialect, over the views events, processes, calls,
turns, findings, changes (the net change to each path) and change_events (the
states behind them). Each has a column for every field of its JSON, which
"PRAGMA table_info(events)" lists. A faulty query is wrong usage.

With --all, the views hold every run and have a column run, and the view runs has
a row for each. Ids and numbers are unique only within a run, so join on run too.
A run that cannot be read is named and left out, and the exit status is 1.

With --fleet and no RUN, the dialect is ClickHouse's, and the views events,
change_events, touches, findings, runs and costs hold every run.` + readingHelp,
		Example: `  tattle sql "SELECT op, count(*) AS n FROM events GROUP BY op ORDER BY n DESC"
  tattle sql "SELECT c.name, e.target FROM events e JOIN calls c ON c.id = e.call WHERE e.op = 'write'"
  tattle sql --all "SELECT run, command, status FROM calls WHERE went_wrong"`,
		Args:              runAndArgument(`give a query, such as "SELECT * FROM calls"`),
		ValidArgsFunction: completeRuns(g),
		RunE: func(cmd *cobra.Command, args []string) error {
			var source sqlSource = &g.fleet
			var report unionReport
			switch {
			case all && len(args) > 1:
				return usageError(errors.New("give a run or --all, not both"))
			case g.fleet.db != nil && len(args) == 1:
			case all:
				runs, err := journal.Stores(g.store).List()
				if err != nil {
					return err
				}
				source = report.union(cmd.Context(), runs)
			default:
				ix, err := openIndex(g, args[:len(args)-1])
				if err != nil {
					return err
				}
				defer ix.Close()
				warnPriceError(ix.Summary().PriceError)
				source = ix
			}
			show := printSQLTable
			if asJSON {
				show = printSQLJSON
			}
			err := withOutput(func(out output) error { return show(source, args[len(args)-1], out) })
			if _, ok := errors.AsType[*index.QueryError](err); ok {
				return usageError(err)
			}
			return cmp.Or(err, report.finish())
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object per row")
	cmd.Flags().BoolVar(&all, "all", false, "query every run at once")
	addFleetFlags(g, cmd)
	return cmd
}

// An sqlSource is a run's index, a union of runs, or a fleet.
type sqlSource interface {
	SQL(query string, header func([]string), row func([]any) error) error
}

func printSQLTable(source sqlSource, query string, out output) error {
	const page = 1000 // rows that are aligned together, so that memory stays flat
	var rows [][]terminal.Span
	err := source.SQL(query, func(names []string) { rows = append(rows, terminal.Header(names...)) }, func(values []any) error {
		row := make([]terminal.Span, len(values))
		for i, value := range values {
			if blob, ok := value.([]byte); ok {
				row[i].Text = fmt.Sprintf("x'%x'", blob)
			} else if value != nil {
				row[i].Text = fmt.Sprint(value)
			}
		}
		if rows = append(rows, row); len(rows) == page {
			out.Table(rows)
			rows = nil
		}
		return out.Err()
	})
	out.Table(rows)
	return err
}

// printSQLJSON prints one object for each row. A repeated column name gets a suffix: "id:2".
func printSQLJSON(source sqlSource, query string, out output) error {
	var names []string
	return source.SQL(query, func(columns []string) {
		for _, column := range columns {
			name := column
			for n := 2; slices.Contains(names, name); n++ {
				name = fmt.Sprintf("%s:%d", column, n)
			}
			names = append(names, name)
		}
	}, func(values []any) error { return out.Encode(sqlRow{names, values}) })
}

// A sqlRow is a JSON object that keeps the order of its columns.
type sqlRow struct {
	names  []string
	values []any
}

func (r sqlRow) AppendJSON(b []byte) ([]byte, error) {
	separator := byte('{')
	for i, value := range r.values {
		if f, ok := value.(float64); ok && math.IsInf(f, 0) {
			value = fmt.Sprint(f)
		}
		for _, part := range []any{r.names[i], value} {
			text, err := json.Marshal(part)
			if err != nil {
				return b, err
			}
			b, separator = append(append(b, separator), text...), ':'
		}
		separator = ','
	}
	return append(b, '}'), nil
}
