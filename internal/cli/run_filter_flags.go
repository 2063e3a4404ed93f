package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"tattle/internal/query/period"
	"tattle/internal/query/runlist"
)

// runFilterFlags holds the flags by which `runs` and `usage` both select runs.
type runFilterFlags struct {
	runlist.Filter
	since, until string
}

const timeHelp = `A TIME is 24h, 7d or 1w (ago), today, yesterday, monday, a date, or a date and a
time, all local. A day given to --until is included.`

// add adds the flags. what names the things that a period selects.
func (f *runFilterFlags) add(cmd *cobra.Command, what string) {
	flags := cmd.Flags()
	flags.StringVar(&f.since, "since", "", "only "+what+" from `TIME` on")
	flags.StringVar(&f.until, "until", "", "only "+what+" up to `TIME`")
	flags.BoolVar(&f.Here, "here", false, "only runs of this folder, or below it")
	flags.StringArrayVar(&f.Labels, "label", nil, "only runs with this label, as `K=V` or K (repeatable)")
	times := cobra.FixedCompletions([]string{"today", "yesterday", "monday", "24h", "7d", "30d"}, cobra.ShellCompDirectiveNoFileComp|cobra.ShellCompDirectiveKeepOrder)
	for _, name := range []string{"since", "until"} {
		_ = cmd.RegisterFlagCompletionFunc(name, times) // fails only for an unknown flag
	}
}

// parse completes the Filter, and returns a usage error if it cannot be used.
func (f *runFilterFlags) parse(cmd *cobra.Command) (err error) {
	// An unset shell variable must not select every run.
	for _, name := range []string{"since", "until", "touched"} {
		if flag := cmd.Flags().Lookup(name); flag != nil && flag.Changed && flag.Value.String() == "" {
			return usageError(fmt.Errorf("--%s needs a value", name))
		}
	}
	if f.Period, err = period.New(f.since, f.until, time.Now()); err == nil {
		err = f.Check()
	}
	if err != nil {
		return usageError(err)
	}
	return nil
}

// noArgs is cobra.NoArgs with advice, in place of the "unknown command" that suits only a group.
func noArgs(advice string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			return fmt.Errorf("%s takes no argument, but got %q: %s", cmd.Name(), args[0], advice)
		}
		return nil
	}
}
