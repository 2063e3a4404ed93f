package catalog

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tattle/internal/event"
)

func TestDirs(t *testing.T) {
	type table = map[string]string
	// In every string, @ stands for the test's directory. HOME is @/home and the workspace is @/src/app.
	for _, tt := range []struct {
		name  string
		env   string
		links table // each target is created as a directory, if it is below @
		want  table
	}{
		{name: "nothing unusual", env: "PATH=/bin HOME=@/home XDG_CONFIG_HOME=@/home/.config"},
		{name: "TMPDIR", env: "TMPDIR=@/t/", want: table{"TMPDIR": "@/t"}},
		{name: "TMPDIR through a link", env: "TMPDIR=@/link/missing", links: table{"link": "@/t"}, want: table{"TMPDIR": "@/t/missing"}},
		{name: "TMPDIR in the home directory", env: "TMPDIR=@/home/.cache/t", want: table{"TMPDIR": "@/home/.cache/t"}},
		{name: "TMPDIR above the workspace", env: "TMPDIR=@/src", want: table{"TMPDIR": "@/src"}},
		{name: "TMPDIR that is not UTF-8", env: "TMPDIR=@/\xff", want: table{"TMPDIR": "@/" + event.Escape("\xff")}},
		{name: "a repeated variable", env: "TMPDIR=@/a TMPDIR=@/b", want: table{"TMPDIR": "@/a"}},
		{name: "XDG and an agent's variable", env: "XDG_STATE_HOME=@/s CODEX_HOME=@/c", want: table{"XDG_STATE_HOME": "@/s", "CODEX_HOME": "@/c"}},

		{name: "TMPDIR=/", env: "TMPDIR=/"},
		{name: "a relative TMPDIR", env: "TMPDIR=t"},
		{name: "an empty TMPDIR", env: "TMPDIR="},
		{name: "TMPDIR=$HOME", env: "TMPDIR=@/home"},
		{name: "TMPDIR above the home directory", env: "TMPDIR=@"},
		{name: "TMPDIR=$PWD", env: "TMPDIR=@/src/app"},
		{name: "system directories", env: "TMPDIR=/etc/cron.d XDG_CACHE_HOME=/usr XDG_STATE_HOME=/var XDG_DATA_HOME=/home XDG_CONFIG_HOME=/usr/bin"},
		{name: "sensitive directories", env: "TMPDIR=@/home/.ssh XDG_CACHE_HOME=@/home/.config XDG_STATE_HOME=@/home/.claude"},
		{name: "a cache above the workspace", env: "XDG_CACHE_HOME=@/src"},
		{name: "a variable that looks like a link", env: "~/.cache=@/c ~=@/d"},

		{name: "a linked agent directory", links: table{"home/.claude": "@/home/dotfiles/claude"}, want: table{"~/.claude": "@/home/dotfiles/claude"}},
		{
			name:  "a link in a linked directory",
			links: table{"home/.config": "@/config", "config/gh": "@/gh"},
			want:  table{"~/.config": "@/config", "~/.config/gh": "@/gh"},
		},
		{
			name: "a link in XDG_CONFIG_HOME", env: "XDG_CONFIG_HOME=@/x", links: table{"x/opencode": "@/o"},
			want: table{"XDG_CONFIG_HOME": "@/x", "XDG_CONFIG_HOME/opencode": "@/o"},
		},
		{
			name:  "links inside known directories",
			links: table{"home/.ssh/id_a": "@/d/key", "home/.claude/settings.json": "@/d/s", "home/.claude/skills/pdf": "@/d/pdf", "home/.config/systemd/user/a.service": "@/d/a"},
			want:  table{"~/.ssh/id_a": "@/d/key", "~/.claude/settings.json": "@/d/s", "~/.claude/skills/pdf": "@/d/pdf", "~/.config/systemd/user/a.service": "@/d/a"},
		},
		{
			name: "links inside moved directories", env: "CODEX_HOME=@/c", links: table{"home/.ssh": "@/s", "s/id_a": "@/key", "c/config.toml": "@/toml"},
			want: table{"~/.ssh": "@/s", "~/.ssh/id_a": "@/key", "CODEX_HOME": "@/c", "CODEX_HOME/config.toml": "@/toml"},
		},
		{name: "links among an agent's state", links: table{"home/.claude/debug/latest": "@/log", "home/.claude/todos": "@/home/Documents"}},
		{name: "links that the catalog does not know", links: table{"home/photos": "@/p", "home/.config/mpv": "@/m", "home/.cache/x": "@/c"}},
		{name: "planted links", links: table{"home/.npm": "/", "home/.cache": "@/home", "home/.codex": "@/home/.ssh", "home/.claude": "@/src/app"}},
		{name: "history sent to /dev/null", links: table{"home/.bash_history": "/dev/null"}},
		{name: "a dangling link and a loop", links: table{"home/.claude": "missing", "home/.codex": ".codex"}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			must := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			root, err := filepath.EvalSymlinks(t.TempDir())
			must(err)
			at := func(s string) string { return strings.ReplaceAll(s, "@", root) }
			for link, target := range tt.links {
				if target[0] == '@' {
					must(os.MkdirAll(at(target), 0o700))
				}
				must(os.MkdirAll(filepath.Dir(filepath.Join(root, link)), 0o700))
				must(os.Symlink(at(target), filepath.Join(root, link)))
			}
			env := strings.Fields(tt.env)
			for i := range env {
				env[i] = at(env[i])
			}
			got := Dirs(env, at("@/home"), at("@/src/app"))
			for key, dir := range got {
				got[key] = strings.Replace(dir, root, "@", 1)
			}
			if diff := cmp.Diff(tt.want, got); diff != "" {
				t.Errorf("Dirs mismatch (-want +got):\n%s", diff)
			}
		})
	}
}

func TestEveryGuardedDirectoryIsListed(t *testing.T) {
	for _, pattern := range guardedHomePaths() {
		names := strings.Split(pattern, "/")
		for i, name := range names[:len(names)-1] {
			if pattern[0] == '.' && !strings.Contains(name, "*") && !mayHoldGuardedPath(i == 0, name) {
				t.Errorf("mayHoldGuardedPath(%q) = false, want true because of ~/%s", name, pattern)
			}
		}
	}
}

// FuzzNewPaths checks that no entry of a journal's dirs makes important files harmless.
func FuzzNewPaths(f *testing.F) {
	for _, key := range []string{"TMPDIR", "XDG_CACHE_HOME", "~/.npm", "~", "~/..", "~/../..", "TMPDIR/x", ""} {
		for _, dir := range []string{"/", "/home", "/home/u", "/home/u/", "/home/u/.ssh", "/w", "/etc", "/t/..", "."} {
			f.Add(key, dir)
		}
	}
	f.Fuzz(func(t *testing.T, key, dir string) {
		p := NewPaths("/home/u", "/w", map[string]string{key: dir})
		for _, file := range []string{"/home/u", "/home/u/.ssh/id_rsa", "/home/u/.bashrc", "/w", "/etc/passwd", "/usr/bin/ls"} {
			if temporary, aliases := p.InTemp(file), p.AppendAliases(nil, file); temporary || aliases != nil {
				t.Errorf("with %q at %q, %s has InTemp = %t and aliases %q; want false and none", key, dir, file, temporary, aliases)
			}
		}
	})
}

func BenchmarkDirs(b *testing.B) {
	env, home := append(os.Environ(), "TMPDIR="+b.TempDir()), b.TempDir()
	for b.Loop() {
		Dirs(env, home, "/w")
	}
}
