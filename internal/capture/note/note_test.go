package note

import (
	"path"
	"strings"
	"testing"

	"tattle/internal/event"
)

func failedOpen(pid int, name string) *event.Raw {
	return &event.Raw{Kind: event.File, Op: event.Read, PID: pid, Target: name, Error: "ENOTDIR"}
}

func TestNotesOfTwoProcessesInterleave(t *testing.T) {
	texts := []string{strings.Repeat("../é", 9000), strings.Repeat("/\x00ü", 9000)}
	var paths [2][]string
	for pid, text := range texts {
		paths[pid], _ = encodePaths(&event.Raw{Kind: event.File, Op: event.Delete, Target: "claude", Text: text, PPID: 4, Blocked: true})
	}
	var a Assembler
	notes := 0
	for i := range max(len(paths[0]), len(paths[1])) {
		for pid, list := range paths {
			if i >= len(list) {
				continue
			}
			if len(list[i]) >= 4096 || path.Clean(list[i]) != list[i] {
				t.Fatalf("got path %q, want a clean one below PATH_MAX, which a sensor reports unchanged", list[i])
			}
			if e := a.Take(failedOpen(pid, list[i])); e != nil {
				if notes++; e.Kind != event.Note || e.Op != event.Hook || e.Text != texts[pid] || e.PID != pid || e.PPID != 0 || e.Blocked {
					t.Errorf("got %s %s from pid %d (ppid %d, blocked %v), want only the text of pid %d, as a hook's note", e.Kind, e.Op, e.PID, e.PPID, e.Blocked, pid)
				}
			}
		}
	}
	if notes != 2 {
		t.Errorf("got %d notes, want 2", notes)
	}
}

func TestABrokenNoteIsAGap(t *testing.T) {
	paths, _ := encodePaths(&event.Raw{Text: strings.Repeat("x", 9000)})
	var a Assembler
	var e *event.Raw
	for _, name := range paths[1:] {
		e = a.Take(failedOpen(1, name))
	}
	if e == nil || e.Kind != event.Gap {
		t.Errorf("without the first piece: got %v, want a gap", e)
	}
}

func TestAnOpenThatSucceededIsNeverTakenForANote(t *testing.T) {
	e := failedOpen(1, "/home/me/key")
	e.Typed, e.Error = prefix+"<../../../../home/me/key", ""
	if got := new(Assembler).Take(e); got != e {
		t.Errorf("Take: got %v, want the event itself", got)
	}
}

func TestANotePastTheLimitIsRefused(t *testing.T) {
	if err := Send(&event.Raw{Text: strings.Repeat("x", MaxSize)}); err == nil {
		t.Error("Send: got no error, want one for the size")
	}
}

func FuzzTake(f *testing.F) {
	paths, _ := encodePaths(&event.Raw{Text: "hello"})
	f.Add(strings.ReplaceAll(strings.Join(paths, " "), prefix, ""))
	f.Fuzz(func(t *testing.T, pieces string) {
		var a Assembler
		for piece := range strings.SplitSeq(pieces, " ") {
			open := failedOpen(1, prefix+piece)
			if e := a.Take(open); e != nil && e != open && new(e.Event()).IsAction() {
				t.Fatalf("Take: got a %s action, want a note or a gap", e.Kind)
			}
		}
	})
}
