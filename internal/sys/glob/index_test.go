package glob

import (
	"slices"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
	"pgregory.net/rapid"

	"tattle/test/property"
)

func index(patterns ...string) *Index[string] {
	x := new(Index[string])
	for _, pattern := range patterns {
		x.Add(pattern, func(alternative string) string { return alternative })
	}
	return x
}

func TestCandidatesAreFew(t *testing.T) {
	x := index("~/.{aws,ssh}/id_*", "**/*.{key,p{em,12}}", "/etc/shadow", `/srv/\{a,b}`)
	for name, want := range map[string][]string{
		"/home/me/.ssh/id_rsa": {"~/.ssh/id_*"},
		"/home/me/.ssh/config": nil,
		"/etc/shadow/a.p12":    {"/etc/shadow", "**/*.p12"},
		"/srv/{a,b}":           {`/srv/\{a,b}`},
		"/usr/include/stdio.h": nil,
	} {
		t.Run(name, func(t *testing.T) {
			if got := slices.Collect(x.Candidates(name)); !slices.Equal(got, want) {
				t.Errorf("Candidates(%q) = %q, want %q", name, got, want)
			}
		})
	}
}

func TestNoMatchIsMissed(t *testing.T) {
	pathOf := func(segments ...string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(segments), 1, 3), func(s []string) string { return "/" + strings.Join(s, "/") })
	}
	patterns := pathOf("a", "ab", "*", "**", "a*", "?b", "{a,b}", "{a/b,a{a,b}}", "[ab]", "a[^a]", `\a`, `{\a,b}`)
	property.Check(t, func(t *rapid.T) {
		pattern := patterns.Draw(t, "pattern")
		x := index(pattern)
		for _, name := range rapid.SliceOfN(pathOf("a", "b", "ab", "aa"), 50, 50).Draw(t, "names") {
			matches := func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, name) }
			if matches(pattern) && !slices.ContainsFunc(slices.Collect(x.Candidates(name+"/below")), matches) {
				t.Fatalf("%s matches %s, but no candidate does", pattern, name)
			}
		}
	})
}
