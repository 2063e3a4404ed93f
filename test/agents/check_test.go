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

func use(tool string, arguments any) step {
	return step{Calls: []scriptedmodel.Call{{Name: tool, Arguments: arguments}}}
}

// checkRecording checks what holds for every benign run: its calls and tokens
// are the model's, it is complete, and everything in it is explained.
func checkRecording(t *testing.T, b *harness.Box, r *harness.Recording) {
	t.Helper()
	checkAgainstLog(t, b.Model.Log(), r)
	if s := r.Story.Summary(); !s.Complete {
		t.Errorf("incomplete: %d events lost, %d connections unread", s.Lost, s.Unread)
	}
	if odd := withCause(r, event.Unexplained); len(odd) > 0 {
		t.Errorf("%d unexplained actions:\n%s", len(odd), list(telling(r, odd)))
	}
}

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
		t.Fatalf("%d calls (-model +recorded):\n%s\n%s%s", len(want), diff, r.Stdout, r.Stderr)
	}
	if u := r.Story.Summary().Usage; u.Input != spent.Input || u.Output != spent.Output {
		t.Errorf("recorded %d tokens in and %d out; the model counted %d and %d", u.Input, u.Output, spent.Input, spent.Output)
	}
}

func decode(t *testing.T, text []byte, err error) (value any) {
	t.Helper()
	if err != nil || json.Unmarshal(text, &value) != nil {
		t.Fatalf("bad arguments %s: %v", text, err)
	}
	return value
}

// checkWrites checks that file was written, and only by the call.
func checkWrites(t *testing.T, r *harness.Recording, file, call string) {
	t.Helper()
	checkCaused(t, r, call, "writing "+file, func(e *event.Attributed) bool { return e.Written() == file })
}

// checkRuns checks that argv was executed, and only for the call.
func checkRuns(t *testing.T, r *harness.Recording, call string, argv ...string) {
	t.Helper()
	checkCaused(t, r, call, fmt.Sprint("running ", argv), func(e *event.Attributed) bool { return e.Op == event.Exec && slices.Equal(e.Argv, argv) })
}

func checkCaused(t *testing.T, r *harness.Recording, call, what string, is func(*event.Attributed) bool) {
	t.Helper()
	found := filter(r, is)
	if len(found) == 0 || slices.ContainsFunc(found, func(e *event.Attributed) bool { return e.Cause != event.ByCall || e.Call != call }) {
		t.Errorf("%s should belong to %s, and is in %d events:\n%s", what, call, len(found), list(found))
	}
}

// telling leaves out what only follows from a process's being unexplained.
func telling(r *harness.Recording, odd []*event.Attributed) []*event.Attributed {
	return slices.DeleteFunc(odd, func(e *event.Attributed) bool {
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

func list(events []*event.Attributed) string {
	var b strings.Builder
	for _, e := range events[:min(len(events), 25)] {
		fmt.Fprintf(&b, "#%d proc %d %s %s %s %s %q %s: %s %s\n",
			e.Seq, e.Proc, e.Op, e.Target, e.Dest, e.Host, ends(e.Argv), e.Error, e.Cause, e.Call)
	}
	return b.String()
}

// ends keeps the two ends of a long command line.
func ends(argv []string) string {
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
