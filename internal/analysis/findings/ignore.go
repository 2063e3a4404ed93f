package findings

import (
	"slices"
	"strings"
	"sync"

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

// add reports whether the candidate is accepted. An ignore entry with the finding's fingerprint,
// or that of a whole [Form], also accepts all that would have been merged into that finding.
// Any other accepts the candidate alone.
func (s *acceptedSet) add(run *RunContext, key string, c Candidate) bool {
	form := sync.OnceValue(func() Form { return c.form(run) })
	var whole bool
	i := slices.IndexFunc(run.Config.Ignore, func(ignore config.Ignore) bool {
		switch {
		case !covers(ignore, &c, run.Roots):
			return false
		case ignore.Fingerprint == "":
		case strings.EqualFold(ignore.Fingerprint, c.Fingerprint):
			whole = true
		case strings.EqualFold(ignore.Fingerprint, form().Fingerprint):
			whole = form().Whole
		default:
			return false
		}
		return true
	})
	if i < 0 {
		return s.whole[key]
	}
	ignore := run.Config.Ignore[i]
	s.whole[key] = s.whole[key] || whole
	if e := s.byKey[key]; e != nil {
		e.merge(c, run.Roots)
	} else if len(s.entries) < MaxPerRule {
		e = newEntry(c)
		e.acceptedFor = ignore.Reason
		s.entries, s.byKey[key] = append(s.entries, e), e
	}
	return true
}

// covers reports whether an entry's rule and target fit the candidate.
func covers(ignore config.Ignore, c *Candidate, roots policy.Roots) bool {
	return (ignore.Rule == "" || policy.Wildcard(strings.ToLower(ignore.Rule), strings.ToLower(c.Rule))) &&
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
