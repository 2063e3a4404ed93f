package redact

import (
	"strings"
	"testing"

	"tattle/internal/event"
)

func TestPromptsInCommandLines(t *testing.T) {
	// Arguments are separated by |. Each case is the run's command, and then a later one.
	for _, tt := range []struct{ name, start, wantStart, exec, wantExec string }{
		{"an agent", "claude|--model|opus|-p|fix it", "claude|--model|opus|-p|[dropped]", "node|/usr/bin/claude|-p|fix it", "node|/usr/bin/claude|-p|[dropped]"},
		{"an option's value", "gemini|--prompt=fix it", "gemini|--prompt=[dropped]", "git|commit|-m|a b", "git|commit|-m|a b"},
		{"a prompt without spaces", "codex|exec|修复它", "codex|exec|[dropped]", "true", "true"},
		{"any program", "timeout|9|python3|my agent.py|fix it", "timeout|9|python3|my agent.py|[dropped]", "./child|fix it", "./child|[dropped]"},
		{"a script", `sh|-c|cd "a b" && claude -p 'fix it'`, `sh|-c|cd "a b" && claude -p '[dropped]'`, `sh|-c|cd "a b" && claude -p 'fix it'`, `sh|-c|cd "a b" && claude -p '[dropped]'`},
		{"a script with escapes", `sh|-c|claude -p fix\ it`, "sh|-c|[dropped]", "./child|fix it", "./child|[dropped]"},
		{"an agent that starts later", "./run.sh", "./run.sh", "env|node|--flag|/lib/codex.js|exec|fix it", "env|node|--flag|/lib/codex.js|exec|[dropped]"},
		{"an agent as a sandbox", "codex", "codex", "codex|sandbox|--|bash|-lc|rm -r a", "codex|sandbox|--|bash|-lc|rm -r a"},
		{"code", "python3|-c|import os", "python3|-c|import os", "sh|-c|ls -l", "sh|-c|ls -l"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			r := redactor(t, Options{Content: None})
			start := &event.Event{Kind: event.Run, Op: event.Start, Argv: strings.Split(tt.start, "|"), Target: strings.ReplaceAll(tt.start, "|", " ")}
			exec := &event.Event{Kind: event.Process, Op: event.Exec, Argv: strings.Split(tt.exec, "|")}
			r.Redact(start, nil)
			r.Redact(exec, nil)
			if got := strings.Join(start.Argv, "|"); got != tt.wantStart || start.Target != strings.Join(start.Argv, " ") {
				t.Errorf("the run's command: got %q with target %q, want %q", got, start.Target, tt.wantStart)
			}
			if got := strings.Join(exec.Argv, "|"); got != tt.wantExec {
				t.Errorf("the later command: got %q, want %q", got, tt.wantExec)
			}
		})
	}
}

func FuzzPrompts(f *testing.F) {
	for _, seed := range []string{"", "node", "node|--flag", "env|sh|-c|claude 'a b'; >x", "codex|--|sh|-c"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		argv := strings.Split(line, "|")
		e := &event.Event{Kind: event.Run, Op: event.Start, Argv: argv}
		if redactor(t, Options{Content: Hashes}).Redact(e, nil); len(e.Argv) != len(argv) {
			t.Errorf("got %q from %q, want as many arguments", e.Argv, argv)
		}
	})
}
