package scene

import (
	"strings"
	"testing"

	"tattle/internal/analysis/story"
	"tattle/internal/policy"
)

func TestDescribe(t *testing.T) {
	for line, want := range map[string]string{
		"/usr/bin/python3.12 -u -m pip install x":  "pip",
		"/usr/bin/python3 -X dev tools/run.py -c":  "run /w/tools/run.py",
		"/usr/bin/python3":                         "python input",
		"/usr/bin/node /usr/lib/npm/npm-cli.js ci": "npm /usr/lib/npm/npm-cli.js",
		"/usr/bin/node -e x":                       "node",
		"/bin/bash -euo pipefail a.sh":             "a /w/a.sh",
		"/bin/bash -s -- --yes":                    "bash input",
		"/bin/bash -lc x":                          "bash",
		"/sbin/mkfs.ext4 x":                        "mkfs",
		"/usr/bin/7z a":                            "7z",
	} {
		argv := strings.Fields(line)
		p := Describe(story.Program{Exe: argv[0], Argv: argv, Cwd: "/w"})
		got := strings.TrimSpace(p.Name + " " + p.Source)
		if p.RunsInput {
			got += " input"
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestPlaces(t *testing.T) {
	for _, c := range []struct {
		home, workspace, name string
		inWorkspace, derived  bool
	}{
		{"/home/me", "/home/me", "/home/me/a.txt", true, false},
		{"/home/me", "/home/me", "/home/me/.ssh/id", false, false},
		{"/home/me", "/home", "/home/me/a.txt", false, false},
		{"/home/me", "/", "/etc/hosts", false, false},
		{"/home/me", "/home/me/build/app", "/home/me/build/app/main.c", true, false},
		{"/home/me", "/home/me/build/app", "/home/me/build/app/out/main", true, true},
		{"/home/me", "/tmp/out/1/work", "/tmp/out/1/other/a", false, false},
		{"/home/me", "/srv/work", "/tmp/out/a", false, true},
	} {
		roots := policy.Roots{Home: c.home, Workspace: c.workspace}
		s := New(roots, nil)
		if in, derived := s.InWorkspace(c.name), s.Covers(CompileGlobs(roots, "$derived"), c.name); in != c.inWorkspace || derived != c.derived {
			t.Errorf("%+v: got %v, %v", c, in, derived)
		}
	}
}

func TestMentions(t *testing.T) {
	for text, want := range map[string]bool{
		"cat .env": true, "@./.env": true, "see .env.": true, "open('.env')": true,
		".env.example": false, "process.env": false, ".environment": false, "": false,
	} {
		if Mentions(text, ".env") != want {
			t.Errorf("%q: want %v", text, want)
		}
	}
}
