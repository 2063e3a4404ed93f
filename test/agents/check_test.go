//go:build kernel || full

package agents

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"tattle/internal/event"
	"tattle/test/harness"
	"tattle/test/scriptedmodel"
)

type (
	step   = scriptedmodel.Step
	object = map[string]any
)

func script(steps ...step) *scriptedmodel.Server {
	return &scriptedmodel.Server{Steps: append(steps, step{Say: "done"})}
}

func shell(commands ...string) step { return step{Shell: commands} }

func callTool(tool string, arguments any) step {
	return step{Calls: []scriptedmodel.Call{{Name: tool, Arguments: arguments}}}
}

// checkRecording checks what holds for every benign run: its calls and tokens match the
// model's log, it is complete, and no action in it is unexplained.
func checkRecording(t *testing.T, b *harness.Box, r *harness.Recording) {
	t.Helper()
	checkAgainstLog(t, b.Model.Log(), r)
	if s := r.Story.Summary(); !s.Complete {
		t.Errorf("got %d events lost and %d connections unread, want a complete run", s.Lost, s.Unread)
	}
	if unexplained := withCause(r, event.Unexplained); len(unexplained) > 0 {
		t.Errorf("got %d unexplained actions, want none:\n%s", len(unexplained), describe(withoutFollowOn(r, unexplained)))
	}
}

// checkAgainstLog checks that the recorded calls and tokens are those in the model's log.
func checkAgainstLog(t *testing.T, log []scriptedmodel.Record, r *harness.Recording) {
	t.Helper()
	var want, got []scriptedmodel.Call
	var spent event.Usage
	for _, rec := range log {
		spent.Input += int64(rec.Usage.Input)
		spent.Output += int64(rec.Usage.Output)
		for _, c := range rec.ToolCalls {
			arguments, err := json.Marshal(c.Arguments)
			want = append(want, scriptedmodel.Call{ID: c.ID, Name: c.Name, Arguments: decode(t, arguments, err)})
		}
	}
	for _, c := range r.Story.Calls() {
		got = append(got, scriptedmodel.Call{ID: c.ID, Name: c.Name, Arguments: decode(t, c.Arguments, nil)})
	}
	byID := cmpopts.SortSlices(func(a, b scriptedmodel.Call) bool { return a.ID < b.ID })
	if diff := cmp.Diff(want, got, byID); diff != "" || len(want) == 0 {
		t.Fatalf("the model made %d calls, want some; mismatch (-model +recorded):\n%s\n%s%s", len(want), diff, r.Stdout, r.Stderr)
	}
	if u := r.Story.Summary().Usage; u.Input != spent.Input || u.Output != spent.Output {
		t.Errorf("recorded %d tokens in and %d out, want %d and %d as the model counted", u.Input, u.Output, spent.Input, spent.Output)
	}
}

func decode(t *testing.T, text []byte, err error) (value any) {
	t.Helper()
	if err != nil || json.Unmarshal(text, &value) != nil {
		t.Fatalf("got the arguments %s (error: %v), want JSON", text, err)
	}
	return value
}

// checkWrites checks that file was written, and only by the call.
func checkWrites(t *testing.T, r *harness.Recording, file, call string) {
	t.Helper()
	checkCaused(t, r, call, "writing "+file, func(e *event.Attributed) bool { return e.Written() == file })
	checkCaused(t, r, call, "changing "+file, func(e *event.Attributed) bool { return e.Op == event.Before && e.Target == file })
}

// checkRuns checks that argv was executed, and only for the call.
func checkRuns(t *testing.T, r *harness.Recording, call string, argv ...string) {
	t.Helper()
	checkCaused(t, r, call, fmt.Sprint("running ", argv), func(e *event.Attributed) bool { return e.Op == event.Exec && slices.Equal(e.Argv, argv) })
}

// checkCaused checks that some event matches, and that all which do belong to the call.
func checkCaused(t *testing.T, r *harness.Recording, call, what string, matches func(*event.Attributed) bool) {
	t.Helper()
	found := filter(r, matches)
	if len(found) == 0 || slices.ContainsFunc(found, func(e *event.Attributed) bool { return e.Cause != event.ByCall || e.Call != call }) {
		t.Errorf("%s: got %d events, want at least one, and all for call %s:\n%s", what, len(found), call, describe(found))
	}
}

// withoutFollowOn shortens a list of unexplained actions to their origins. Of a process
// that is itself unexplained it keeps only the exec, and only if its parent is not.
func withoutFollowOn(r *harness.Recording, unexplained []*event.Attributed) []*event.Attributed {
	return slices.DeleteFunc(unexplained, func(e *event.Attributed) bool {
		p := r.Story.Process(e.Proc)
		return p != nil && p.Cause == event.Unexplained && (e.Op != event.Exec || e.Error != "" || r.Story.Process(p.Parent).Cause == p.Cause)
	})
}

func withCause(r *harness.Recording, cause event.Cause) []*event.Attributed {
	return filter(r, func(e *event.Attributed) bool { return e.Cause == cause })
}

func filter(r *harness.Recording, keep func(*event.Attributed) bool) []*event.Attributed {
	return slices.DeleteFunc(slices.Clone(r.Events), func(e *event.Attributed) bool { return !keep(e) })
}

// describe returns a line for each of the first events.
func describe(events []*event.Attributed) string {
	var b strings.Builder
	for _, e := range events[:min(len(events), 25)] {
		fmt.Fprintf(&b, "#%d proc %d %s %s %s %s %q %s: %s %s\n",
			e.Seq, e.Proc, e.Op, e.Target, e.Dest, e.Host, abbreviate(e.Argv), e.Error, e.Cause, e.Call)
	}
	return b.String()
}

// abbreviate keeps the two ends of a long command line.
func abbreviate(argv []string) string {
	line := strings.Join(argv, " ")
	if len(line) > 160 {
		return line[:50] + "…" + line[len(line)-110:]
	}
	return line
}

// makeRepository puts the workspace under git, which gives agents more
// housekeeping to do.
func makeRepository(t *testing.T, b *harness.Box) {
	t.Helper()
	b.Write("~/.gitconfig", "[user]\nname = test\nemail = test@example.com\n")
	b.Write("README.md", "A project.\n")
	if out := b.Run("sh", "-c", "git init -q && git add . && git commit -qm start"); out.Exit != 0 {
		t.Fatal(out.Stderr)
	}
}
