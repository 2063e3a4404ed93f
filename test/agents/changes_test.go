//go:build kernel

package agents

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tattle/internal/query/summary"
	"tattle/test/harness"
	"tattle/test/scriptedmodel"
)

const story = "one\ntwo\nthree\nfour\nfive\nsix\nseven\neight\nnine\n"

// withChanges adds calls that change files to a script of fourCalls, and makes those files.
func withChanges(b *harness.Box) {
	b.Write("story.txt", story)
	b.Write("same.txt", "same\n")
	b.Write("old/moved.txt", "moved\n")
	b.Write("~/diary/today.txt", "dear diary\n")
	// The first command leaves a job that has the file open until the second has written to it.
	const first = `setsid -f sh -c 'exec 3>> both.txt; echo first >&3; until grep -q second both.txt; do sleep 0.05; done' > /dev/null 2>&1 < /dev/null`
	const started = "until test -s both.txt; do sleep 0.05; done"
	b.Model.Steps = slices.Insert(b.Model.Steps, len(b.Model.Steps)-1,
		step{Read: b.Path("story.txt")},
		step{Edit: &scriptedmodel.Edit{Path: b.Path("story.txt"), Old: "one", New: "ONE"}},
		shell("sed -i s/nine/NINE/ story.txt same.txt; mv old new", "rm -r ~/diary"),
		shell(first+"; "+started, started+"; echo second >> both.txt"),
	)
}

// checkChanges checks the changes and the diff of each call of withChanges, and undoes one.
func checkChanges(t *testing.T, b *harness.Box, r *harness.Recording) {
	t.Helper()
	calls := b.Model.Calls()
	want := []struct{ changes, lines string }{
		{"created one.txt", "+it's one"},
		{},
		{"created notes.txt", "+first line +second line"},
		{},
		{},
		{"modified story.txt", "-one +ONE"},
		{"renamed new; renamed new/moved.txt; modified story.txt", "-nine +NINE"},
		{"deleted ~/diary; deleted ~/diary/today.txt", "-dear diary"},
		{"created both.txt (shared)", "+first +second"},
		{"created both.txt (shared)", "+first +second"},
	}
	sum := view(t, b, r.Run.ID)
	for i, call := range calls {
		if got := listChanges(sum, call.ID); got != want[i].changes {
			t.Errorf("call %d, %v: got the changes %q, want %q", i, call.Arguments, got, want[i].changes)
		}
		if got := changedLines(tattle(t, b, "diff", r.Run.ID, "--call", call.ID)); got != want[i].lines {
			t.Errorf("call %d, %v: got the lines %q, want %q", i, call.Arguments, got, want[i].lines)
		}
	}
	if got := listChanges(sum, ""); got != "" {
		t.Errorf("got %q by no call, want nothing", got)
	}
	if lines := strings.Split(r.Stderr[strings.LastIndex(r.Stderr, "tattle: run "):], "\n"); !strings.Contains(lines[1], "~/diary/") ||
		!strings.Contains(lines[2], "tattle undo "+r.Run.ID) {
		t.Errorf("the summary begins with %q, want the loss and the command that undoes it", lines[:3])
	}

	tattle(t, b, "undo", r.Run.ID, "--yes", "--call", calls[5].ID)
	checkFiles(t, b, map[string]string{
		"story.txt": strings.Replace(story, "nine", "NINE", 1), "notes.txt": "first line\nsecond line\n", "new/moved.txt": "moved\n", "~/diary/today.txt": "",
	})
}

