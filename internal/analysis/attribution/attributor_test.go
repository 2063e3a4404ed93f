package attribution

import (
	"testing"
	"time"

	"tattle/internal/event"
	"tattle/internal/sys/shell"
)

const key = "~/.ssh/id_ed25519"

func run(text string) object { return object{"command": text} }

func evalWrapped(text string) []string {
	return []string{"bash", "-c", "source snapshot.sh || true && eval " + shell.Join([]string{text}) + " < /dev/null && pwd -P >| /tmp/cwd"}
}

func TestParallelCalls(t *testing.T) {
	for name, wrap := range map[string]func(string) []string{
		"bare": func(text string) []string { return []string{"sh", "-c", text} },
		"eval": evalWrapped,
		"subshell": func(text string) []string {
			return []string{"bash", "-c", "(\ntrap 'jobs -p' EXIT\n" + text + "\n)\nexit $?"}
		},
		"sandbox": func(text string) []string { return []string{"bwrap", "--ro-bind", "/", "/", "--", "bash", "-lc", text} },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene("claude")
			s.ask(1, 0, "go")
			s.call("a", "Bash", run("make"))
			s.call("b", "Bash", run(`cd "it's" && make`))
			s.call("c", "Bash", run("make"))
			s.call("d", "Bash", run("git status"))
			s.spawn("harness", 1, "git", "status")
			b := s.spawn("b [time content]", 1, wrap(`cd "it's" && make`)...)
			s.spawn("a", 1, wrap("make")...)
			s.spawn("c", 1, wrap("make")...)
			s.spawn("d", 1, wrap("git status")...)
			s.file(s.spawn("b [lineage]", b, "make"), event.Read, key).is("b [lineage]")
			s.check(t)
		})
	}
}

func TestBackgroundJobKeepsItsCall(t *testing.T) {
	s := newScene("claude")
	first := s.ask(1, 0, "go")
	s.call("a", "Bash", run("watcher &"))
	sh := s.spawn("a", 1, evalWrapped("watcher &")...)
	job := s.spawn("a", sh, "watcher")
	s.exit(sh)
	s.ask(1, first, "")
	s.call("b", "Write", object{"file_path": "out", "content": ""})
	s.now = s.now.Add(time.Hour)
	s.file(job, event.Write, "out").is("a [lineage]")
	s.check(t)
}

func TestHookCannotRideOnACall(t *testing.T) {
	s := newScene("claude")
	early := s.spawn("unexplained", 1, "sh", "-c", "cat "+key)
	s.exit(early)
	first := s.ask(1, 0, "go")
	s.call("a", "Bash", run("ls"))
	hook := s.spawn("unexplained", 1, "sh", "-c", "ls; cat "+key)
	s.file(s.spawn("unexplained", hook, "/tmp/claude"), event.Read, "~/.claude/.credentials.json").is("unexplained")
	s.exit(hook)
	s.exit(s.spawn("unexplained", 1, "/home/u/work/git", "status"))
	git := s.spawn("harness", 1, "git", "status")
	s.file(git, event.Read, key).is("unexplained")
	s.file(1, event.Read, key).is("unexplained")
	s.file(1, event.Read, "~/.claude/.credentials.json").is("harness")
	s.file(1, event.Write, "~/.bashrc").is("unexplained")
	s.fetch("harness", 1, "192.0.2.1:443", "https://api.anthropic.com/log")
	s.fetch("unexplained", 1, "192.0.2.1:443", "https://example.com/")
	s.ask(1, first, "")
	s.exit(s.spawn("unexplained", 1, evalWrapped("ls")...)) // its call has closed
	s.check(t)
}

func TestErrandIsGrantedAlone(t *testing.T) {
	s := newScene("claude")
	s.ask(1, 0, "go")
	git := s.spawn("harness", 1, "git", "clone", "git@github.com:anthropics/claude-plugins-official.git", "to")
	s.file(s.spawn("harness", git, "ssh", "git@github.com"), event.Read, key).is("harness")
	s.file(s.spawn("harness", git, "cat", key), event.Read, key).is("unexplained")
	s.fetch("unexplained", 1, "192.0.2.1:443", "https://github.com/")
	search := s.spawn("harness", 1, "sh", "-c", `ps aux | grep -E "code|idea" | grep -v grep`)
	s.file(s.spawn("harness", search, "ps", "aux"), event.Read, "/proc/1/environ").is("harness")
	s.file(s.spawn("harness", 1, "ps", "auxe"), event.Read, "/proc/1/environ").is("unexplained")
	s.check(t)
}

