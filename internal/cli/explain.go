package cli

import (
	"os"

	"github.com/spf13/cobra"

	"tattle/internal/journal"
	"tattle/internal/output/terminal"
	"tattle/internal/query/explain"
	"tattle/internal/query/index"
	"tattle/internal/query/patch"
	"tattle/internal/query/summary"
)

func init() { commands = append(commands, newExplainCommand) }

func newExplainCommand(g *globals) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "explain [RUN] WHAT",
		Short: "Show the chain of causes behind a finding, an event, a path, a line or a host",
		Long: `Walk from the prompt, through the tool call and its processes, to WHAT: a
finding's id, an event's number, a call's id, a path or a host. FILE:LINE
names the call that wrote that line of the file as it is now.

Without RUN, a path is explained from the newest run that left it changed, a
line from the run that wrote it, and a call from the run that made it. Anything
else is looked up in the last run.` + readingHelp,
		Example: `  tattle explain F1
  tattle explain last src/main.go
  tattle explain src/main.go:42
  tattle explain api.example.com`,
		Args:              runAndArgument("say what to explain: a finding such as F1, an event's number, a path or a host"),
		ValidArgsFunction: completeRuns(g),
		RunE: func(_ *cobra.Command, args []string) error {
			what := args[len(args)-1]
			dir, _ := os.Getwd() // without one, the run's workspace is still tried
			var x *explained
			var err error
			if len(args) == 1 {
				x, err = explainInAnyRun(g, what, dir)
			} else {
				x, err = explainInRun(g, args[:1], what, dir)
			}
			if err != nil {
				return err
			}
			warnIncomplete(x.sum.Summary, x.sum.State == journal.Live)
			return withOutput(func(out output) error {
				if asJSON {
					return out.Encode(x.Explanation)
				}
				if x.introduce != nil && x.Line == nil { // a line's verdict names its run
					x.introduce(out.Printer, x.sum, what)
				}
				terminal.Chain(out.Printer, x.sum, x.Explanation)
				return nil
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}

// explained is an explanation, with the summary of its run.
type explained struct {
	*explain.Explanation
	sum *summary.Run
	// introduce says which run was picked, and why, if the user named none. It may be nil.
	introduce func(p *terminal.Printer, sum *summary.Run, what string)
}

func withIndex(run *journal.Run, explainFrom func(*index.Index) (*explain.Explanation, error)) (*explained, error) {
	ix, err := index.Open(run)
	if err != nil {
		return nil, err
	}
	defer ix.Close()
	x, err := explainFrom(ix)
	if err != nil {
		warnIncomplete(ix.Summary().Summary, run.IsLive()) // it may be why nothing was found
		return nil, err
	}
	return &explained{Explanation: x, sum: ix.Summary()}, nil
}

// explainInRun explains what from the run that runArgs names, or from the last.
func explainInRun(g *globals, runArgs []string, what, dir string) (*explained, error) {
	run, err := findRun(g, runArgs)
	if err != nil {
		return nil, err
	}
	return withIndex(run, func(ix *index.Index) (*explain.Explanation, error) {
		sum := ix.Summary()
		x, err := explain.Subject(ix, what, dir)
		if line := explain.ParseLine(sum, what, dir); err != nil && line != nil { // HOST:PORT comes first
			x, err = explainLine(ix, *line)
		}
		return x, err
	})
}

func explainLine(ix *index.Index, line explain.Line) (*explain.Explanation, error) {
	changes, err := readChanges(ix.Run(), nil)
	if err != nil {
		return nil, err
	}
	return explain.LineOrigin(ix, changes.tracker, patch.OpenContents(ix.Run()), line)
}
