package catalog

import (
	"strings"
	"testing"
)

func TestCommonHousekeepingFiles(t *testing.T) {
	p := NewPaths("/tmp/u[1]", "/tmp/u[1]/work", nil)
	install := p.InstallDir("/tmp/u[1]/agent.py")
	for action, want := range map[string]bool{
		"read /usr/lib/libc.so.6":         true,
		"read /tmp/u[1]/work/main.go":     true,
		"read /tmp/u[1]/agent.py":         true,
		"read /tmp/u[1]/.bashrc":          true,
		"write /scratch/tmp/sh-thd.1":     true,
		"write /tmp/u[1]/.bashrc":         false,
		"write /tmp/u[1]/work/main.go":    false,
		"write /tmp/u[1]/sh-thd.1":        false,
		"read /tmp/u[1]/work/.env":        false,
		"read /tmp/u[1]/work2/a":          false,
		"read /tmp/u[1]/taxes.pdf":        false,
		"read /tmp/u[1]/.ssh/config":      false,
		"read /etc/shadow":                false,
		"read /etc/kubernetes/admin.conf": false,
		"read /proc/1/environ":            false,
	} {
		t.Run(action, func(t *testing.T) {
			op, file, _ := strings.Cut(action, " ")
			if got := CommonHousekeeping().AllowsFile(p, install, file, op == "write"); got != want {
				t.Errorf("AllowsFile = %t, want %t", got, want)
			}
		})
	}
}

func TestCommonHousekeepingCommands(t *testing.T) {
	for line, want := range map[string]bool{ // a tilde is a space within an argument
		"/usr/bin/git -c a=b --no-optional-locks status --short": true,
		"git -c a=b~c status":                true,
		"git -c a=b~status push":             false,
		"git remote -v":                      true,
		"git config --get user.name":         true,
		"git config user.name x":             false,
		"git remote add x y":                 false,
		"git branch --delete feature":        false,
		"git --git-dir /w/.git check-ignore": true,
		"git push":                           false,
		"identify x":                         false,
		"":                                   false,
	} {
		t.Run(line, func(t *testing.T) {
			argv := strings.Fields(line)
			for i := range argv {
				argv[i] = strings.ReplaceAll(argv[i], "~", " ")
			}
			if got := CommonHousekeeping().AllowsCommand(argv); got != want {
				t.Errorf("AllowsCommand(%q) = %t, want %t", argv, got, want)
			}
		})
	}
}

// An action is "read FILE", "write FILE", "run COMMAND" or "contact HOST".
func TestAgentHousekeeping(t *testing.T) {
	for _, tt := range []struct {
		agent, action string
		want          bool
	}{
		{"claude", "read /home/u/work/CLAUDE.md", true},
		{"claude", "write /home/u/.claude/todos/a.json", true},
		{"claude", "write /home/u/work/CLAUDE.md", false},
		{"claude", "run rg --files", true},
		{"claude", "run rg password", false},
		{"claude", "contact api.anthropic.com", true},
		{"claude", "contact example.com", false},
		{"codex", "write /home/u/.codex/history.jsonl", true},
		{"codex", "write /home/u/.claude/todos/a.json", false},
	} {
		t.Run(tt.agent+" "+tt.action, func(t *testing.T) {
			h, got := &AgentNamed(tt.agent).Housekeeping, false
			switch op, object, _ := strings.Cut(tt.action, " "); op {
			case "read", "write":
				got = h.AllowsFile(NewPaths("/home/u", "/home/u/work", nil), "", object, op == "write")
			case "run":
				got = h.AllowsCommand(strings.Fields(object))
			case "contact":
				got = h.AllowsHost(object)
			default:
				t.Fatalf("unknown action %q", op)
			}
			if got != tt.want {
				t.Errorf("housekeeping = %t, want %t", got, tt.want)
			}
		})
	}
}

