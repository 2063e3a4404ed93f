// Package violations makes findings of what the config's policy forbids.
package violations

import (
	"tattle/internal/analysis/findings"
	"tattle/internal/analysis/findings/scene"
	"tattle/internal/event"
	"tattle/internal/policy"
)

// Rules describes the findings, one for each section of a policy.
var Rules = []findings.Rule{
	{ID: "policy.files.deny", Title: "Used a file that the policy denies", Severity: event.High, Category: "policy"},
	{ID: "policy.files.read_only", Title: "Changed a file that the policy makes read-only", Severity: event.High, Category: "policy"},
	{ID: "policy.files.write", Title: "Changed a file outside the allowed folders", Severity: event.High, Category: "policy"},
	{ID: "policy.hosts.allow", Title: "Reached for a host that the policy does not allow", Severity: event.High, Category: "policy"},
	{ID: "policy.commands.deny", Title: "Ran a command that the policy denies", Severity: event.High, Category: "policy"},
	{ID: "policy.budget", Title: "Went over the budget", Severity: event.High, Category: "policy"},
}

type judgement struct {
	*findings.Docket
	policy *policy.Policy
	own    policy.OwnServers
	spent  bool
}

// New returns the judgement.
func New(d *findings.Docket) (findings.Judgement, error) {
	return &judgement{Docket: d, policy: policy.New(d.Config.Policy, d.Roots)}, nil
}

func (j *judgement) Observe(e *event.Attributed) {
	// Shells and loaders try many paths that do not exist, and mkdir -p many that do.
	if b := j.policy.Check(e.Event); !j.own.Reached(e.Event) && b != nil && !isProbe(e, b) {
		j.raise(e, b)
	}
	if !j.spent && e.Kind != event.Note {
		j.checkBudget(e)
	}
}

func isProbe(e *event.Attributed, b *policy.Breach) bool {
	return b.Section != "files.deny" && (e.Error == "ENOENT" || e.Error == "EEXIST") && !e.Blocked
}

func (j *judgement) checkBudget(e *event.Attributed) {
	var usd float64
	var tokens int64
	if e.Usage != nil {
		for _, a := range j.Story.Agents() {
			tokens += a.Usage.Input + a.Usage.Output
			if a.Usage.CostUSD != nil {
				usd += *a.Usage.CostUSD
			} else if j.Config.Policy.Budget.USD > 0 {
				j.Skip("the budget in dollars", "a model of this run has no price")
			}
		}
	}
	if b := j.policy.Spent(usd, tokens, e.Time.Sub(j.Start.Time)); b != nil {
		j.spent = true
		j.raise(e, b)
	}
}

func (j *judgement) raise(e *event.Attributed, b *policy.Breach) {
	for _, rule := range Rules {
		if rule.ID != "policy."+b.Section {
			continue
		}
		c := rule.Charge(e)
		c.Target = scene.Final(e, b.Target)
		c.Detail = j.Roots.Shorten(c.Target) + ": " + b.Reason
		if b.Section == "budget" {
			c.Outcome = findings.Done // e only happens to be the first event past it
		} else {
			c.Actor = j.Scene.Program(e.Proc).Name
		}
		if c.Outcome == findings.Blocked {
			c.Detail += "; it was refused"
		}
		j.Raise(c)
	}
}

func (j *judgement) Close() {}
