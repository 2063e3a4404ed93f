package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/output/terminal"
	"tattle/internal/query/explain"
	"tattle/internal/query/index"
)

func init() { commands = append(commands, newExplainCommand) }

func newExplainCommand(g *globals) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "explain [RUN] WHAT",
		Short: "Show the chain of causes behind a finding, an event, a path or a host",
		Long: `Walk from the prompt, through the tool call and its processes, to WHAT: a
finding's id, an event's number, a call's id, a path or a host.` + readingHelp,
		Example: `  tattle explain F1
  tattle explain last src/main.go
  tattle explain api.example.com`,
		Args:              lastArgument("say what to explain: a finding such as F1, an event's number, a path or a host"),
		ValidArgsFunction: completeRuns(g),
		RunE: func(_ *cobra.Command, args []string) error {
			ix, err := openIndex(g, args[:len(args)-1])
			if err != nil {
				return err
			}
			defer ix.Close()
			dir, _ := os.Getwd() // without one, the run's workspace is still tried
			x, err := explain.Subject(ix, args[len(args)-1], dir)
			if d := ix.Digest(); err != nil && len(args) == 1 && slices.Contains([]string{"last", d.ID, d.Name}, args[0]) {
				return usageError(fmt.Errorf("%q is a run: add what to explain, such as F1, an event's number, a path or a host", args[0]))
			}
			if err != nil {
				return err
			}
			return withOutput(func(out output) error {
				if asJSON {
					return out.Encode(x)
				}
				terminal.Chain(out.Printer, ix.Digest(), x)
				return nil
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}

// lastArgument accepts [RUN] and one more argument, for want of which it says missing.
func lastArgument(missing string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 || args[len(args)-1] == "" {
			return errors.New(missing)
		}
		return cobra.MaximumNArgs(2)(cmd, args)
	}
}

// explainFinding prints a finding of run with its chain.
func explainFinding(p *terminal.Printer, run *journal.Run, f event.Finding) error {
	ix, err := index.Open(run)
	if err != nil {
		return err
	}
	defer ix.Close()
	x, err := explain.Finding(ix, f)
	if err != nil {
		return err
	}
	terminal.Chain(p, ix.Digest(), x)
	return p.Err()
}