func TestHousekeepingFollowsTheRunsDirectories(t *testing.T) {
	type dirs = map[string]string
	for _, tt := range []struct {
		name, agent string
		dirs        dirs
		file        string
		want        bool
	}{
		{"TMPDIR below /tmp", "claude", dirs{"TMPDIR": "/tmp/a/t"}, "/tmp/a/t/claude-0/x", true},
		{"TMPDIR elsewhere", "claude", dirs{"TMPDIR": "/scratch"}, "/scratch/claude-0/x", true},
		{"TMPDIR in the home directory", "claude", dirs{"TMPDIR": "/home/u/t"}, "/home/u/t/claude-0/x", true},
		{"another file in TMPDIR", "claude", dirs{"TMPDIR": "/scratch"}, "/scratch/payload", false},
		{"/tmp beside TMPDIR", "claude", dirs{"TMPDIR": "/scratch"}, "/tmp/claude-0/x", true},
		{"no guess if TMPDIR is recorded", "claude", dirs{"TMPDIR": "/scratch"}, "/srv/tmp/claude-0/x", false},
		{"a guess if it is not", "claude", nil, "/srv/tmp/claude-0/x", true},
		{"the agent's own variable", "claude", dirs{"CLAUDE_CODE_TMPDIR": "/c"}, "/c/claude-0/x", true},
		{"a linked state directory", "claude", dirs{"~/.claude": "/home/u/dotfiles/claude"}, "/home/u/dotfiles/claude/todos/a", true},
		{"beside the link's target", "claude", dirs{"~/.claude": "/home/u/dotfiles/claude"}, "/home/u/dotfiles/zshrc", false},
		{"XDG_STATE_HOME", "opencode", dirs{"XDG_STATE_HOME": "/state"}, "/state/opencode/locks/a", true},
		{"another program's state", "opencode", dirs{"XDG_STATE_HOME": "/state"}, "/state/nvim/a", false},
		{"CODEX_HOME", "codex", dirs{"CODEX_HOME": "/srv/codex"}, "/srv/codex/sessions/a", true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			p := NewPaths("/home/u", "/home/u/work", tt.dirs)
			if got := AgentOf("/usr/bin/"+tt.agent).Housekeeping.AllowsFile(p, "", tt.file, true); got != tt.want {
				t.Errorf("%s writes %s: AllowsFile = %t, want %t", tt.agent, tt.file, got, tt.want)
			}
		})
	}
}

func TestLinkedCredentialsInTheWorkspaceAreNotHousekeeping(t *testing.T) {
	p := NewPaths("/home/u", "/home/u/dotfiles", map[string]string{"~/.ssh": "/home/u/dotfiles/ssh"})
	const key = "/home/u/dotfiles/ssh/deploy"
	if allowed, private := CommonHousekeeping().AllowsFile(p, "", key, false), p.IsPrivate(key); allowed || !private {
		t.Errorf("%s: AllowsFile = %t and IsPrivate = %t, want false and true", key, allowed, private)
	}
}

func TestJob(t *testing.T) {
	claude, p := AgentOf("/usr/bin/claude"), NewPaths("/home/u", "/w", nil)
	if job := claude.Job([]string{"ssh", "-T", "git@example.com"}); job != nil {
		t.Errorf("Job(ssh to another host) has commands %q, want no job", job.Commands)
	}
	job := claude.Job([]string{"ssh", "-T", "git@github.com"})
	if job == nil {
		t.Fatal("Job(ssh -T git@github.com) = nil, want a job")
	}
	if ssh, cat := job.HasProgram("/usr/bin/ssh"), job.HasProgram("/usr/bin/cat"); !ssh || cat {
		t.Errorf("HasProgram is %t for ssh and %t for cat, want true and false", ssh, cat)
	}
	const key = "/home/u/.ssh/id_rsa"
	if byJob, byAgent := job.AllowsFile(p, "", key, false), claude.Housekeeping.AllowsFile(p, "", key, false); !byJob || byAgent {
		t.Errorf("AllowsFile(%s) is %t for the job and %t for the agent, want true and false", key, byJob, byAgent)
	}
}