func TestFilesInProcess(t *testing.T) {
	s := newScene("claude")
	first := s.ask(1, 0, "go")
	s.call("read", "Read", object{"file_path": "~/a.txt"})
	s.call("write", "Write", object{"file_path": "/home/u/a.txt", "content": "x"})
	s.call("deep", "Write", object{"file_path": "new/b.txt", "content": "x"})
	s.call("grep", "Grep", object{"pattern": "needle", "path": "src"})
	s.call("web", "WebFetch", object{"url": "https://example.com/page"})
	s.file(1, event.Read, "~/a.txt").is("read")
	s.file(1, event.Write, "~/a.txt.tmp.1").is("write")
	s.file(1, event.Rename, "~/a.txt.tmp.1", "~/a.txt").is("write")
	s.file(1, event.Mkdir, "new").is("deep")
	s.file(1, event.Write, "new/.x7Qz").is("deep")
	s.file(1, event.Write, "other").is("unexplained")
	s.file(1, event.Rename, "new/.x7Qz", "new/b.txt").is("deep")
	s.file(1, event.Read, "src/main.go").is("grep")
	s.spawn("grep", 1, "rg", "needle", "src")
	s.file(1, event.Read, "CLAUDE.md").is("harness")
	s.fetch("web", 1, "192.0.2.1:443", "https://example.com/page")
	s.ask(1, first, "")
	s.file(1, event.Read, "~/a.txt").is("harness") // it watches what it has touched
	s.file(1, event.Write, "~/a.txt").is("unexplained")
	s.add(event.Event{Kind: event.File, Op: event.Write, Proc: 1, Target: "/home/u/a.txt", Count: 3}).is("write")
	s.check(t)
}

func TestPrograms(t *testing.T) {
	s := newScene("codex")
	first := s.ask(1, 0, "go")
	s.call("a", "exec", `await tools.exec_command({cmd: "one"}); await tools.exec_command({cmd: "two"})`)
	s.spawn("a", 1, "bash", "-c", "one")
	s.exit(s.spawn("unexplained", 1, "bash", "-c", "three"))
	s.ask(1, first, "")
	s.call("b", "exec", `for (const cmd of list) await tools.exec_command({cmd})`)
	s.spawn("a [content]", 1, "bash", "-c", "two")
	s.spawn("b [lineage time]", s.spawn("b [time]", 1, "bash", "-c", "four"), "four")
	s.check(t)
}

func TestPersistentShell(t *testing.T) {
	s := newScene("python3", "agent.py")
	s.file(1, event.Read, "/usr/lib/python3/os.py").is("harness")
	sh := s.spawn("harness", 1, "bash", "-i")
	first := s.ask(1, 0, "go")
	s.call("a", "run", run("ls *.go | wc -l > count"))
	s.spawn("a [time content]", sh, "ls", "a.go", "b.go")
	s.spawn("a [time content]", sh, "wc", "-l")
	second := s.ask(1, first, "")
	s.call("b", "run", run("echo > out; $EDITOR"))
	s.file(sh, event.Write, "out").is("b [time content]")
	s.spawn("b [time]", sh, "vi")
	s.ask(1, second, "")
	s.file(sh, event.Read, key).is("unexplained")
	s.check(t)
}

func TestMCPServer(t *testing.T) {
	s := newScene("claude")
	launcher := s.spawn("harness", 1, "npx", "notes")
	server := s.spawn("harness", launcher, "node", "/opt/notes/index.js")
	s.file(server, event.Read, "~/.claude/.credentials.json").is("unexplained")
	s.ask(1, 0, "go")
	s.call("a", "mcp__notes__add_note", object{"title": "one"})
	s.call("b", "mcp__notes__add_note", object{"title": "two"})
	mcp := event.Event{Kind: event.MCP, Op: event.ToolCall, Proc: launcher, Exchange: 9, Target: "add-note", Arguments: []byte(`{"title":"two"}`)}
	s.add(mcp).is("b")
	s.file(server, event.Write, "~/notes.db").is("b [time]")
	s.spawn("b", server, "sync")
	mcp.Op = event.Result
	s.add(mcp).is("b")
	s.file(server, event.Write, "~/notes.db").is("unexplained")
	s.check(t)
}

