package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"tattle/internal/analysis/learn"
	"tattle/internal/config"
	"tattle/internal/policy"
	"tattle/internal/sandbox"
)

func init() { commands = append(commands, newLearnCommand) }

type learnOptions struct {
	labels []string
	json   bool
}

func newLearnCommand(g *globals) *cobra.Command {
	var o learnOptions
	cmd := &cobra.Command{
		Use:   "learn [RUN...]",
		Short: "Print the tightest policy that some runs keep to",
		Long: `Print a config whose policy allows the directories that the runs changed and the
hosts that they reached, and protects the credentials and start-up files that
they left alone. It allows whatever they did, so learn only from runs that you
have checked.` + readingHelp,
		Example: `  tattle learn --label job=nightly > policy.yaml
  tattle run --enforce --config policy.yaml -- ./nightly.sh`,
		ValidArgsFunction: completeRuns(g),
		RunE: func(_ *cobra.Command, args []string) error {
			return withOutput(func(out output) error { return printLearntPolicy(g, o, args, out) })
		},
	}
	cmd.Flags().StringArrayVar(&o.labels, "label", nil, "the runs with this label, as `K=V` or K (repeatable)")
	cmd.Flags().BoolVar(&o.json, "json", false, "print one JSON object")
	return cmd
}

func printLearntPolicy(g *globals, o learnOptions, args []string, out output) error {
	runs, err := selectRuns(g, args, o.labels)
	if err != nil {
		return err
	}
	first := runs[0].Start
	learner := learn.New(sandbox.Builtin(policy.Roots{Home: first.Home, Workspace: first.Workspace}, first.Argv, nil))
	for _, run := range runs {
		if err := learner.Add(eventsOf(run)); err != nil {
			return err
		}
	}
	learnt := config.Config{Policy: learner.Policy()}
	if o.json {
		return out.Encode(learnt)
	}
	return writePolicy(out, learnt.Policy)
}

func writePolicy(out output, p config.Policy) error {
	var text strings.Builder
	text.WriteString("policy:\n  hosts:\n")
	writeList(&text, "allow", p.Hosts.Allow, true)
	text.WriteString("  files:\n")
	writeList(&text, "write", p.Files.Write, true)
	if len(p.Files.ReadOnly)+len(p.Files.Deny) > 0 {
		text.WriteString("    # A path with braces is protected only if it exists. One without cannot be created either.\n")
	}
	writeList(&text, "read_only", p.Files.ReadOnly, false)
	writeList(&text, "deny", p.Files.Deny, false)
	if p.Trust.AllowsSandboxes() || len(p.Trust.Sockets) > 0 {
		fmt.Fprintf(&text, "  trust:\n    sandboxes: %v\n", p.Trust.AllowsSandboxes())
		writeList(&text, "sockets", p.Trust.Sockets, false)
	}
	_, err := out.buffer.WriteString(text.String())
	return err
}

// writeList writes a YAML list. It quotes every entry, since the runs' agents chose
// them.
func writeList[S ~string](text *strings.Builder, key string, entries []S, evenEmpty bool) {
	if len(entries) == 0 && evenEmpty {
		fmt.Fprintf(text, "    %s: []\n", key)
	} else if len(entries) > 0 {
		fmt.Fprintf(text, "    %s:\n", key)
	}
	for _, entry := range entries {
		fmt.Fprintf(text, "      - %s\n", strconv.Quote(string(entry)))
	}
}
