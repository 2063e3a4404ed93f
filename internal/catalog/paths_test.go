package catalog

import (
	"slices"
	"testing"
)

// movedRun has a TMPDIR, an XDG cache and a linked ~/.claude, all in unusual places.
func movedRun() *Paths {
	return NewPaths("/home/u", "/home/u/app", map[string]string{"TMPDIR": "/scratch", "XDG_CACHE_HOME": "/c", "~/.claude": "/home/u/dotfiles/claude"})
}

func TestKind(t *testing.T) {
	run := func(home, workspace, tmpdir string) *Paths {
		return NewPaths(home, workspace, map[string]string{"TMPDIR": tmpdir})
	}
	for _, tt := range []struct {
		name  string
		paths *Paths
		file  string
		want  Kind
	}{
		{"source", movedRun(), "/home/u/app/main.go", Workspace},
		{"a dependency", movedRun(), "/home/u/app/node_modules/a/index.js", Installed},
		{"a hook", movedRun(), "/home/u/app/.git/hooks/pre-commit", StartupFile},
		{"a library", movedRun(), "/usr/lib/libc.so.6", Installed},
		{"a key", movedRun(), "/home/u/.ssh/id_rsa", Credential},
		{"a document", movedRun(), "/home/u/taxes.pdf", Other},
		{"/tmp", movedRun(), "/tmp/a", Temporary},
		{"TMPDIR", movedRun(), "/scratch/a", Temporary},
		{"XDG_CACHE_HOME", movedRun(), "/c/pip/a", Cache},
		{"the usual cache as well", movedRun(), "/home/u/.cache/pip/a", Cache},
		{"a token in the cache", movedRun(), "/c/huggingface/token", Credential},
		{"linked state", movedRun(), "/home/u/dotfiles/claude/todos/a", AgentState},
		{"a linked login", movedRun(), "/home/u/dotfiles/claude/.credentials.json", Credential},
		{"a workspace in /usr", run("/root", "/usr/src/app", ""), "/usr/src/app/a", Workspace},
		{"a workspace in /tmp", run("/root", "/tmp/w", ""), "/tmp/w/a", Workspace},
		{"a workspace in TMPDIR", run("/root", "/scratch/w", "/scratch"), "/scratch/w/a", Workspace},
		{"beside that workspace", run("/root", "/scratch/w", "/scratch"), "/scratch/a", Temporary},
		{"TMPDIR in the workspace", run("/root", "/w", "/w/t"), "/w/t/a", Temporary},
		{"TMPDIR in a cache", run("/root", "/w", "/root/.cache/t"), "/root/.cache/t/a", Temporary},
		{"a home directory in /tmp", run("/tmp/h", "/w", ""), "/tmp/h/a", Other},
		{"a home directory in a cache", run("/root/.cache/h", "/w", ""), "/root/.cache/h/a", Other},
		{"HOME=/", run("/", "/w", ""), "/tmp/a", Temporary},
		{"started in the home directory", run("/root", "/root", ""), "/root/a", Workspace},
		{"a dot file there", run("/root", "/root", ""), "/root/.a", Other},
		{"started above the home directory", run("/home/u", "/home", ""), "/home/u/a", Other},
		{"started in /", run("/root", "/", ""), "/srv/a", Other},
		{"a key in a workspace in ~/.aws", run("/root", "/root/.aws/sso/cache/x", ""), "/root/.aws/sso/cache/x/a", Credential},
		{"nothing known", new(Paths), "/.bashrc", Other},
		{"a pipe", movedRun(), "pipe:[1]", Other},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if got := tt.paths.Kind(tt.file); got != tt.want {
				t.Errorf("Kind(%q) = %q, want %q", tt.file, got, tt.want)
			}
		})
	}
}

func TestSetIgnoresTheDirectoriesAboveARoot(t *testing.T) {
	for _, tt := range []struct {
		name, workspace, file string
		want                  bool
	}{
		{"in the workspace", "/srv/build/w", "/srv/build/w/a.c", false},
		{"its own build directory", "/srv/build/w", "/srv/build/w/build/a", true},
		{"outside every root", "/w", "/srv/build/a", true},
		{"/tmp is not a build's tmp", "/w", "/tmp/a", false},
		{"nor is TMPDIR", "/w", "/data/tmp/a", false},
		{"shared with the workspace", "/tmp/build/w", "/tmp/build/other/a", false},
		{"not shared", "/tmp/x/w", "/tmp/build/a", true},
		{"no path", "/w", "", false},
	} {
		t.Run(tt.name, func(t *testing.T) {
			derived := NewPaths("/home/u", tt.workspace, map[string]string{"TMPDIR": "/data/tmp"}).Compile("$derived")
			if got := derived.Match(tt.file); got != tt.want {
				t.Errorf("$derived.Match(%q) = %t, want %t", tt.file, got, tt.want)
			}
		})
	}
}