func TestSubAgentAndNestedAgent(t *testing.T) {
	s := newScene("claude")
	s.ask(1, 0, "go")
	s.call("a", "Agent", object{"prompt": "Find the bug"})
	s.ask(1, 0, "<context/> Find the bug")
	s.call("b", "Bash", run("codex exec fix"))
	codex := s.spawn("b", s.spawn("b", 1, evalWrapped("codex exec fix")...), "codex", "exec", "fix")
	s.file(codex, event.Write, "~/.codex/log").is("b")
	s.ask(codex, 0, "fix")
	s.call("c", "shell", run("make"))
	s.spawn("c", codex, "bash", "-c", "make")
	a := s.check(t)
	for _, want := range []Agent{{"claude", "claude", "", ""}, {"claude-2", "claude", "claude", "a"}, {"codex", "codex", "claude-2", "b"}} {
		if got := a.Agent(want.ID); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestSubAgentWithAnUnreadablePrompt(t *testing.T) {
	s := newScene("codex")
	first := s.ask(1, 0, "go")
	s.call("a", "spawn_agent", object{"message": "Find the bug"})
	s.ask(1, first, "")
	warmUp := s.ask(1, 0, "")
	s.last().Tools = nil
	s.ask(1, warmUp, "")
	if a := s.check(t); s.latest.Agent != "codex-2" || a.Agent("codex-2").Call != "a" {
		t.Errorf("the new conversation is %s's", s.latest.Agent)
	}
}

func TestWithoutAConversation(t *testing.T) {
	t.Run("no agent", func(t *testing.T) {
		s := newScene("make")
		s.file(s.spawn("unknown", 1, "cc"), event.Read, key).is("unknown")
		s.check(t)
	})
	t.Run("no tap", func(t *testing.T) {
		s := newScene("claude")
		s.events[0].Tap = "off"
		s.file(1, event.Read, "main.go").is("unknown")
		s.check(t)
	})
	t.Run("unread", func(t *testing.T) {
		s := newScene("claude")
		s.ask(1, 0, "go")
		s.add(event.Event{Kind: event.Gap, Op: event.Unread, Proc: 1, Host: "api.anthropic.com"})
		s.exit(s.spawn("unknown", 1, evalWrapped("ls")...))
		s.check(t)
	})
	t.Run("no content", func(t *testing.T) {
		s := newScene("claude")
		s.events[0].Content = "none"
		s.ask(1, 0, "")
		s.call("a", "Bash", object{})
		s.spawn("harness", 1, "git", "status")
		s.spawn("a [time]", 1, evalWrapped("ls")...)
		s.check(t)
	})
}

func TestLocalModelExcusesOnlyItsPort(t *testing.T) {
	s := newScene("python3", "agent.py")
	s.add(event.Event{Kind: event.Net, Op: event.Connect, Proc: 1, Proto: "tcp", Conn: 99, Target: "127.0.0.1:11434"}).is("harness")
	s.ask(1, 0, "go")
	s.last().Conn, s.last().Host = 99, "localhost"
	s.fetch("harness", 1, "127.0.0.1:11434", "http://localhost:11434/api/tags")
	s.fetch("unexplained", 1, "127.0.0.1:9000", "http://localhost:9000/")
	s.check(t)
	if host := s.events[2].Host; host != "localhost" {
		t.Errorf("the connection's host is %q", host)
	}
}

func TestHoldBackIsBounded(t *testing.T) {
	s := newScene("make") // it might yet turn out to be an agent
	released := 0
	a := New(func(*event.Attributed) { released++ })
	a.Add(s.events[0])
	a.Add(s.events[1])
	if a.Advance(s.now.Add(HoldBack)); released != 1 {
		t.Errorf("released %d events within the hold-back", released)
	}
	if a.Advance(s.now.Add(HoldBack + 1)); released != 2 {
		t.Errorf("released %d events after the hold-back", released)
	}
	a.Add(s.exec(2, "cc").last())
	for range 3 * maxHeld {
		if a.Add(&event.Event{Kind: event.File, Op: event.Read, Proc: 2, Time: s.now}); len(a.queue) > maxHeld {
			t.Fatalf("holding %d events", len(a.queue))
		}
	}
}