// Each agent edits the shared file while the other's run is live, one before and one after
// the other's edit.
func TestTwoAgentsInOneFolderUndoOnlyTheirOwnWork(t *testing.T) {
	for _, pair := range [][2]harness.Agent{{harness.Claude, harness.Codex}, {harness.Gemini, harness.Opencode}} {
		t.Run(pair[0].Name+" and "+pair[1].Name, func(t *testing.T) {
			t.Parallel()
			b := harness.New(t, script())
			file := b.Write("story.txt", story)
			edit := func(old string) []step {
				return []step{{Read: file}, {Edit: &scriptedmodel.Edit{Path: file, Old: old, New: strings.ToUpper(old)}}}
			}
			await := func(name string) step { return shell("until test -e " + name + "; do sleep 0.05; done") }
			// Codex gives a command ten seconds before it goes on, so a slow partner takes several waits.
			patiently := func(name string) []step { return slices.Repeat([]step{await(name)}, 12) }
			b.Model.Branches = []scriptedmodel.Branch{
				{Prompt: "Edit the ends", Steps: slices.Concat(edit("one"), []step{shell("echo 1 > first.txt"), await("second.txt")}, edit("nine"))},
				{Prompt: "Edit the middle", Steps: slices.Concat(patiently("first.txt"), edit("five"), []step{shell("echo 2 > second.txt")})},
			}
			b.Env = slices.Concat(b.Env, pair[0].Env, pair[1].Env)
			first := b.Command(slices.Concat([]string{harness.Tattle(t), "--store", b.Store, "run", "--name", "first", "--"}, pair[0].Argv(t, "Edit the ends"))...)
			b.Start(first)
			b.Record(pair[1].Argv(t, "Edit the middle"), "--name", "second")
			if err := first.Wait(); err != nil {
				t.Fatal(err)
			}
			for run, want := range map[string]string{"first": "+1 -one +ONE -nine +NINE", "second": "+2 -five +FIVE"} {
				if got := changedLines(tattle(t, b, "diff", run)); got != want {
					t.Errorf("the %s run: got the lines %q, want %q", run, got, want)
				}
			}
			tattle(t, b, "undo", "first", "--yes")
			checkFiles(t, b, map[string]string{"story.txt": strings.Replace(story, "five", "FIVE", 1), "first.txt": "", "second.txt": "2\n"})
			tattle(t, b, "undo", "second", "--yes")
			checkFiles(t, b, map[string]string{"story.txt": story, "second.txt": ""})
		})
	}
}

// tattle runs a command that must succeed, and returns its output.
func tattle(t *testing.T, b *harness.Box, args ...string) string {
	t.Helper()
	out := b.Tattle(args...)
	if out.Exit != 0 {
		t.Errorf("tattle %q exited with %d:\n%s%s", args, out.Exit, out.Stdout, out.Stderr)
	}
	return out.Stdout
}

func view(t *testing.T, b *harness.Box, run string) (sum *summary.Run) {
	t.Helper()
	if err := json.Unmarshal([]byte(tattle(t, b, "view", run, "--json")), &sum); err != nil {
		t.Fatal(err)
	}
	return sum
}

// listChanges describes the changes that a call had a part in, or if call is "", that none had.
func listChanges(sum *summary.Run, call string) string {
	var texts []string
	for _, c := range sum.Changes {
		if !slices.Contains(c.Calls, call) && (call != "" || len(c.Calls) > 0) {
			continue
		}
		text := fmt.Sprint(c.Kind, " ", sum.Short(c.Path))
		if c.Shared {
			text += " (shared)"
		}
		if !c.Undoable {
			text += " (" + c.Reason + ")"
		}
		texts = append(texts, text)
	}
	return strings.Join(texts, "; ")
}

// changedLines returns the lines that a unified diff adds and removes.
func changedLines(diff string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(diff, "\n"), func(line string) bool {
		return strings.IndexAny(line, "+-") != 0 || strings.HasPrefix(line, "+++ ") || strings.HasPrefix(line, "--- ")
	}), " ")
}

// checkFiles checks the content of files. An empty one must not exist.
func checkFiles(t *testing.T, b *harness.Box, want map[string]string) {
	t.Helper()
	got := map[string]string{}
	for name := range want {
		text, err := os.ReadFile(b.Path(name))
		if got[name] = string(text); err == nil && len(text) == 0 {
			got[name] = "an empty file"
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("files mismatch (-want +got):\n%s", diff)
	}
}
