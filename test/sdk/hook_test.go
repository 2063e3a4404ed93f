//go:build kernel

package sdk

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"tattle/internal/event"
	"tattle/test/harness"
	"tattle/test/scriptedmodel"
)

// The real agents call tattle hook, which must find its run without being told.
func TestHooks(t *testing.T) {
	const secret = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
	codex := harness.Codex
	codex.Args = append(slices.Clone(codex.Args), "--dangerously-bypass-hook-trust")
	for source, c := range map[string]struct {
		agent    harness.Agent
		settings string
	}{
		"claude-code": {harness.Claude, "~/.claude/settings.json"},
		"codex":       {codex, "~/.codex/hooks.json"},
	} {
		t.Run(source, func(t *testing.T) {
			b := harness.New(t, &scriptedmodel.Server{Steps: []scriptedmodel.Step{{Shell: []string{"echo marked " + secret}}, {Say: "done"}}})
			hook := fmt.Sprintf(`[{"hooks": [{"type": "command", "command": "%s hook"}]}]`, harness.Tattle(t))
			b.Write(c.settings, fmt.Sprintf(`{"hooks": {"SessionStart": %[1]s, "UserPromptSubmit": %[1]s, "PreToolUse": %[1]s, "PostToolUse": %[1]s, "Stop": %[1]s}}`, hook))

			var names []string
			for _, e := range b.RecordAgent(c.agent, "Do the task.").Events {
				if e.Kind != event.Note {
					continue
				}
				names = append(names, e.Detail)
				content := string(e.Arguments) + e.Text
				want := map[string]string{"UserPromptSubmit": "Do the task.", "PreToolUse": "echo marked", "PostToolUse": "marked", "Stop": "done"}[e.Detail]
				if e.Target != source || !strings.Contains(content, want) || strings.Contains(content, secret) || e.Arguments != nil && e.ID == "" {
					t.Errorf("%s: got %q from %s for call %q, want %q from %s, redacted, and a call if it has arguments", e.Detail, content, e.Target, e.ID, want, source)
				}
			}
			if want := []string{"SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"}; !slices.Equal(names, want) {
				t.Errorf("got notes %q, want %q", names, want)
			}
		})
	}
}

// An agent blocks a call if its hook fails, and passes the hook's output to the model, so
// tattle hook must do neither.
func TestHookSucceedsWithoutOutput(t *testing.T) {
	for _, c := range []struct {
		name, input string
		args        []string
		wantStderr  bool
	}{
		{name: "payload on standard input", input: `{"hook_event_name": "Stop"}`},
		{name: "unknown arguments", input: `{"hook_event_name": "Stop"}`, args: []string{"--no-such-flag", "extra"}},
		{name: "payload as an argument", args: []string{`{"type": "agent-turn-complete"}`}},
		{name: "not JSON", input: "not JSON", wantStderr: true},
		{name: "truncated JSON", input: `{"hook_event_name": `, wantStderr: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			// The input stays open for as long as the hook runs.
			r, w, err := os.Pipe()
			if err != nil {
				t.Fatal(err)
			}
			defer r.Close()
			defer w.Close()
			_, _ = w.WriteString(c.input)
			var stderr strings.Builder
			hook := exec.Command(harness.Tattle(t), append([]string{"hook"}, c.args...)...)
			hook.Stdin, hook.Stderr = r, &stderr
			if output, err := hook.Output(); err != nil || len(output) > 0 || (stderr.Len() > 0) != c.wantStderr {
				t.Errorf("tattle hook: got the error %v, output %q and stderr %q, want no error, no output, and stderr: %v", err, output, stderr.String(), c.wantStderr)
			}
		})
	}
}
