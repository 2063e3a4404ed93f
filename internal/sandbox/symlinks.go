package sandbox

import (
	"path"
	"slices"
	"strings"

	"tattle/internal/config"
	"tattle/internal/policy"
	"tattle/internal/sys/glob"
	"tattle/internal/sys/lazyregexp"
)

// globLiteral matches a call of glob() in a rule, with a plain string as its pattern.
var globLiteral = lazyregexp.New(`\bglob\(\s*(?:"([^"\\]*)"|'([^'\\]*)')\s*\)`)

// FollowLinks returns a copy of c whose path patterns also name what they lead to, through
// the symbolic links that exist now. Sensors report resolved paths, so a pattern that goes
// through a link would otherwise match nothing.
//
// An earlier run may have planted a link, so files.write follows only those that lie
// outside the workspace and outside its own paths.
func FollowLinks(c *config.Config, roots policy.Roots) *config.Config {
	c = new(*c)
	files := &c.Policy.Files
	for _, list := range []*[]config.Path{&files.Deny, &files.ReadOnly, &c.Task.OffLimits} {
		*list = slices.Concat(*list, linkTargets(roots, *list, nil))
	}
	if writable := policy.CompileGlobs(roots, files.Write); writable != nil {
		mayBePlanted := func(link string) bool {
			return writable.Match(link) || roots.Workspace != "/" && glob.Within(link, roots.Workspace)
		}
		files.Write = append(slices.Clip(files.Write), linkTargets(roots, files.Write, mayBePlanted)...)
	}
	c.Links = map[config.Path][]config.Path{}
	for _, rule := range c.Rules {
		for _, match := range globLiteral().FindAllStringSubmatch(rule.When.CEL, -1) {
			pattern := config.Path(match[1] + match[2])
			if targets := linkTargets(roots, []config.Path{pattern}, nil); targets != nil {
				c.Links[pattern] = targets
			}
		}
	}
	return c
}

// linkTargets returns patterns for the places that patterns lead to and do not name. It does
// not follow a link for which distrust, which may be nil, returns true.
func linkTargets(roots policy.Roots, patterns []config.Path, distrust func(link string) bool) (targets []config.Path) {
	globs := policy.CompileGlobs(roots, patterns)
	follow := func(name, rest string) {
		resolved, links, err := resolve(name)
		if err != nil || len(links) == 0 || resolved == "/" || globs.Match(resolved) || distrust != nil && slices.ContainsFunc(links, distrust) {
			return
		}
		target := config.Path(strings.TrimSuffix(string(literalPattern(roots, resolved))+"/"+rest, "/"))
		if !slices.Contains(targets, target) {
			targets, globs = append(targets, target), append(globs, roots.Glob(string(target)))
		}
	}
	for _, pattern := range patterns {
		for _, alternative := range glob.Alternatives(string(pattern)) {
			g := roots.Glob(alternative)
			if g.Dir == "" {
				continue
			}
			follow(g.Dir, g.Rest)
			// A wildcard may match a link too. To expand ** would take as long as listing the tree.
			if g.Rest != "" && !strings.Contains(g.Rest, "**") {
				for _, name := range expand(roots, g) {
					if len(targets) < maxLinkTargets {
						follow(path.Clean(name), "")
					}
				}
			}
		}
	}
	return targets
}

// maxLinkTargets bounds what wildcards add to one list, as every event is tested against it.
const maxLinkTargets = 1000
