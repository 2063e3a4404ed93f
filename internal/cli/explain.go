package cli

import (
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"tattle/internal/output/terminal"
	"tattle/internal/query/explain"
	"tattle/internal/query/index"
	"tattle/internal/query/patch"
)

func init() { commands = append(commands, newExplainCommand) }

func newExplainCommand(g *globals) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "explain [RUN] WHAT",
		Short: "Show the chain of causes behind a finding, an event, a path, a line or a host",
		Long: `Walk from the prompt, through the tool call and its processes, to WHAT: a
finding's id, an event's number, a call's id, a path or a host. FILE:LINE
names the call that wrote that line of the file as it is now.` + readingHelp,
		Example: `  tattle explain F1
  tattle explain last src/main.go
  tattle explain src/main.go:42
  tattle explain api.example.com`,
		Args:              runAndArgument("say what to explain: a finding such as F1, an event's number, a path or a host"),
		ValidArgsFunction: completeRuns(g),
		RunE: func(_ *cobra.Command, args []string) error {
			ix, err := openIndex(g, args[:len(args)-1])
			if err != nil {
				return err
			}
			defer ix.Close()
			dir, _ := os.Getwd() // without one, the run's workspace is still tried
			x, err := explain.Subject(ix, args[len(args)-1], dir)
			if line := explain.ParseLine(ix.Summary(), args[len(args)-1], dir); err != nil && line != nil { // HOST:PORT comes first
				x, err = explainLine(g, args[:len(args)-1], ix, *line)
			}
			if sum := ix.Summary(); err != nil && len(args) == 1 && slices.Contains([]string{"last", sum.ID, sum.Name}, args[0]) {
				return usageError(fmt.Errorf("%q is a run: add what to explain, such as F1, an event's number, a path or a host", args[0]))
			}
			if err != nil {
				return err
			}
			return withOutput(func(out output) error {
				if asJSON {
					return out.Encode(x)
				}
				terminal.Chain(out.Printer, ix.Summary(), x)
				return nil
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}

func explainLine(g *globals, args []string, ix *index.Index, line explain.Line) (*explain.Explanation, error) {
	run, err := findRun(g, args)
	if err != nil {
		return nil, err
	}
	changes, err := readChanges(run, nil)
	if err != nil {
		return nil, err
	}
	return explain.LineOrigin(ix, changes.tracker, patch.OpenContents(run), line)
}
