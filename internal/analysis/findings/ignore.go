package findings

import (
	"slices"
	"strings"

	"tattle/internal/config"
	"tattle/internal/policy"
)

// accept sets a charge aside if an ignore entry covers it. An entry with a
// fingerprint covers all that would have been folded into that finding; one with a
// target covers that target alone.
func (d *Docket) accept(cause string, c Charge) bool {
	i := slices.IndexFunc(d.Config.Ignore, func(i config.Ignore) bool { return d.covers(i, c) })
	if i < 0 {
		return d.waived[cause]
	}
	ignore := d.Config.Ignore[i]
	d.waived[cause] = d.waived[cause] || ignore.Fingerprint != ""
	if e := d.folded["accepted "+cause]; e != nil {
		e.add(c, d.Roots)
	} else if len(d.accepted) < MaxPerRule {
		e = &entry{Finding: c.Finding, cause: c.Cause, outcome: c.Outcome, reason: ignore.Reason}
		d.accepted, d.folded["accepted "+cause] = append(d.accepted, e), e
	}
	return true
}

func (d *Docket) covers(i config.Ignore, c Charge) bool {
	return (i.Rule == "" || policy.Wildcard(strings.ToLower(i.Rule), strings.ToLower(c.Rule))) &&
		(i.Fingerprint == "" || strings.EqualFold(i.Fingerprint, c.Fingerprint)) &&
		(i.Target == "" || d.matchTarget(i.Target, c.Target))
}

// matchTarget reads the pattern as a glob for a path, and otherwise as text with
// wildcards, in which a host needs no port.
func (d *Docket) matchTarget(pattern, target string) bool {
	if strings.HasPrefix(target, "/") && pattern != target {
		glob := d.Roots.Glob(pattern)
		return glob.Match(target)
	}
	return policy.Wildcard(pattern, target) || policy.Wildcard(pattern+":*", target)
}
