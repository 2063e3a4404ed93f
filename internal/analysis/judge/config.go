package judge

import (
	"slices"
	"strings"

	"tattle/internal/analysis/findings"
	"tattle/internal/analysis/findings/rules"
	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/policy"
)

// Validate reports the first error in c that loading it cannot find, such as a rule that
// does not compile, as a *config.Error. Call it before starting a run.
func Validate(c *config.Config) error {
	if len(c.Rules) == 0 {
		return nil // only rules can be wrong, and every run's start waits for this
	}
	for _, r := range c.Rules {
		if category, _, ok := strings.Cut(r.ID, "."); ok && slices.Contains(event.Categories, event.Category(category)) &&
			slices.ContainsFunc(Rules(new(config.Config)), func(builtin findings.Rule) bool { return builtin.ID == r.ID }) {
			return r.At.Errorf("the id %q is taken by a built-in rule", r.ID)
		}
	}
	return New(Options{Config: c}).begin(new(event.Event))
}

// Warnings lists what is valid in c but probably a mistake: ignore entries for rules that
// do not exist. They are not errors, since the rule may be in another file.
func Warnings(c *config.Config) (warnings []error) {
	var ids []string
	for _, r := range Rules(c) {
		ids = append(ids, strings.ToLower(r.ID))
	}
	for _, i := range c.Ignore {
		if i.Rule != "" && !slices.ContainsFunc(ids, func(id string) bool { return policy.Wildcard(strings.ToLower(i.Rule), id) }) {
			warnings = append(warnings, i.At.Errorf("no rule %q: %s", i.Rule, config.Suggest(i.Rule, ids)))
		}
	}
	return warnings
}

// Rules describes every rule that applies under c: the built-in ones, and then c's own.
func Rules(c *config.Config) []findings.Rule {
	var all []findings.Rule
	for _, kind := range detectorKinds {
		if kind.rules != nil {
			all = append(all, kind.rules()...)
		}
	}
	for _, r := range c.Rules {
		all = append(all, rules.Describe(r))
	}
	return all
}
