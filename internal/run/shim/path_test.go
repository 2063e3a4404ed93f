package shim

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// makeTree changes to a new home directory, and creates files in it: NAME is a script, NAME=TEXT a
// program with that content, and NAME>TARGET a symbolic link.
func makeTree(t *testing.T, files ...string) (home string) {
	t.Helper()
	home = t.TempDir()
	t.Chdir(home)
	t.Setenv("HOME", home)
	for _, file := range files {
		name, target, isLink := strings.Cut(file, ">")
		name, text, hasText := strings.Cut(name, "=")
		if !hasText {
			text = "#!/bin/sh\n"
		}
		err := os.MkdirAll(filepath.Dir(name), 0o755)
		if isLink {
			err = errors.Join(err, os.Symlink(target, name))
		} else {
			err = errors.Join(err, os.WriteFile(name, []byte(text), 0o755))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return home
}

func TestProgramAndItsPath(t *testing.T) {
	home := makeTree(t, "ours/agent", "ours/.tattle>/gone", "theirs/agent", "theirs/.tattle>/gone", "alias>ours", "link/agent>../ours/agent",
		"a/agent", "same>a", "b/agent", "binary/agent=\x7fELF", "dir/agent/x", "dangling/agent>nowhere", "pyenv/shims/agent", "agent")
	for name, c := range map[string]struct{ path, want, wantPath string }{
		"the next entry":                {path: "ours:a", want: "a/agent"},
		"a repeated directory":          {path: "ours:ours/:./ours:a/../ours:alias:~/ours:a", want: "a/agent"},
		"a link to the shim":            {path: "link:ours:link:a", want: "a/agent"},
		"another directory of shims":    {path: "ours:theirs:a", want: "a/agent"},
		"entries that have no program":  {path: "ours:missing:dir:dangling:a", want: "a/agent"},
		"the working directory":         {path: "ours:", want: "./agent"},
		"a tilde":                       {path: "ours:~/a", want: home + "/a/agent"},
		"a shim that is not on PATH":    {path: "a:b", want: "a/agent"},
		"only an earlier entry":         {path: "a:ours", want: "a/agent"},
		"a wrapper that called us":      {path: "a:ours:binary", want: "binary/agent"},
		"one script by two names":       {path: "ours:a:same", want: "a/agent"},
		"a script that may look for us": {path: "ours:a:alias:b", want: "a/agent", wantPath: "a:b"},
		"a version manager":             {path: "ours:pyenv/shims", want: "pyenv/shims/agent", wantPath: "pyenv/shims"},
		"only shims":                    {path: "ours:theirs:link"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("PATH", c.path)
			got, err := Program(home + "/ours/agent")
			if got != c.want || errors.Is(err, ErrNotFound) != (c.want == "") {
				t.Errorf("got the program %q and the error %v, want %q", got, err, c.want)
			}
			if path, differs := PathFor(home + "/ours/agent"); differs != (c.wantPath != "") || differs && path != c.wantPath {
				t.Errorf("PathFor = %q, %v, want %q", path, differs, c.wantPath)
			}
		})
	}
}

func TestUserDirMustFitOnPath(t *testing.T) {
	t.Setenv("XDG_DATA_HOME", "")
	for _, home := range []string{"", "relative", "/a:b", "/a\nb"} {
		t.Setenv("HOME", home)
		if dir, err := UserDir(); err == nil {
			t.Errorf("with HOME=%q got %q, want an error", home, dir)
		}
	}
}
