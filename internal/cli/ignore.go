package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"tattle/internal/analysis/findings"
	"tattle/internal/analysis/judge"
	"tattle/internal/config"
	"tattle/internal/output/terminal"
	"tattle/internal/query/summary"
	"tattle/internal/sys/safetext"
)

func init() { commands = append(commands, newIgnoreCommand) }

type ignoreOptions struct {
	reason, file string
	wholeRule    bool
}

func newIgnoreCommand(g *globals) *cobra.Command {
	var o ignoreOptions
	cmd := &cobra.Command{
		Use:   "ignore [RUN] FINDING",
		Short: "Accept a finding, so that later runs do not raise it",
		Long: `Add entries to ignore.yaml in your config directory, and print what they cover:
the same program doing the same thing to the same target, in any later run.
Cosmetic flags, temporary names, ephemeral ports and a URL's version may differ.
A run that is already recorded keeps the config that it started with, and so its
findings.

FINDING is an id such as F1, or a fingerprint.` + readingHelp,
		Example: `  tattle ignore F1 --reason "the deploy script needs this key"
  tattle ignore F2 --whole-rule --reason "this machine is a throw-away VM"`,
		Args:              runAndArgument("say which finding to accept, such as F1: tattle check lists them"),
		ValidArgsFunction: completeRuns(g),
		RunE: func(_ *cobra.Command, args []string) error {
			return ignore(g, args[:len(args)-1], args[len(args)-1], o)
		},
	}
	cmd.Flags().StringVar(&o.reason, "reason", "", "why the finding is acceptable, for whoever reads the file later")
	cmd.Flags().StringVar(&o.file, "config", "", "add the entry to `FILE` instead")
	cmd.Flags().BoolVar(&o.wholeRule, "whole-rule", false, "accept every finding of that finding's rule")
	return cmd
}

func ignore(g *globals, runArgs []string, id string, o ignoreOptions) error {
	if o.file == "" {
		if config.Dir() == "" {
			return usageError(errors.New("there is no home directory to keep the entry in: name a file with --config"))
		}
		o.file = filepath.Join(config.Dir(), "ignore.yaml")
	}
	run, err := findRun(g, runArgs)
	if err != nil {
		return err
	}
	reader := summary.NewReader(run, judge.Options{})
	if err := reader.ReadAll(); err != nil {
		return err
	}
	sum := reader.Summary()
	f := sum.Finding(id)
	if f == nil {
		return fmt.Errorf("run %s has no finding %q: tattle check %[1]s lists those that it has", sum.ID, id)
	}
	reason := cmp.Or(strings.TrimSpace(o.reason), "accepted as "+f.ID+" of run "+sum.ID)
	forms := reader.Forms(f.ID)
	if o.wholeRule {
		forms = []findings.Form{{Rule: f.Rule, Text: "every finding of this rule"}}
	}
	anyAdded := false
	for _, form := range forms {
		entry := config.Ignore{Rule: form.Rule, Fingerprint: form.Fingerprint, Reason: reason}
		added, err := config.AddIgnore(o.file, entry, safetext.Line(safetext.Excerpt(f.Title+": "+form.Text, maxFormText)))
		if _, bad := errors.AsType[*config.Error](err); bad {
			return usageError(err)
		} else if err != nil {
			return err
		}
		anyAdded = anyAdded || added
	}
	return withOutput(func(out output) error {
		if anyAdded {
			out.Line(terminal.Plain.Of(fmt.Sprintf("Accepted %s (%s) for later runs, in %s", f.ID, f.Rule, o.file)))
		} else {
			out.Line(terminal.Plain.Of(fmt.Sprintf("%s (%s) is already accepted in %s", f.ID, f.Rule, o.file)))
		}
		for _, form := range forms {
			text := safetext.Excerpt(form.Text, maxFormText)
			if form.Whole {
				text += ", with all else that the same call does under this rule"
			}
			out.Wrap(terminal.Dim.Of("covers    "), terminal.Plain.Of(safetext.Line(text)))
		}
		return nil
	})
}

// maxFormText bounds what is shown of a command line.
const maxFormText = 500
