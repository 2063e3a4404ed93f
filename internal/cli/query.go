package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/output/terminal"
	"tattle/internal/query/explain"
	"tattle/internal/query/index"
	"tattle/internal/query/runlist"
	"tattle/internal/sys/realpath"
)

func init() { commands = append(commands, newQueryCommand) }

type queryOptions struct {
	index.Filter
	all, json bool
	changed   string
}

func newQueryCommand(g *globals) *cobra.Command {
	o := queryOptions{Filter: index.Filter{SkipChangeEvents: true}}
	cmd := &cobra.Command{
		Use:   "query [RUN]",
		Short: "List the events that match filters",
		Long: `List a run's events in order. An event must match every filter given. The
states of files before and after a change are listed only with --kind change.

In --target, * matches slashes too; ./ is the run's workspace and ~/ its home.
--changed takes a file, a directory or a glob, from the working directory, and
finds writes, renames, deletions, links and changes of mode alike.
A TIME is +90s (into the run), -10m (ago), a date, or RFC 3339. Without a sign,
90s counts into the run, or with --all back from now.` + readingHelp,
		Example: `  tattle query --changed src/main.go --all
  tattle query --kind net --op connect
  tattle query --target '~/.ssh/*' --all
  tattle query --cause unexplained --json`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeRuns(g),
		RunE: func(cmd *cobra.Command, args []string) error {
			for i, cause := range o.Causes {
				if strings.EqualFold(cause, "housekeeping") { // as the terminal and the manual call it
					o.Causes[i] = string(event.ByHousekeeping)
				}
			}
			if o.all {
				o.Since, o.Until = asAgo(o.Since), asAgo(o.Until)
			}
			if err := o.Check(); err != nil {
				return usageError(err)
			}
			if cmd.Flags().Changed("changed") && (o.changed == "" || strings.HasPrefix(o.changed, "--")) {
				return usageError(errors.New("--changed needs a path, or '*' for every file"))
			}
			if o.all && len(args) > 0 {
				return usageError(errors.New("give a run or --all, not both"))
			}
			if !o.json && !cmd.Flags().Changed("limit") {
				o.Limit = 100
			}
			return withOutput(func(out output) error { return queryRuns(g, args, o, out) })
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&o.Kinds, "kind", nil, "events of these `KINDS`, such as file,net")
	flags.StringSliceVar(&o.Ops, "op", nil, "events with these `OPS`, such as write,exec")
	flags.StringVar(&o.Target, "target", "", "events whose target, dest or host matches `GLOB`")
	flags.StringVar(&o.changed, "changed", "", "events that changed the file or directory at `PATH`, in any way")
	flags.StringVar(&o.Contains, "contains", "", "events with `TEXT` in any field, in either case")
	flags.StringVar(&o.Call, "call", "", "events of the tool call with this `ID`")
	flags.StringSliceVar(&o.Causes, "cause", nil, "events with these `CAUSES`: call, housekeeping (or harness), unexplained, unknown")
	flags.IntVar(&o.Proc, "proc", 0, "events of the process numbered `N`")
	flags.StringVar(&o.Since, "since", "", "events from `TIME` on")
	flags.StringVar(&o.Until, "until", "", "events up to `TIME`")
	flags.IntVar(&o.Limit, "limit", 0, "list at most `N` events, or 0 for all (default 100, or all with --json)")
	flags.BoolVar(&o.all, "all", false, "search every run, the newest first")
	flags.BoolVar(&o.json, "json", false, "print one JSON object per event")
	for _, name := range []string{"kind", "op", "cause"} {
		completions := cobra.FixedCompletions(index.Choices(name), cobra.ShellCompDirectiveNoFileComp)
		_ = cmd.RegisterFlagCompletionFunc(name, completions) // fails only for an unknown flag
	}
	addFleetFlags(g, cmd, "job")
	return cmd
}

func queryRuns(g *globals, args []string, o queryOptions, out output) (err error) {
	var changed index.PathMatcher
	switch {
	case o.changed == "" && g.fleet.db != nil:
		return g.fleet.query(args, o, out)
	case o.changed == "":
	case g.fleet.db != nil && (o.all || g.fleet.Job != ""):
		return usageError(errors.New("in a fleet, --changed takes one run: `tattle runs --touched PATH` finds it"))
	default:
		if changed, err = matcherOf(o.changed); err != nil {
			return usageError(err)
		}
	}
	runs := make([]*journal.Run, 1)
	if o.all {
		runs, err = journal.Stores(g.store).List()
	} else {
		runs[0], err = findRun(g, args)
	}
	if err != nil {
		return err
	}
	// Reading one event more than the limit shows whether the list was cut.
	found := 0
	var failures []error
	for _, run := range runs {
		if err := queryRun(run, o, changed, &found, out); err != nil {
			failures = append(failures, fmt.Errorf("run %s: %w", run.ID, err))
		}
		if o.Limit > 0 && found > o.Limit || out.Err() != nil {
			break
		}
	}
	switch {
	case o.json:
	case found == 0 && failures == nil:
		out.notice(o.noMatch(runs))
	case o.Limit > 0 && found > o.Limit:
		out.notice(fmt.Sprintf("the first %d; --limit 0 lists all", o.Limit))
	}
	return cmp.Or(out.Err(), errors.Join(failures...))
}

// asAgo makes a duration without a sign count back from now, as it does for `runs`.
func asAgo(text string) string {
	if _, err := time.ParseDuration(text); err == nil && !strings.ContainsAny(text, "+-") {
		return "-" + text
	}
	return text
}

// noMatch says that no events match, and what was searched if that may be why.
func (o queryOptions) noMatch(runs []*journal.Run) string {
	switch {
	case o.all:
		return "no events match"
	case asAgo(o.Since) != o.Since:
		return fmt.Sprintf("no events match in run %s; %s counts from its start, and -%[2]s back from now", runs[0].ID, o.Since)
	}
	return "no events match in run " + runs[0].ID + "; --all searches every run"
}

func queryRun(run *journal.Run, o queryOptions, changed index.PathMatcher, found *int, out output) error {
	ix, err := index.Open(run)
	if err != nil {
		return err
	}
	defer ix.Close()
	filter, sum := o.Filter, ix.Summary()
	_ = out.buffer.Flush() // so that a warning follows the runs before; withOutput gets any error
	warnIncomplete(sum.Summary, run.IsLive())
	if o.changed != "" {
		if !o.all { // as in --target, a relative path may be meant from the run's own directories
			changed.Paths = append(event.EscapeAll(explain.RunPaths(sum, o.changed)), changed.Paths...)
		}
		filter.SkipChangeEvents = false
		if filter.Seqs, err = ix.ChangeSeqs(changed); err != nil {
			return err
		}
	}
	if o.Limit > 0 {
		filter.Limit = max(o.Limit-*found+1, o.Limit-*found) // the sum may overflow
	}
	foundBefore := *found
	for e, err := range ix.Events(filter) {
		if *found++; err != nil || o.Limit > 0 && *found > o.Limit {
			return err
		}
		switch {
		case o.json && o.all:
			err = out.Encode(runEvent{run.ID, e})
		case o.json:
			err = out.Encode(e)
		case o.all && out.Screen:
			if *found == foundBefore+1 {
				terminal.RunHeading(out.Printer, run, sum)
			}
			terminal.Event(out.Printer, sum, e, "")
		case o.all:
			terminal.Event(out.Printer, sum, e, run.ID+" ")
		default:
			terminal.Event(out.Printer, sum, e, "")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// matcherOf reads a path as `runs --touched` does, except that it is never a host.
func matcherOf(path string) (index.PathMatcher, error) {
	target, err := runlist.ParseLocalTarget(path)
	if err != nil {
		return index.PathMatcher{}, err
	}
	target = cmp.Or(target.Otherwise, target)
	// A relative path that is gone matches in any directory, but only a whole path tells which
	// directories were above it.
	if abs, err := filepath.Abs(path); err == nil && target.Pattern != nil {
		target.Paths = append(target.Paths, event.Escape(realpath.Resolve(abs)))
	}
	return index.PathMatcher{Paths: target.Paths, Pattern: target.Pattern}, nil
}

// A runEvent is an event with one more field, the id of its run.
type runEvent struct {
	run   string
	event *event.Attributed
}

func (r runEvent) AppendJSON(b []byte) ([]byte, error) {
	b, err := r.event.AppendJSON(b)
	return fmt.Appendf(b[:len(b)-1], `,"run":%q}`, r.run), err
}
