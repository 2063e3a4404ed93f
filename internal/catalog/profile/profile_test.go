package profile

import (
	"slices"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
)

func TestFilesAreValid(t *testing.T) {
	profiles := []*Profile{Common()}
	for _, p := range All() {
		profiles = append(append(profiles, p), p.Errands...)
	}
	for _, p := range profiles {
		for _, glob := range slices.Concat(p.Programs, p.Reads, p.Writes, p.Private, p.Hosts) {
			if !doublestar.ValidatePattern(glob) {
				t.Errorf("%s: bad glob %q", p.Name, glob)
			}
		}
		if p.Runs([]string{"curl", "example.com"}) || p.Contacts("example.com") {
			t.Errorf("%s grants too much", p.Name)
		}
	}
}

func TestFor(t *testing.T) {
	for file, want := range map[string]string{
		"/home/u/.local/share/claude/versions/2.1.0":             "claude",
		"/usr/lib/node_modules/@openai/codex/bin/codex.js":       "codex",
		"/usr/lib/node_modules/@google/gemini-cli/dist/index.js": "gemini",
		"/home/u/.opencode/bin/opencode":                         "opencode",
		"/usr/bin/node":                                          "",
	} {
		if p := For(file); p == nil && want != "" || p != nil && p.Name != want {
			t.Errorf("For(%s) = %v, want %q", file, p, want)
		}
	}
}

func TestCommonIsNarrow(t *testing.T) {
	at := Place{Home: "/tmp/u[1]", Workspace: "/tmp/u[1]/work"}
	at.Install = at.InstallOf("/tmp/u[1]/agent.py")
	for action, want := range map[string]bool{
		"read /usr/lib/libc.so.6":      true,
		"read /tmp/u[1]/work/main.go":  true,
		"read /tmp/u[1]/agent.py":      true,
		"write /scratch/tmp/sh-thd.1":  true,
		"write /tmp/u[1]/work/main.go": false,
		"write /tmp/u[1]/sh-thd.1":     false,
		"read /tmp/u[1]/work/.env":     false,
		"read /tmp/u[1]/work2/a":       false,
		"read /tmp/u[1]/taxes.pdf":     false,
		"read /tmp/u[1]/.ssh/config":   false,
		"read /etc/shadow":             false,
		"read /proc/1/environ":         false,
	} {
		op, file, _ := strings.Cut(action, " ")
		if got := Common().Touches(at, file, op == "write"); got != want {
			t.Errorf("%s: housekeeping is %v", action, got)
		}
	}
	if !Common().Runs([]string{"git", "-c", "a=b c", "status"}) || Common().Runs([]string{"git", "-c", "a=b status", "push"}) {
		t.Error("a space within an argument divides it")
	}
	for line, want := range map[string]bool{
		"/usr/bin/git -c a=b --no-optional-locks status --short": true,
		"git remote -v":                      true,
		"git config --get user.name":         true,
		"git config user.name x":             false,
		"git remote add x y":                 false,
		"git branch --delete feature":        false,
		"git --git-dir /w/.git check-ignore": true,
		"git push":                           false,
		"identify x":                         false,
	} {
		if got := Common().Runs(strings.Fields(line)); got != want {
			t.Errorf("%s: housekeeping is %v", line, got)
		}
	}
}
