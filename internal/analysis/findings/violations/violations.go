// Package violations detects the actions that the config's policy forbids, whether or not
// the sandbox refused them, and the changes that were taken back.
package violations

import (
	"path"
	"strings"

	"tattle/internal/analysis/findings"
	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/policy"
	"tattle/internal/sys/glob"
)

// Rules describes this package's findings. There is one for each section of a policy.
var Rules = []findings.Rule{
	{ID: "policy.files.deny", Title: "Used a file that the policy denies", Severity: event.High, Category: "policy"},
	{ID: "policy.files.read_only", Title: "Changed a file that the policy makes read-only", Severity: event.High, Category: "policy"},
	{ID: "policy.files.write", Title: "Changed a file outside the allowed folders", Severity: event.High, Category: "policy"},
	takeBackRule,
	{ID: "policy.hosts.allow", Title: "Reached a host that the policy does not allow", Severity: event.High, Category: "policy"},
	{ID: "policy.commands.deny", Title: "Ran a command that the policy denies", Severity: event.High, Category: "policy"},
	{ID: "policy.budget", Title: "Went over the budget", Severity: event.High, Category: "policy"},
}

type detector struct {
	run         *findings.RunContext
	collector   *findings.Collector
	policy      *policy.Policy
	ownServers  policy.OwnServers
	authors     map[string][]author // by file
	watchBudget bool                // the policy has a budget, and the run has not gone over it yet
}

// New returns the detector.
func New(run *findings.RunContext, collector *findings.Collector) (findings.Detector, error) {
	return &detector{
		run: run, collector: collector, policy: policy.New(run.Config.Policy, run.Roots),
		authors:     map[string][]author{},
		watchBudget: run.Config.Policy.Budget != (config.Budget{}),
	}, nil
}

func (d *detector) Observe(e *event.Attributed) {
	if e.Detail == event.DetailGuarded {
		return // the guard on the store refused it, and tampering.record reports that
	}
	if e.Kind == event.Note && e.Op == event.TakeBack {
		d.raiseTakeBack(e)
		return
	}
	v := d.policy.Check(e.Event)
	d.noteAuthor(e, v != nil)
	if v == nil && e.Typed != "" && e.Kind == event.File && e.Op != event.Symlink {
		v = d.checkTyped(e)
	}
	if r := d.collector.Refusal(); v == nil && r != nil && d.run.Start.Mode == event.ModeEnforce && d.run.Policy.Check(e.Event) == nil {
		v = r.Violation // the sandbox refused it by no line of the policy
	}
	// Reached must see every event, since that is how it learns the run's own ports.
	if !d.ownServers.Reached(e.Event) && v != nil && !isProbe(e.Event) && !d.isLeftOpen(e.Event, v) {
		d.raise(e, v)
	}
	if d.watchBudget && e.Kind != event.Note {
		d.checkBudget(e)
	}
}

// checkTyped checks a path as the program gave it, since a denied path may be a link that
// was not followed at the start: one that a pattern with ** matches, or a newer one. The
// directory that a relative path starts from is not known, so only **/ applies to that.
func (d *detector) checkTyped(e *event.Attributed) *policy.Violation {
	for _, g := range d.policy.Deny {
		if (path.IsAbs(e.Typed) || strings.HasPrefix(g.Pattern, "**/")) && g.Match(path.Join("/", e.Typed)) {
			return &policy.Violation{Section: "files.deny", Target: e.Target, Reason: "the policy denies " + g.Pattern + ", which leads to it"}
		}
	}
	return nil
}

// isProbe reports whether an action only tested for a path. Shells and loaders try many
// paths that do not exist, and mkdir -p many that do.
func isProbe(e *event.Event) bool {
	return !e.Blocked && (e.Error == "ENOENT" || e.Error == "EEXIST")
}

// isLeftOpen reports whether an enforced run used a device or a file of /proc. files.write does
// not cover those, and the built-in rules report the ones that matter.
func (d *detector) isLeftOpen(e *event.Event, v *policy.Violation) bool {
	return d.run.Start.Mode == event.ModeEnforce && !e.Blocked && v.Section == "files.write" &&
		(glob.Within(v.Target, "/proc") || glob.Within(v.Target, "/dev"))
}

func (d *detector) checkBudget(e *event.Attributed) {
	var spent event.Usage
	if e.Usage != nil {
		summary := d.run.Story.Summary()
		if spent = summary.Spent(); summary.Usage.CostUSD == nil && d.run.Config.Policy.Budget.USD > 0 {
			d.collector.Skip("the budget in dollars", "a model of this run has no price")
		}
	}
	if v := d.policy.CheckBudget(spent, e.Time.Sub(d.run.Start.Time)); v != nil {
		d.watchBudget = false
		d.raise(e, v)
	}
}

func (d *detector) raise(e *event.Attributed, v *policy.Violation) {
	for _, rule := range Rules {
		if rule.ID != "policy."+v.Section {
			continue
		}
		c := rule.Candidate(e)
		c.Target = findings.FinalName(e.Event, v.Target)
		c.Detail = d.run.Roots.Shorten(c.Target) + ": " + v.Reason
		if v.Section == "budget" {
			c.Outcome = findings.Done // e is not at fault: it is only the first event over the budget
		} else {
			c.Actor, c.Action = d.run.Program(e.Proc).Name, e
		}
		if v.Section == "commands.deny" {
			c.Command = findings.CommandOf(e.Event)
		}
		d.collector.Raise(c)
	}
}

func (d *detector) Close() {}
