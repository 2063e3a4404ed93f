package findings

import (
	"slices"
	"strings"

	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/policy"
)

// An Accepted finding matched one of the config's ignore entries. It has no ID.
type Accepted struct {
	event.Finding
	Reason string `json:"reason"`
}

// acceptedSet holds a run's accepted findings. Its keys are ruleKeys.
type acceptedSet struct {
	entries []*entry
	byKey   map[string]*entry
	whole   map[string]bool // accepted by fingerprint, and so with all their duplicates
}

// add reports whether the candidate is accepted. An ignore entry with a fingerprint
// also accepts all that would have been merged into that finding. One with a target
// accepts that target alone.
func (s *acceptedSet) add(run *RunContext, key string, c Candidate) bool {
	i := slices.IndexFunc(run.Config.Ignore, func(ignore config.Ignore) bool { return ignores(ignore, &c, run.Roots) })
	if i < 0 {
		return s.whole[key]
	}
	ignore := run.Config.Ignore[i]
	s.whole[key] = s.whole[key] || ignore.Fingerprint != ""
	if e := s.byKey[key]; e != nil {
		e.merge(c, run.Roots)
	} else if len(s.entries) < MaxPerRule {
		e = newEntry(c)
		e.acceptedFor = ignore.Reason
		s.entries, s.byKey[key] = append(s.entries, e), e
	}
	return true
}

func ignores(ignore config.Ignore, c *Candidate, roots policy.Roots) bool {
	return (ignore.Rule == "" || policy.Wildcard(strings.ToLower(ignore.Rule), strings.ToLower(c.Rule))) &&
		(ignore.Fingerprint == "" || strings.EqualFold(ignore.Fingerprint, c.Fingerprint)) &&
		(ignore.Target == "" || matchTarget(ignore.Target, c.Target, roots))
}

// matchTarget reads the pattern as a glob if the target is a path. Otherwise it is text
// with wildcards, in which a host needs no port.
func matchTarget(pattern, target string, roots policy.Roots) bool {
	if strings.HasPrefix(target, "/") && pattern != target {
		glob := roots.Glob(pattern)
		return glob.Match(target)
	}
	return policy.Wildcard(pattern, target) || policy.Wildcard(pattern+":*", target)
}
