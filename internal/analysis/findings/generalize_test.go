package findings

import (
	"strings"
	"testing"

	"tattle/internal/catalog"
	"tattle/internal/policy"
)

func FuzzGeneralizerKeepsDirectories(f *testing.F) {
	f.Add("cp /tmp/tmp.Zx81abcdeQ/a1b2c3 --to=https://a.example/b/v1.2/c?ts=1 localhost:40000")
	g := generalizer{run: &RunContext{Paths: catalog.NewPaths("/home/me", "/work", nil), Roots: policy.Roots{Home: "/home/me", Workspace: "/work"}}}
	f.Fuzz(func(t *testing.T, text string) {
		if got := g.word(text); strings.Count(got, "..") != strings.Count(text, "..") && !strings.Contains(text, "?") && !strings.Contains(text, "/work") {
			t.Errorf("word(%q): got %q, want every .. kept", text, got)
		}
	})
}
