package effective

import (
	"fmt"
	"slices"
	"time"

	"tattle/internal/config"
	"tattle/internal/policy"
	"tattle/internal/sys/glob"
)

// A Rooted is a policy, with the roots of the run that it is for.
type Rooted struct {
	config.Policy
	Roots policy.Roots
}

// Laxer names one thing that have allows and want does not, such as "allows changes in /srv". It
// returns "" if have enforces all of want. Two different globs are never taken to cover each other,
// so it may find fault with a policy that is strict enough, and never passes one that is not.
func Laxer(have, want Rooted) string {
	for _, laxer := range []func(have, want Rooted) string{laxerExceptions, laxerWrites, laxerRules, laxerHosts, laxerLimits} {
		if fault := laxer(have, want); fault != "" {
			return fault
		}
	}
	return ""
}

// subtrees compiles lists of r's paths.
func (r Rooted) subtrees(lists ...[]config.Path) policy.Globs {
	return policy.CompileGlobs(r.Roots, slices.Concat(lists...))
}

// show returns a compiled pattern in a form that does not depend on the workspace.
func (r Rooted) show(g policy.Glob) string {
	return policy.Roots{Home: r.Roots.Home}.Shorten(r.Roots.Expand(g.Pattern))
}

func hasSame(list policy.Globs, g policy.Glob) bool {
	return slices.ContainsFunc(list, func(other policy.Glob) bool { return other.Subtree == g.Subtree })
}

// covers reports whether list has g, or a plain path at or above it.
func covers(list policy.Globs, g policy.Glob) bool {
	return hasSame(list, g) || slices.ContainsFunc(list, func(other policy.Glob) bool {
		return other.Dir != "" && other.Rest == "" && glob.Within(g.Dir, other.Dir)
	})
}

func laxerExceptions(have, want Rooted) string {
	allowed, trusted := want.subtrees(want.Files.Allow), want.subtrees(want.Trust.Sockets)
	for _, g := range have.subtrees(have.Files.Allow) {
		if !hasSame(allowed, g) { // an exception above it would lift fewer rules
			return "makes an exception for " + have.show(g)
		}
	}
	for _, g := range have.subtrees(have.Trust.Sockets) {
		if !covers(trusted, g) {
			return "trusts the socket " + have.show(g)
		}
	}
	if have.Trust.AllowsSandboxes() && !want.Trust.AllowsSandboxes() {
		return "allows nested sandboxes"
	}
	return ""
}

func laxerWrites(have, want Rooted) string {
	if want.Files.Write == nil {
		return ""
	} else if have.Files.Write == nil {
		return "allows changes anywhere"
	}
	writable, allowed, rules := want.subtrees(want.Files.Write), want.subtrees(want.Files.Allow), policy.New(want.Policy, want.Roots)
	for _, g := range have.subtrees(have.Files.Write) {
		if !hasSame(writable, g) && !covers(allowed, g) && (!covers(writable, g) || rules.WriteEntry(g.Dir) == nil) {
			return "allows changes in " + have.show(g)
		}
	}
	excepted, ours := have.subtrees(have.Files.WriteExcept), policy.New(have.Policy, have.Roots)
	for _, g := range want.subtrees(want.Files.WriteExcept) {
		if !hasSame(excepted, g) && ours.WriteEntry(g.Dir) != nil && rules.WriteEntry(g.Dir) == nil {
			return "allows changes in " + want.show(g)
		}
	}
	return ""
}

func laxerRules(have, want Rooted) string {
	h, w := have.Files, want.Files
	rules, allowed := policy.New(have.Policy, have.Roots), want.subtrees(w.Allow)
	isUnwritable := func(g policy.Glob) bool {
		return h.Write != nil && rules.WriteEntry(g.Dir) == nil &&
			!slices.ContainsFunc(rules.Write, func(entry policy.Glob) bool {
				return glob.Within(entry.Dir, g.Dir) || g.Rest != "" && glob.Within(g.Dir, entry.Dir)
			})
	}
	for _, kind := range []struct {
		wanted         []config.Path
		enough         policy.Globs
		aboutChanges   bool
		faultOfMissing string
	}{
		{w.Deny, have.subtrees(h.Deny), false, "does not deny "},
		{w.Mask, have.subtrees(h.Deny, h.Mask), false, "does not mask "},
		{w.ReadOnly, have.subtrees(h.Deny, h.Mask, h.ReadOnly), true, "allows changes to "},
		{w.TakeBack, have.subtrees(h.Deny, h.Mask, h.ReadOnly, h.TakeBack), true, "does not take back changes to "},
	} {
		for _, g := range want.subtrees(kind.wanted) {
			if g.Dir == "" || hasSame(allowed, g) || hasSame(kind.enough, g) {
				continue
			}
			// An exception lifts a rule above it, and not one below it.
			lifted := slices.ContainsFunc(rules.Allow, func(a policy.Glob) bool { return a.Match(g.Dir) })
			if lifted || !covers(kind.enough, g) && (!kind.aboutChanges || !isUnwritable(g)) {
				return kind.faultOfMissing + want.show(g)
			}
		}
	}
	return ""
}

// CoversHost reports whether a list of allowed hosts, or nil for every host, has all that host stands for.
func CoversHost(allowed []config.Host, host config.Host) bool {
	name, port := host.Split()
	return allowed == nil || slices.ContainsFunc(allowed, func(entry config.Host) bool {
		pattern, only := entry.Split()
		return policy.Wildcard(pattern, name) && (only == 0 || only == port)
	})
}

func laxerHosts(have, want Rooted) string {
	if have.Hosts.Allow == nil && want.Hosts.Allow != nil {
		return "allows every host"
	}
	for _, host := range have.Hosts.Allow {
		if !CoversHost(want.Hosts.Allow, host) {
			return "allows the host " + string(host)
		}
	}
	return ""
}

func laxerLimits(have, want Rooted) string {
	for _, command := range want.Commands.Deny {
		if !slices.Contains(have.Commands.Deny, command) {
			return fmt.Sprintf("does not deny the command %q", command)
		}
	}
	switch h, w := have.Budget, want.Budget; {
	case exceeds(h.USD, w.USD):
		return fmt.Sprintf("may spend more than $%g", w.USD)
	case exceeds(h.Tokens, w.Tokens):
		return fmt.Sprintf("may use more than %d tokens", w.Tokens)
	case exceeds(h.Time, w.Time):
		return fmt.Sprintf("may take more than %v", time.Duration(w.Time))
	}
	return ""
}

// exceeds compares two limits, of which 0 is none.
func exceeds[T ~int64 | ~float64](have, want T) bool { return want > 0 && (have == 0 || have > want) }
