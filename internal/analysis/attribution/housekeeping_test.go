package attribution

import (
	"testing"

	"tattle/internal/event"
)

// A write to a directory that has been moved is housekeeping only if the start event says
// where that directory is.
func TestMovedDirectories(t *testing.T) {
	for _, c := range []struct {
		name, agent string
		key, dir    string // an entry of the start event's Dirs
		file        string // the agent's own
	}{
		{"TMPDIR below /tmp", "claude", "TMPDIR", "/tmp/a/t", "/tmp/a/t/claude-0/tasks/1.output"},
		{"TMPDIR outside /tmp", "claude", "TMPDIR", "/scratch/t", "/scratch/t/claude-0/tasks/1.output"},
		{"TMPDIR in the home directory", "claude", "TMPDIR", "/home/u/t", "/home/u/t/claude-0/tasks/1.output"},
		{"XDG_STATE_HOME", "opencode", "XDG_STATE_HOME", "/srv/state", "/srv/state/opencode/locks/a"},
		{"XDG_CACHE_HOME", "opencode", "XDG_CACHE_HOME", "/home/u/c", "/home/u/c/opencode/version"},
		{"the agent's own variable", "codex", "CODEX_HOME", "/srv/codex", "/srv/codex/sessions/a.jsonl"},
		{"symbolic link", "claude", "~/.claude", "/home/u/dotfiles/claude", "/home/u/dotfiles/claude/projects/a.jsonl"},
	} {
		t.Run(c.name, func(t *testing.T) {
			for want, dirs := range map[string]map[string]string{housekeeping: {c.key: c.dir}, unexplained: nil} {
				r := newTestRun(c.agent)
				r.events[0].Dirs = dirs
				r.request(1, 0, "go")
				r.file(1, event.Write, c.file).expect(want)
				r.file(1, event.Read, c.file).expect(want)
				r.file(1, event.Write, c.dir+"/../beside").expect(unexplained)
				r.check(t)
			}
		})
	}
}

func TestMovedDirectoryExcusesNoMoreThanItsUsualPlace(t *testing.T) {
	r := newTestRun("claude")
	r.events[0].Dirs = map[string]string{"TMPDIR": "/scratch/t", "XDG_STATE_HOME": "/srv/state", "~/.claude": "/home/u/dotfiles/claude"}
	server := r.spawn(housekeeping, 1, "npx", "notes")
	r.request(1, 0, "go")
	r.file(1, event.Write, "/scratch/t/payload").expect(unexplained)
	r.file(1, event.Write, "/srv/state/opencode/log").expect(unexplained)
	r.file(1, event.Read, "~/dotfiles/claude/.credentials.json").expect(housekeeping)
	r.file(server, event.Read, "~/dotfiles/claude/.credentials.json").expect(unexplained)
	r.check(t)
}

func TestAnAgentMayLookForASecretThatItsCallDeleted(t *testing.T) {
	r := newTestRun("claude")
	missing := func(name, want string) {
		r.file(1, event.Read, name).expect(want)
		r.last().Error = "ENOENT"
	}
	r.request(1, 0, "go")
	missing("~/a/.env", unexplained)
	r.call("c1", "Bash", map[string]string{"command": "git clean -fdx"})
	r.file(r.spawn("c1", 1, "bash", "-c", "git clean -fdx"), event.Delete, "~/a/.env")
	missing("~/a/.env", housekeeping)
	missing("~/b/.env", unexplained)
	r.file(1, event.Read, "~/a/.env").expect(unexplained) // it exists again
	r.check(t)
}
