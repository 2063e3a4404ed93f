package scene

import (
	"tattle/internal/policy"
	"tattle/internal/sys/glob"
)

// Globs is a set of built-in path patterns, which match as a policy's do.
type Globs struct{ index glob.Index[*policy.Glob] }

// CompileGlobs compiles patterns, which may be $lists.
func CompileGlobs(roots policy.Roots, patterns ...string) *Globs {
	globs := new(Globs)
	for _, pattern := range Expand(patterns...) {
		globs.index.Add(pattern, func(alternative string) *policy.Glob { return new(roots.Glob(alternative)) })
	}
	return globs
}

// Match reports whether any pattern covers name.
func (s *Globs) Match(name string) bool { return s.find(name) != nil }

func (s *Globs) find(name string) *policy.Glob {
	for g := range s.index.Candidates(name) {
		if g.Match(name) {
			return g
		}
	}
	return nil
}
