package cli

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"tattle/internal/analysis/learn"
	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/policy"
	"tattle/internal/sandbox"
	"tattle/internal/sandbox/effective"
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
hosts that they reached. --enforce adds the built-in policy to it, so it also
makes an exception for each protected file that they used. It allows whatever
they did, so learn only from runs that you have checked.` + readingHelp,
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
	learner := learn.New()
	for _, run := range runs {
		builtin, err := builtinRules(g, run.Start)
		if err == nil {
			err = learner.Add(eventsOf(run), builtin)
		}
		if err != nil {
			return err
		}
	}
	learnt := config.Config{Policy: learner.Policy()}
	if o.json {
		return out.Encode(learnt)
	}
	return writePolicy(out, learnt.Policy, learner.Masked())
}

// builtinRules returns the built-in rules on files that a run like this one would get if it started now.
func builtinRules(g *globals, start *event.Event) (config.FilePolicy, error) {
	if start == nil { // reading the run's events reports why
		return config.FilePolicy{}, nil
	}
	roots := policy.Roots{Home: event.Unescape(start.Home), Workspace: event.Unescape(start.Workspace)}
	p, err := effective.Expand(new(config.Config), effective.Options{Roots: roots, Argv: start.Argv, Env: os.Environ(), Own: effective.Own(g.store, new(config.Config))})
	if err != nil {
		return config.FilePolicy{}, err
	}
	return sandbox.FollowLinks(&config.Config{Policy: p.Policy}, roots).Policy.Files, nil
}

func writePolicy(out output, p config.Policy, masked []config.Path) error {
	var text strings.Builder
	text.WriteString("policy:\n  hosts:\n")
	writeList(&text, "allow", p.Hosts.Allow, true)
	text.WriteString("  files:\n")
	writeList(&text, "write", p.Files.Write, true)
	writeList(&text, "write_except", p.Files.WriteExcept, false)
	if len(p.Files.Allow) > 0 {
		text.WriteString("    # The built-in policy protects these, and the runs used them. Each may be read and changed.\n")
	}
	writeList(&text, "allow", p.Files.Allow, false)
	for _, file := range masked {
		fmt.Fprintf(&text, "    # %s will be shown without its secrets. If the runs need them, add it to allow.\n", strconv.Quote(string(file)))
	}
	fmt.Fprintf(&text, "  trust:\n    sandboxes: %v\n", p.Trust.AllowsSandboxes())
	writeList(&text, "sockets", p.Trust.Sockets, false)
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
