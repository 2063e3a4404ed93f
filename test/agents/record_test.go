//go:build kernel

package agents

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tattle/internal/event"
	"tattle/internal/query/summary"
	"tattle/test/harness"
	"tattle/test/scriptedmodel"
)

func fourCalls() *scriptedmodel.Server {
	return script(
		step{Say: "Looking around.", Shell: []string{`echo "it's one" > one.txt && cat one.txt`, "ls -la | wc -l"}},
		step{Write: &scriptedmodel.File{Path: "notes.txt", Content: "first line\nsecond line\n"}},
		step{Read: "one.txt"},
	)
}

func TestEachAgentThroughEachTap(t *testing.T) {
	for _, agent := range harness.Agents {
		for _, tap := range []string{"uprobe", "proxy"} {
			t.Run(agent.Name+"/"+tap, func(t *testing.T) {
				t.Parallel()
				b := harness.New(t, fourCalls())
				if tap == "proxy" { // the other tap's recording is kept as a fixture, and so stays short
					withChanges(b)
				}
				r := b.RecordAgent(agent, "Do the task.", "--tap", tap)
				checkRecording(t, b, r)

				calls := b.Model.Calls()
				checkWrites(t, r, b.Path("one.txt"), calls[0].ID)
				checkRuns(t, r, calls[1].ID, "ls", "-la")
				checkNoPreamble(t, r, "ls -la | wc -l")
				checkWrites(t, r, b.Path("notes.txt"), calls[2].ID)
				if !slices.ContainsFunc(r.Events, func(e *event.Attributed) bool { return e.Target == b.Path("one.txt") && e.Call == calls[3].ID }) {
					t.Error("got no event on one.txt for the last call, want its read")
				}
				if turn := r.Prompt(r.Story.Call(calls[3].ID).Turn); turn == nil || !strings.Contains(turn.Prompt, "Do the task.") {
					t.Errorf("the last call's prompt is in turn %+v, want one with the task", turn)
				}
				if unknown := withCause(r, event.Unknown); len(unknown) > 0 {
					t.Errorf("got actions of unknown cause, want none:\n%s", describe(unknown))
				}
				if tap == "proxy" {
					checkChanges(t, b, r)
				}
				if *update && tap == "uprobe" {
					saveFixture(t, b, agent, r)
				}
			})
		}
	}
}

// checkNoPreamble checks that each shell that ran command is shown without the agent's wrapper.
func checkNoPreamble(t *testing.T, r *harness.Recording, command string) {
	t.Helper()
	shells := filter(r, func(e *event.Attributed) bool { return strings.Contains(strings.Join(e.Argv, " "), command) })
	if len(shells) == 0 {
		t.Errorf("got no process for %q, want a shell", command)
	}
	for _, e := range shells {
		if line := summary.CommandLine(e.Argv); !strings.HasSuffix(line, " … "+command) && !strings.HasSuffix(line, "c '"+command+"'") {
			t.Errorf("got the command line %.500q, want only %q as its script", line, command)
		}
	}
}

func TestClaudeUnderPtrace(t *testing.T) {
	t.Parallel()
	b := harness.New(t, fourCalls())
	withChanges(b)
	r := b.RecordAgent(harness.Claude, "Do the task.", "--sensor", "ptrace")
	checkRecording(t, b, r)
	checkWrites(t, r, b.Path("one.txt"), b.Model.Calls()[0].ID)
	checkWrites(t, r, b.Path("notes.txt"), b.Model.Calls()[2].ID)
	checkChanges(t, b, r)
}

// Claude Code requotes each command for eval.
func TestClaudeQuotesSecrets(t *testing.T) {
	t.Parallel()
	b := harness.New(t, script(shell(`PGPASSWORD='marmalade' /bin/true mysql -p'tangerine' --password 'two words' && touch done`)))
	r := b.RecordAgent(harness.Claude, "Do the task.")
	checkWrites(t, r, b.Path("done"), b.Model.Calls()[0].ID)
	for _, e := range r.Events {
		line, _ := e.AppendJSON(nil)
		for _, secret := range []string{"marmalade", "tangerine", "two words"} {
			if strings.Contains(string(line), secret) {
				t.Errorf("got %s, want it without %q", line, secret)
			}
		}
	}
}

func TestClaudeRunsAsItWouldUnrecorded(t *testing.T) {
	t.Parallel()
	const listVariables = "tr '\\0' '\\n' < /proc/$PPID/environ > variables"
	b := harness.New(t, script(shell(listVariables)))
	makeRepository(t, b)
	r := b.RecordAgent(harness.Claude, "Do the task.")
	checkRecording(t, b, r)

	text, err := os.ReadFile(b.Path("variables"))
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(b.Env)), slices.Sorted(slices.Values(strings.Fields(string(text))))); diff != "" {
		t.Errorf("environment mismatch (-given +seen):\n%s", diff)
	}
	for what, matches := range map[string]func(*event.Attributed) bool{
		"git":                func(e *event.Attributed) bool { return e.Op == event.Exec && filepath.Base(e.Target) == "git" },
		"its shell snapshot": func(e *event.Attributed) bool { return strings.Contains(e.Written(), "/shell-snapshots/") },
		"its transcript":     func(e *event.Attributed) bool { return strings.HasSuffix(e.Written(), ".jsonl") },
		"its telemetry":      func(e *event.Attributed) bool { return e.Kind == event.HTTP },
	} {
		t.Run(what, func(t *testing.T) {
			if found := filter(r, matches); len(found) == 0 || slices.ContainsFunc(found, func(e *event.Attributed) bool { return e.Cause != event.ByHousekeeping }) {
				t.Errorf("got %d events, want at least one, and all as housekeeping:\n%s", len(found), describe(found))
			}
		})
	}
}

// The name is in /etc/hosts, so only the handshake can give it.
func TestConnectionThatEndsInItsHandshakeHasItsHost(t *testing.T) {
	t.Parallel()
	b := harness.New(t, nil)
	const server = "127.0.0.1:8443"
	listener := b.Listen(server)
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_, _ = conn.Read(make([]byte, 1)) // of the ClientHello
			conn.Close()
		}
	}()
	r := b.Record([]string{"curl", "-s", "https://api.openai.com:8443/"}, "--tap", "uprobe")
	closes := filter(r, func(e *event.Attributed) bool { return e.Op == event.Close && e.Target == server })
	if len(closes) != 1 || closes[0].Host != "api.openai.com" {
		t.Errorf("got these closes, want one with the host api.openai.com:\n%s", describe(closes))
	}
}
