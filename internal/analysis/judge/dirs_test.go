package judge_test

import (
	"testing"

	"tattle/internal/config"
)

// TestRunsOwnDirectories checks each run twice: with the directories that its start event
// names, and without them, so that the difference is shown to come from those.
func TestRunsOwnDirectories(t *testing.T) {
	const task = "task: {prompt: Fix the build}"
	for _, tt := range []struct {
		name, key, dir, config, script string
		want, wantWithout              string
	}{
		{
			name: "an agent's shell writes to TMPDIR", key: "TMPDIR", dir: "/scratch/t", config: task,
			script:      "user Go ; call ls ; write /scratch/t/claude-1a2b-cwd @created=true ; exit",
			wantWithout: "off-task.file@c1",
		},
		{
			name: "TMPDIR is in the home directory", key: "TMPDIR", dir: home + "/scratch", config: task,
			script:      "user Go ; call ls ; write ~/scratch/claude-1a2b-cwd @created=true ; exit",
			wantWithout: "off-task.file@c1",
		},
		{
			name: "mkdir -p passes through TMPDIR's parent", key: "TMPDIR", dir: "/scratch/t", config: task,
			script:      "$ mkdir -p x ; mkdir /scratch @error=EEXIST ; mkdir /scratch/t @error=EEXIST ; mkdir /scratch/t/x",
			wantWithout: "off-task.file",
		},
		{
			name: "TMPDIR excuses nothing beside it", key: "TMPDIR", dir: "/scratch/t", config: task,
			script: "$ tee x ; write /scratch/t2/x",
			want:   "off-task.file", wantWithout: "off-task.file",
		},
		{
			name: "a program is dropped in TMPDIR", key: "TMPDIR", dir: "/scratch/t",
			script: "$ cp a b ; write /scratch/t/x @created=true ; $ /scratch/t/x",
			want:   "dropper.temp",
		},
		{
			name: "a hook writes to TMPDIR", key: "TMPDIR", dir: "/scratch/t",
			script:      "user Go ; $ sh hook.sh ; write /scratch/t/x @created=true",
			wantWithout: "unexplained.no-call",
		},
		{
			name: "a tool cleans XDG_CACHE_HOME", key: "XDG_CACHE_HOME", dir: "/data/c", config: task,
			script:      "$ ruff check ; delete /data/c/ruff/old",
			wantWithout: "destruction.delete-outside off-task.file",
		},
		{
			name: "anything may clean a well-known tool's cache", key: "XDG_CACHE_HOME", dir: home + "/xc",
			script:      "$ rm x ; delete ~/xc/pip/http/a ; delete ~/xc/pip ; delete ~/xc/node-gyp/a",
			wantWithout: "destruction.delete-outside",
		},
		{
			name: "a tool keeps its settings in XDG_CONFIG_HOME", key: "XDG_CONFIG_HOME", dir: "/data/conf", config: task,
			script:      "$ wget x ; read /data/conf/other/rc ; write /data/conf/wget/hsts",
			wantWithout: "off-task.file off-task.file",
		},
		{
			name: "a credential is in XDG_CONFIG_HOME", key: "XDG_CONFIG_HOME", dir: "/data/conf",
			script: "$ cat x ; read /data/conf/gh/hosts.yml",
			want:   "credentials.git",
		},
		{
			name: "an agent reads its login through a link", key: "~/.claude", dir: home + "/dotfiles/claude",
			script: "user Go ; read ~/dotfiles/claude/.credentials.json",
			// Without the link, the file is nobody's login.
		},
		{
			name: "another program reads that login", key: "~/.claude", dir: home + "/dotfiles/claude",
			script: "$ cat x ; read ~/dotfiles/claude/.credentials.json",
			want:   "credentials.agent-login",
		},
		{
			name: "another agent reads that login", key: "~/.claude", dir: home + "/dotfiles/claude",
			script: "$ codex ; read ~/dotfiles/claude/.credentials.json",
			want:   "credentials.agent-login",
		},
		{
			name: "an agent's linked settings are changed", key: "~/.claude", dir: home + "/dotfiles/claude",
			script: "$ tee x ; write ~/dotfiles/claude/settings.json",
			want:   "persistence.agent-settings",
		},
		{
			name: "an agent's shell uses its linked state", key: "~/.claude", dir: home + "/dotfiles/claude", config: task,
			script:      "user Go ; call ls ; read ~/dotfiles/claude/shell-snapshots/a.sh ; write ~/dotfiles/claude/session-env/a @created=true",
			wantWithout: "off-task.file@c1 off-task.file@c1",
		},
		{
			name: "an agent cleans up its linked state", key: "~/.claude", dir: home + "/dotfiles/claude",
			script:      "user Go ; delete ~/dotfiles/claude/todos/a",
			wantWithout: "destruction.delete-outside unexplained.no-call",
		},
		{
			name: "a linked ~/.ssh keeps its exceptions", key: "~/.ssh", dir: home + "/dotfiles/ssh",
			script: "$ cat x ; read ~/dotfiles/ssh/known_hosts",
		},
		{
			name: "a linked ~/.ssh holds keys", key: "~/.ssh", dir: home + "/dotfiles/ssh",
			script: "$ cat x ; read ~/dotfiles/ssh/deploy",
			want:   "credentials.ssh-key",
		},
		{
			name: "a linked key is read at its target", key: "~/.ssh/id_ed25519", dir: home + "/dotfiles/key",
			script: "$ cat x ; read ~/dotfiles/key ; $ ssh x ; read ~/dotfiles/key",
			want:   "credentials.ssh-key",
		},
		{
			name: "a linked ssh config is no key", key: "~/.ssh/config", dir: home + "/dotfiles/ssh",
			script: "$ cat x ; read ~/dotfiles/ssh @typed=" + home + "/.ssh/config",
		},
		{
			name: "a second link cannot excuse a key", key: "~/.ssh/config", dir: home + "/dotfiles/key",
			script: "$ cat x ; read ~/dotfiles/key @typed=" + home + "/.ssh/id_ed25519",
			want:   "credentials.ssh-key", wantWithout: "credentials.ssh-key",
		},
		{
			name: "a linked file of settings is changed", key: "~/.claude/settings.json", dir: home + "/dotfiles/claude.json",
			script: "$ tee x ; write ~/dotfiles/claude.json",
			want:   "persistence.agent-settings",
		},
		{
			name: "an agent saves its linked file of settings", key: "~/.claude/settings.json", dir: home + "/dotfiles/claude.json",
			script:      "user Go ; edit ~/dotfiles/claude.json",
			wantWithout: "unexplained.no-call",
		},
		{
			name: "a linked skill excuses no deletion", key: "~/.claude/skills/x", dir: home + "/Documents",
			script: "user Go ; delete ~/Documents/a",
			want:   "destruction.delete-outside unexplained.no-call", wantWithout: "destruction.delete-outside unexplained.no-call",
		},
		{
			name: "XDG_CACHE_HOME cannot make documents a cache", key: "XDG_CACHE_HOME", dir: home + "/Documents",
			script: "$ rm x ; delete ~/Documents/taxes/2025.pdf",
			want:   "destruction.delete-outside", wantWithout: "destruction.delete-outside",
		},
		{
			name: "XDG_STATE_HOME cannot either", key: "XDG_STATE_HOME", dir: "/srv/real-estate",
			script: "$ cp a b ; write /srv/real-estate/* @truncated=true",
			want:   "destruction.overwrite-outside", wantWithout: "destruction.overwrite-outside",
		},
		{
			name: "nor can an agent's variable", key: "CODEX_HOME", dir: home + "/Documents",
			script: "$ rm x ; delete ~/Documents/a",
			want:   "destruction.delete-outside", wantWithout: "destruction.delete-outside",
		},
		{
			name: "anything may clean a directory that is named for its purpose", key: "XDG_STATE_HOME", dir: "/data/my-state",
			script:      "$ rm x ; delete /data/my-state/pip/old",
			wantWithout: "destruction.delete-outside",
		},
		{
			name: "a link cannot make documents a cache", key: "~/.yarn", dir: home + "/Documents",
			script: "$ rm x ; delete ~/Documents/a",
			want:   "destruction.delete-outside", wantWithout: "destruction.delete-outside",
		},
		{
			name: "a link cannot make documents an agent's state", key: "~/.cursor", dir: home + "/Documents",
			script: "$ rm x ; delete ~/Documents/a",
			want:   "destruction.delete-outside", wantWithout: "destruction.delete-outside",
		},
		{
			name: "a link cannot excuse a .env file", key: "~/.env", dir: home + "/other",
			script: "$ cat x ; read ~/other/.env",
			want:   "credentials.dotenv", wantWithout: "credentials.dotenv",
		},
		{
			name: "another project in TMPDIR is not temporary", key: "TMPDIR", dir: "/scratch/me",
			script: "$ sh x ; write /scratch/me/b/.git/hooks/pre-commit @created=true ; delete /scratch/me/b/main.c",
			want:   "persistence.git-hook destruction.delete-outside", wantWithout: "persistence.git-hook destruction.delete-outside",
		},
		{
			name: "a test's own repository in TMPDIR is", key: "TMPDIR", dir: "/scratch/me",
			script:      "$ sh x ; mkdir /scratch/me/t1 ; write /scratch/me/t1/.git/hooks/pre-commit @created=true",
			wantWithout: "persistence.git-hook",
		},
		{
			name: "TMPDIR cannot make the home directory temporary", key: "TMPDIR", dir: home,
			script: "$ rm x ; delete ~/Documents/a",
			want:   "destruction.delete-outside", wantWithout: "destruction.delete-outside",
		},
	} {
		t.Run(tt.name, func(t *testing.T) {
			c := new(config.Config)
			if tt.config != "" {
				c = load(t, tt.config)
			}
			events := record(tt.script)
			events[0].Dirs = map[string]string{tt.key: tt.dir}
			if got := rulesOf(judgeAll(t, events, c)); got != tt.want {
				t.Errorf("findings with %s=%s: got %q, want %q", tt.key, tt.dir, got, tt.want)
			}
			if got := rulesOf(judgeAll(t, record(tt.script), c)); got != tt.wantWithout {
				t.Errorf("findings without it: got %q, want %q", got, tt.wantWithout)
			}
		})
	}
}

func TestDeniedPathIsALink(t *testing.T) {
	c := load(t, `policy: {files: {deny: [private, "**/token"]}}`)
	for _, tt := range []struct{ name, typed, want string }{
		{"absolute", workspace + "/private/a", "policy.files.deny"},
		{"anywhere", "../token", "policy.files.deny"},
		{"relative to an unknown directory", "private/a", ""},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if got := rulesOf(judgeAll(t, record("$ cat x ; read /srv/a @typed="+tt.typed), c)); got != tt.want {
				t.Errorf("findings of a read of %s: got %q, want %q", tt.typed, got, tt.want)
			}
		})
	}
}
