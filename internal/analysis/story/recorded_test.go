package story

import (
	"compress/gzip"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tattle/internal/event"
)

// readRecording returns the events of a real agent's run of four calls. To record them again:
//
//	go test -tags kernel ./test/agents -run EachAgent -update
func readRecording(t *testing.T, file string) (events []*event.Event) {
	t.Helper()
	f, err := os.Open(file)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	lines, err := gzip.NewReader(f)
	if err != nil {
		t.Fatal(err)
	}
	for decoder := json.NewDecoder(lines); decoder.More(); {
		e := new(event.Event)
		if err := decoder.Decode(e); err != nil {
			t.Fatal(err)
		}
		events = append(events, e)
	}
	return events
}

// Each recording is named after its agent. An agent in the catalog need not have one.
func TestRecordedAgents(t *testing.T) {
	const suffix = ".jsonl.gz"
	files, err := filepath.Glob("testdata/*" + suffix)
	if err != nil || len(files) < 4 {
		t.Fatalf("got the recordings %q and the error %v, want at least 4", files, err)
	}
	for _, file := range files {
		agent := strings.TrimSuffix(filepath.Base(file), suffix)
		t.Run(agent, func(t *testing.T) {
			stored := readRecording(t, file)
			checkLiveEqualsStored(t, stored)

			var events []*event.Attributed
			s := New(Options{}, func(e *event.Attributed) { events = append(events, e) })
			for _, e := range stored {
				s.Add(e)
			}
			s.Close()
			if len(s.Calls()) != 4 || len(s.Agents()) != 1 || s.Agents()[0].Name != agent || !s.Summary().Complete {
				t.Fatalf("got %d calls by %+v in %+v, want 4 by %s alone in a complete run", len(s.Calls()), s.Agents(), s.Summary(), agent)
			}
			const work = "/home/user/project/"
			for i, isAction := range []func(*event.Attributed) bool{
				func(e *event.Attributed) bool { return e.Written() == work+"one.txt" },
				func(e *event.Attributed) bool { return slices.Equal(e.Argv, []string{"ls", "-la"}) },
				func(e *event.Attributed) bool { return e.Written() == work+"notes.txt" },
				func(e *event.Attributed) bool { return e.Target == work+"one.txt" && e.Seq > s.Calls()[3].Seq },
			} {
				if at := slices.IndexFunc(events, isAction); at < 0 || events[at].Call != s.Calls()[i].ID {
					t.Errorf("the action of call %d is event %d (0 if missing), want one attributed to %s", i+1, at+1, s.Calls()[i].ID)
				}
			}
			for _, e := range events {
				if e.IsAction() && e.Cause != event.ByCall && e.Cause != event.ByHousekeeping {
					t.Errorf("#%d %s %s: got the cause %s, want a call or housekeeping", e.Seq, e.Op, e.Target, e.Cause)
				}
			}
		})
	}
}
