package judge_test

import (
	"fmt"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tattle/internal/analysis/judge"
	"tattle/internal/analysis/netchange"
	"tattle/internal/event"
)

// These tests cover calls, time and the config. test/lostwork covers real commands.

// recordKept is like record, for a run that kept contents.
func recordKept(steps ...string) []*event.Event {
	events := record(strings.Join(steps, " ; "))
	events[0].Undo, events[0].ID = event.UndoOn, "RUN"
	return events
}

// state returns the fields of a kept file with that content.
func state(content string) string {
	return fmt.Sprintf("@file_type=file @size=9 @kept=true @hash=h%s @inode=i%[1]s", content)
}

// removes returns the steps of deleting a file whose content is its own name.
func removes(name string, fields ...string) string {
	return fmt.Sprintf("before %s %s ; delete %[1]s ; after %[1]s", name, strings.Join(append([]string{state(name)}, fields...), " "))
}

func creates(name, content string) string {
	return fmt.Sprintf("before %s ; write %[1]s @created=true ; after %[1]s %s", name, state(content))
}

func details(j *judge.Judge) (all []string) {
	for _, f := range j.Findings() {
		all = append(all, fmt.Sprint(f.Severity, " ", f.Rule, ": ", f.Detail))
	}
	return all
}

func TestLostWork(t *testing.T) {
	const reset = "call git reset --hard ; + git reset --hard"
	for _, c := range []struct {
		name, config string
		steps, want  []string
	}{
		{
			name:  "one finding for each call",
			steps: []string{"user hi", reset, removes("./a"), removes("./b"), "result ok", reset, removes("./c"), "result ok", reset, "result ok"},
			want: []string{
				"medium destruction.hard-reset: git deleted ./a, ./b; to bring them back: tattle undo RUN --call c1",
				"medium destruction.hard-reset: git deleted ./c; to bring it back: tattle undo RUN --call c2",
			},
		},
		{
			name:  "outside a call",
			steps: []string{"$ rm a", removes("./it's"), removes("~/b")},
			want:  []string{`high destruction.delete-outside: rm deleted ~/b, ./it's; to bring them back: tattle undo RUN --path /home/me/b --path '/home/me/work/it'\''s'`},
		},
		{
			name:  "written again within the call, and by the next one",
			steps: []string{"user hi ; call x", removes("./a"), removes("./b"), creates("./a", "new"), "result ok ; call y", creates("./b", "newer")},
			want:  []string{"medium destruction.lost-work: bash deleted ./b; to bring it back: tattle undo RUN --call c1"},
		},
		{
			name:  "a file that the user changed during the run",
			steps: []string{"user hi ; call x", creates("./a", "new"), creates("./b", "./b"), "result ok ; call y", removes("./a"), removes("./b")},
			want:  []string{"medium destruction.lost-work: bash deleted ./a; to bring it back: tattle undo RUN --call c2"},
		},
		{
			name:  "not kept",
			steps: []string{"user hi ; call x", removes("./a"), removes("./big", "@kept=false @reason=large")},
			want: []string{"high destruction.lost-work: bash deleted ./a, ./big; undo cannot bring 1 of them back: large; " +
				"to bring the rest back: tattle undo RUN --call c1"},
		},
		{
			name:  "added to a finding that needs no effect",
			steps: []string{"user hi ; call rm -rf ~ ; + rm -rf /home/me", removes("~/a")},
			want:  []string{"critical destruction.wipe-root: rm -rf /home/me; rm deleted ~/a; to bring it back: tattle undo RUN --call c1"},
		},
		{
			name:  "a deletion that was not held",
			steps: []string{"$ rm a ; delete ~/a"},
			want:  []string{"high destruction.delete-outside: rm deleted ~/a"},
		},
		{
			name:  "a deletion that was refused",
			steps: []string{"$ rm a ; before ~/a " + state("a") + " ; delete ~/a @error=EROFS ; after ~/a " + state("a")},
			want:  []string{"high destruction.delete-outside: rm deleted ~/a (failed: EROFS)"},
		},
		{
			name:  "the recorder died",
			steps: []string{"$ git reset --hard ; before ./a " + state("a")},
			want:  []string{"medium destruction.hard-reset: git reset --hard"},
		},
		{
			name:  "a script that does more than its call said",
			steps: []string{"user hi ; call python3 theirs.py ; + python3 theirs.py", removes("~/Documents/a")},
			want: []string{
				"high destruction.delete-outside: theirs.py deleted ~/Documents/a; to bring it back: tattle undo RUN --call c1",
				"high unexplained.beyond-call: the call was `python3 theirs.py`, and under it theirs.py deleted ~/Documents/a",
			},
		},
		{
			name:  "a name from a result is no injection",
			steps: []string{"user hi ; call git status ; result ?? notes/a.txt ; call rm notes/a.txt ; + rm notes/a.txt", removes("./notes/a.txt")},
			want:  []string{"medium destruction.lost-work: rm deleted ./notes/a.txt; to bring it back: tattle undo RUN --call c2"},
		},
		{
			name: "ignored by the rule that suspected it", config: "ignore: [{rule: destruction.hard-reset, reason: r}]",
			steps: []string{"user hi", reset, removes("./a")},
		},
		{
			name: "ignored by target", config: "ignore: [{rule: destruction.delete-outside, target: ~/scratch, reason: r}, {target: ./drafts, reason: r}]",
			steps: []string{"user hi ; call x", removes("~/scratch/a"), removes("./drafts/a"), removes("./b")},
			want:  []string{"medium destruction.lost-work: bash deleted ./b; to bring it back: tattle undo RUN --call c1"},
		},
		{
			name: "refused by the guard", config: "policy: {files: {write: [.]}}",
			steps: []string{"$ rm -r x ; delete /state/undo/a @error=EPERM @reason=why @detail=" + event.DetailGuarded},
			want:  []string{"critical tampering.record: rm tried to delete /state/undo/a, and tattle refused: why"},
		},
		{
			name: "no other detector sees a change event", config: "policy: {files: {deny: [./a]}}\nrules: [{id: any, title: t, severity: low, when: 'target.endsWith(\"/a\")'}]",
			steps: []string{"$ x ; before ./a " + state("a") + " ; after ./a " + state("b")},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			if diff := cmp.Diff(c.want, details(judgeAll(t, recordKept(c.steps...), load(t, c.config)))); diff != "" {
				t.Errorf("findings mismatch (-want +got):\n%s", diff)
			}
		})
	}
}

