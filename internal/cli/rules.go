package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tattle/internal/analysis/findings"
	"tattle/internal/analysis/judge"
	"tattle/internal/config"
	"tattle/internal/output/terminal"
	"tattle/internal/policy"
)

func init() { commands = append(commands, newRulesCommand) }

type rulesOptions struct {
	configs []string
	json    bool
}

func newRulesCommand(*globals) *cobra.Command {
	var o rulesOptions
	list := func(_ *cobra.Command, args []string) error { return listRules(o, args) }
	cmd := &cobra.Command{
		Use:   "rules [ID | CATEGORY]",
		Short: "List, show and validate rules",
		Long: `List the built-in rules and your own, or those of one category, or show one.

Exit status: 0 fine, 1 failed, 2 wrong usage or a bad config.`,
		Example: `  tattle rules
  tattle rules credentials.ssh-key
  tattle rules validate team.yaml`,
		Args: cobra.MaximumNArgs(1),
		RunE: list,
	}
	cmd.AddCommand(
		&cobra.Command{Use: "list [CATEGORY]", Short: "List the rules", Args: cobra.MaximumNArgs(1), RunE: list},
		&cobra.Command{Use: "show ID", Short: "Show when a rule applies", Args: cobra.ExactArgs(1), RunE: list},
		&cobra.Command{
			Use: "validate [FILE…]", Short: "Check config files, and those of your config directory",
			RunE: func(_ *cobra.Command, files []string) error { return validateConfig(o, files) },
		},
		&cobra.Command{
			Use: "schema", Short: "Print the JSON Schema of config files", Args: cobra.NoArgs,
			RunE: func(cmd *cobra.Command, _ []string) error {
				_, err := cmd.OutOrStdout().Write(config.Schema())
				return err
			},
		},
	)
	for _, c := range append(cmd.Commands(), cmd) {
		addConfigFlag(c, &o.configs)
		c.Flags().BoolVar(&o.json, "json", false, "print JSON")
	}
	return cmd
}

func listRules(o rulesOptions, args []string) error {
	c, err := loadValidConfig(o.configs)
	if err != nil {
		return err
	}
	rules := judge.Rules(c)
	if len(args) > 0 {
		if i := slices.IndexFunc(rules, func(r findings.Rule) bool { return strings.EqualFold(r.ID, args[0]) }); i >= 0 {
			return withOutput(func(out output) error { return showRule(out, rules[i], o.json) })
		}
		if rules, err = selectRules(rules, args[0]); err != nil {
			return err
		}
	}
	return withOutput(func(out output) error {
		if o.json {
			return encodeEach(out, rules)
		}
		rows := [][]terminal.Span{terminal.Header("RULE", "SEVERITY", "TITLE")}
		for _, r := range rules {
			rows = append(rows, []terminal.Span{terminal.Bold.Of(r.ID), terminal.Plain.Of(r.Severity.String()), terminal.Plain.Of(r.Title)})
		}
		out.Table(rows)
		return nil
	})
}

// selectRules keeps the rules of a category, or those whose ids match a pattern.
func selectRules(rules []findings.Rule, word string) (selected []findings.Rule, err error) {
	var names []string
	for _, r := range rules {
		names = append(names, r.ID, string(r.Category))
		if strings.EqualFold(string(r.Category), word) || policy.Wildcard(word, r.ID) {
			selected = append(selected, r)
		}
	}
	if selected == nil {
		return nil, fmt.Errorf("no rule or category %q: %s", word, config.Suggest(word, names))
	}
	return selected, nil
}

func showRule(out output, r findings.Rule, asJSON bool) error {
	if asJSON {
		return out.Encode(r)
	}
	out.Line(terminal.Bold.Of(r.ID), terminal.Plain.Of("  "+r.Title))
	source := "built in"
	if r.Source != "" {
		source = r.Source
	}
	out.Line(terminal.Dim.Of(fmt.Sprintf("%s · %s · %s", r.Severity, r.Category, source)))
	for line := range strings.SplitSeq(r.Definition, "\n") {
		out.Line(terminal.Plain.Of(line))
	}
	return nil
}

func validateConfig(o rulesOptions, files []string) error {
	c, err := loadValidConfig(append(o.configs, files...))
	if err == nil {
		_, err = readTask("", c, currentRoots())
	}
	if err != nil {
		return err
	}
	return withOutput(func(out output) error {
		for _, warning := range judge.Warnings(c) {
			out.notice("warning: " + warning.Error())
		}
		if o.json {
			return out.Encode(c)
		}
		out.Line(terminal.Green.Of("Valid."), terminal.Plain.Of(fmt.Sprintf(" Rules of your own: %d. Ignore entries: %d.", len(c.Rules), len(c.Ignore))))
		return nil
	})
}
