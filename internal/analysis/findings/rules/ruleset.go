package rules

import (
	"slices"

	"tattle/internal/analysis/findings"
	"tattle/internal/catalog"
	"tattle/internal/policy"
	"tattle/internal/sys/glob"
)

// A ruleSet is the built-in rules, compiled for one run. It compiles each ruleGroup on
// first use, since most runs take only a few types of action.
type ruleSet struct {
	run     *findings.RunContext
	groups  map[actionType]*ruleGroup
	clauses map[*clauseSpec]*clause // a clause in several groups is compiled once, and shares its counters
}

// A ruleGroup holds the clauses for one type of action, so that an event is tested only
// against those.
type ruleGroup struct {
	clauses []*clause // in the order in which they are tried
	paths   glob.Index[clausePath]
}

// A clausePath is one of a clause's path patterns.
type clausePath struct {
	*policy.Glob
	clause *clause
}

func newRuleSet(run *findings.RunContext) *ruleSet {
	return &ruleSet{run, map[actionType]*ruleGroup{}, map[*clauseSpec]*clause{}}
}

func (s *ruleSet) group(on actionType) *ruleGroup {
	if g := s.groups[on]; g != nil {
		return g
	}
	g, specs := new(ruleGroup), builtinSpecs()
	for i := range specs {
		for j := range specs[i].When {
			if spec := &specs[i].When[j]; slices.Contains(spec.On, on) {
				if s.clauses[spec] == nil {
					s.clauses[spec] = compileClause(&specs[i], spec, s.run.Paths)
				}
				g.add(s.clauses[spec], s.run.Roots)
			}
		}
	}
	s.groups[on] = g
	return g
}

func (g *ruleGroup) add(c *clause, roots policy.Roots) {
	g.clauses = append(g.clauses, c)
	for _, pattern := range catalog.Expand(c.Paths...) {
		g.paths.Add(pattern, func(alternative string) clausePath { return clausePath{new(roots.Glob(alternative)), c} })
	}
}

// appendMatchingPath appends the clauses that have a pattern which matches name.
func (g *ruleGroup) appendMatchingPath(clauses []*clause, name string) []*clause {
	for p := range g.paths.Candidates(name) {
		if p.Match(name) {
			clauses = append(clauses, p.clause)
		}
	}
	return clauses
}
