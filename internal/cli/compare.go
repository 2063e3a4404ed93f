package cli

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"tattle/internal/analysis/compare"
	"tattle/internal/journal"
	"tattle/internal/output/terminal"
	"tattle/internal/query/index"
)

func init() { commands = append(commands, newCompareCommand) }

type compareOptions struct {
	labels, baseline []string
	before           int // how many RUNs come before --baseline
	min, cluster     float64
	json             bool
}

func newCompareCommand(g *globals) *cobra.Command {
	var o compareOptions
	cmd := &cobra.Command{
		Use:   "compare RUN... [--baseline RUN...]",
		Short: "Show how alike runs are, and where they differ",
		Long: `Compare the commands, files and hosts that runs used, from 0 (nothing shared) to 1.
For two runs, show what only one did; for more, the matrix, clusters and outliers.

With --baseline, each RUN before it is held against the nearest of those after it.
If none comes before it, the final RUN is held against the others, and a lone
baseline is compared with the last run.` + readingHelp + `
With --min, 1 if a run's nearest is less alike than that.`,
		Example: `  tattle compare monday tuesday
  tattle compare --label suite=nightly --json
  tattle compare last --baseline good-1.jsonl good-2.jsonl --min 0.8`,
		ValidArgsFunction: func(cmd *cobra.Command, _ []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
			return completeRuns(g)(cmd, nil, prefix)
		},
		RunE: func(_ *cobra.Command, args []string) error { return runCompare(g, args, o) },
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&o.labels, "label", nil, "also the runs with this label, as `K=V` or K (repeatable)")
	flags.Func("baseline", "hold the runs against `RUN`, and any that follow it", func(ref string) error {
		if o.baseline = append(o.baseline, ref); len(o.baseline) == 1 {
			o.before = flags.NArg()
		}
		return nil
	})
	flags.Float64Var(&o.min, "min", 0, "fail if a run's similarity to its nearest is under `N`")
	flags.Float64Var(&o.cluster, "cluster", compare.DefaultThreshold, "join clusters whose mean similarity reaches `N`")
	flags.BoolVar(&o.json, "json", false, "print one JSON object")
	return cmd
}

// split divides the arguments into the runs to compare and the baseline.
func (o compareOptions) split(args []string) (refs, baseline []string) {
	switch last := len(args) - 1; {
	case len(o.baseline) == 0:
		return args, nil
	case o.before > 0 || len(o.labels) > 0:
		return args[:o.before], slices.Concat(o.baseline, args[o.before:])
	case last < 0:
		return []string{"last"}, o.baseline
	default:
		return args[last:], slices.Concat(o.baseline, args[:last])
	}
}

func (o compareOptions) find(g *globals, args []string) (runs, baseline []*journal.Run, err error) {
	refs, baseRefs := o.split(args)
	if len(baseRefs) > 0 {
		if baseline, err = selectRuns(g, baseRefs, nil); err != nil {
			return nil, nil, err
		}
	}
	if len(o.labels) > 0 {
		runs, err = selectRuns(g, refs, o.labels)
		return slices.DeleteFunc(runs, func(run *journal.Run) bool {
			return slices.ContainsFunc(baseline, func(b *journal.Run) bool { return b.ID == run.ID })
		}), baseline, err
	}
	runs = make([]*journal.Run, len(refs)) // not deduplicated, since a run may be compared with itself
	for i := range refs {
		if runs[i], err = findRun(g, refs[i:]); err != nil {
			return nil, nil, err
		}
	}
	return runs, baseline, nil
}

func runCompare(g *globals, args []string, o compareOptions) error {
	if !(o.min >= 0 && o.min <= 1 && o.cluster >= 0 && o.cluster <= 1) {
		return usageError(errors.New("--min and --cluster take a similarity from 0 to 1, such as 0.8"))
	}
	runs, baseline, err := o.find(g, args)
	switch total := len(runs) + len(baseline); {
	case err != nil:
		return err
	case total < 2 || len(runs) == 0:
		return usageError(errors.New("compare needs two runs or more: name them, or give a --label that they share"))
	case total > compare.MaxRuns:
		return usageError(fmt.Errorf("%d runs are too many: compare at most %d at once", total, compare.MaxRuns))
	}
	graphs, err := index.Graphs(slices.Concat(runs, baseline))
	if err != nil {
		return err
	}
	report := compare.Compare(graphs[:len(runs)], graphs[len(runs):], o.cluster)
	names := terminal.RunNames(report)
	for _, id := range slices.Sorted(maps.Keys(report.Incomplete)) {
		terminal.Incomplete(terminal.NewPrinter(os.Stderr), id, report.Incomplete[id])
	}
	err = withOutput(func(out output) error {
		switch {
		case o.json:
			return out.Encode(report)
		case len(baseline) == 0 && report.Difference == nil:
			terminal.Comparison(out.Printer, report)
		case len(baseline) == 0:
			terminal.Difference(out.Printer, *report.Difference, [2]string{names[report.Runs[0]], names[report.Runs[1]]})
		default:
			printDrift(out, report, graphs, o.min)
		}
		return nil
	})
	drifted := slices.DeleteFunc(slices.Clone(report.Nearest), func(n compare.Neighbour) bool { return n.Similarity >= o.min })
	if err != nil || len(drifted) == 0 {
		return err
	}
	first := drifted[0]
	err = fmt.Errorf("%s has drifted: its nearest is %s at %v, under --min %v", names[first.Run], names[first.To], first.Similarity, o.min)
	if len(drifted) > 1 {
		err = fmt.Errorf("%w (and %d more)", err, len(drifted)-1)
	}
	return err
}

// printDrift compares each run with its nearest baseline. It lists their differences
// only if there is just one run, or if the similarity is below minimum.
func printDrift(out output, report *compare.Report, graphs []compare.Run, minimum float64) {
	names := terminal.RunNames(report)
	for i, n := range report.Nearest {
		d := compare.Diff(graphs[i].Graph, graphs[slices.Index(report.Runs, n.To)].Graph)
		scoreOnly := len(report.Nearest) > 1 && n.Similarity >= minimum
		if scoreOnly {
			d.Only = [2][]compare.Edge{}
		}
		if terminal.Difference(out.Printer, d, [2]string{names[n.Run], "baseline " + names[n.To]}); !scoreOnly && i < len(report.Nearest)-1 {
			out.Line(terminal.Span{})
		}
	}
}