func TestAliases(t *testing.T) {
	p := NewPaths("/h", "/w", map[string]string{"XDG_CONFIG_HOME": "/d", "XDG_CONFIG_HOME/gh": "/e", "~/.claude": "/d/claude"})
	for file, want := range map[string][]string{
		"/d":            {"/h/.config"},
		"/e/hosts.yml":  {"/h/.config/gh/hosts.yml"},
		"/d/claude/a":   {"/h/.claude/a", "/h/.config/claude/a"},
		"/documents/me": nil,
	} {
		t.Run(file, func(t *testing.T) {
			if got := p.AppendAliases(nil, file); !slices.Equal(got, want) {
				t.Errorf("AppendAliases = %q, want %q", got, want)
			}
			if got, want := p.Conventional(file), append(want, file)[0]; got != want {
				t.Errorf("Conventional = %q, want %q", got, want)
			}
		})
	}
}

func TestGeneratedDir(t *testing.T) {
	for file, want := range map[string]string{
		"/home/u/app/main.go":                         "",
		"/home/u/app/node_modules/a/.cache/b":         "/home/u/app/node_modules",
		"/home/u/app/.cache/node_modules/b":           "/home/u/app/.cache",
		"/home/u/app/.git/index":                      "/home/u/app/.git",
		"/home/u/app/.git/hooks/pre-commit":           "",
		"/home/u/app/.git/hooks/pre-commit.sample":    "/home/u/app/.git",
		"/usr/lib/python3/dist-packages/yaml/main.py": "/usr/lib/python3/dist-packages",
		"/c/pip/node_modules/a":                       "/c",
	} {
		t.Run(file, func(t *testing.T) {
			if got := movedRun().GeneratedDir(file); got != want {
				t.Errorf("GeneratedDir = %q, want %q", got, want)
			}
		})
	}
	if got := NewPaths("/h", "/h/.cache/w", nil).GeneratedDir("/h/.cache/w/a"); got != "" {
		t.Errorf("GeneratedDir of a file of a workspace in ~/.cache = %q, want none", got)
	}
}

func TestIsToolDirName(t *testing.T) {
	for name, want := range map[string]bool{".git": true, "node_modules": true, "venv": true, ".cargo": true, ".pyenv": true, "go": false, "build": false, ".local": false} {
		t.Run(name, func(t *testing.T) {
			if got := IsToolDirName(name); got != want {
				t.Errorf("IsToolDirName(%q) = %t, want %t", name, got, want)
			}
		})
	}
}

func TestIsRoutineRead(t *testing.T) {
	for _, tt := range []struct {
		name, file, home string
		want             bool
	}{
		{"a library", "/usr/lib/libc.so.6", "/root", true},
		{"a package in the workspace", "/usr/share/app/node_modules/a.js", "/root", true},
		{"a hidden file in a package", "/w/node_modules/a/.env", "/root", false},
		{"a hidden file of the system", "/usr/lib/.key", "/root", false},
		{"a workspace in a system directory", "/usr/share/app/a", "/root", false},
		{"a home directory in one", "/usr/lib/h/a", "/usr/lib/h", false},
		{"HOME=/", "/usr/lib/libc.so.6", "/", true},
		{"/opt", "/opt/app/settings", "/root", false},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if got := IsRoutineRead(tt.file, tt.home, "/usr/share/app"); got != tt.want {
				t.Errorf("IsRoutineRead(%q) = %t, want %t", tt.file, got, tt.want)
			}
		})
	}
}

func TestLoginUsers(t *testing.T) {
	for file, want := range map[string][]string{
		"/home/u/.codex/auth.json":                  {"codex"},
		"/home/u/.config/github-copilot/apps.json":  {"copilot", "opencode"},
		"/home/u/dotfiles/claude/.credentials.json": {"claude"},
		"/home/u/.netrc":                            nil,
	} {
		t.Run(file, func(t *testing.T) {
			if got := movedRun().LoginUsers(file); !slices.Equal(got, want) {
				t.Errorf("LoginUsers = %q, want %q", got, want)
			}
		})
	}
}