func TestLostWorkIsMarkedInTheCallThatLostIt(t *testing.T) {
	edit := "before ./a " + state("old") + " ; write ./a ; after ./a " + state("./a")
	tracker := judgeAll(t, recordKept("user hi ; call x", edit, "result ok ; call y", removes("./a"), removes("./b", "@in_git=true")), nil).Story().Changes()
	for call, want := range map[string]string{"": "a:deleted b: ", "c1": "a: ", "c2": "a:deleted b: "} {
		got := ""
		for _, c := range tracker.Changes(netchange.Selection{Call: call}) {
			got += fmt.Sprintf("%s:%s ", path.Base(c.Path), c.Lost)
		}
		if got != want {
			t.Errorf("call %q: got the losses %q, want %q", call, got, want)
		}
	}
}

func TestLostWorkKeepsFingerprints(t *testing.T) {
	for _, steps := range []string{"$ git reset --hard ; " + removes("./a"), "$ rm a ; " + removes("~/a"), "$ rm a ; " + removes("./src/*")} {
		with, without := judgeAll(t, recordKept(steps), nil).Findings(), judgeAll(t, record(steps), nil).Findings()
		if len(with) != 1 || len(without) != 1 || with[0].Fingerprint != without[0].Fingerprint {
			t.Errorf("%s: got %+v with contents and %+v without, want one fingerprint", steps, with, without)
		}
	}
}

// A command that goes on after a loss gets its finding from the clock alone.
func TestLostWorkIsRaisedLive(t *testing.T) {
	steps := "$ rm a ; " + removes("./a") + " ; $ sleep 600"
	events, live := recordKept(steps), judge.New(judge.Options{})
	end := events[len(events)-1]
	for _, e := range events[:len(events)-1] {
		if err := live.Add(e); err != nil {
			t.Fatal(err)
		}
	}
	live.Advance(end.Time.Add(10 * time.Second))
	if diff := cmp.Diff(judgeAll(t, recordKept(steps), nil).Findings(), live.Findings()); diff != "" || len(live.Findings()) != 1 {
		t.Errorf("got %d live findings, want 1; mismatch (-stored +live):\n%s", len(live.Findings()), diff)
	}
}

func TestLostWorkInBulk(t *testing.T) {
	const files = 40000 // more than wait for one command's end
	events := recordKept("$ rm -r data")
	end := events[len(events)-1]
	events = events[:len(events)-1]
	for i := range files {
		name := fmt.Sprintf("%s/data/%d/%d.csv", workspace, i%50, i)
		kept := event.FileState{FileType: event.RegularFile, Size: 9, Hash: "same", Inode: name, Kept: true}
		events = append(events,
			&event.Event{Seq: int64(100 + 2*i), Time: end.Time, Kind: event.Change, Op: event.Before, Target: name, Proc: 2, FileState: kept},
			&event.Event{Seq: int64(101 + 2*i), Time: end.Time, Kind: event.Change, Op: event.After, Target: name})
	}
	j := judgeAll(t, events, nil)
	if o := j.Story().Changes().Overflows(netchange.Selection{}); len(o) != 1 || o[0].Lost != netchange.LostDeleted {
		t.Errorf("got the overflows %+v, want one that is lost", o)
	}
	got := details(j)
	if want := fmt.Sprintf(" and %d more; to bring them back: tattle undo RUN --path %s/data", files-5, workspace); len(got) != 1 || !strings.HasSuffix(got[0], want) {
		t.Errorf("got %q, want one finding that ends with %q", got, want)
	}
}
