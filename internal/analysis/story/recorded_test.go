package story

import (
	"compress/gzip"
	"encoding/json"
	"os"
	"slices"
	"testing"

	"tattle/internal/catalog/profile"
	"tattle/internal/event"
)

// recorded reads a real agent's run of four calls. To record them anew:
//
//	go test -tags kernel ./test/agents -run EachAgent -update
func recorded(t *testing.T, agent string) (events []*event.Event) {
	t.Helper()
	f, err := os.Open("testdata/" + agent + ".jsonl.gz")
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

func TestRecordedAgents(t *testing.T) {
	for _, agent := range profile.All() {
		t.Run(agent.Name, func(t *testing.T) {
			stored := recorded(t, agent.Name)
			checkLiveEqualsStored(t, stored)

			var events []*event.Attributed
			s := New(Options{}, func(e *event.Attributed) { events = append(events, e) })
			for _, e := range stored {
				s.Add(e)
			}
			s.Close()
			if len(s.Calls()) != 4 || len(s.Agents()) != 1 || s.Agents()[0].Name != agent.Name || !s.Summary().Complete {
				t.Fatalf("%d calls by %+v in %+v", len(s.Calls()), s.Agents(), s.Summary())
			}
			const work = "/home/user/project/"
			for i, does := range []func(*event.Attributed) bool{
				func(e *event.Attributed) bool { return e.Written() == work+"one.txt" },
				func(e *event.Attributed) bool { return slices.Equal(e.Argv, []string{"ls", "-la"}) },
				func(e *event.Attributed) bool { return e.Written() == work+"notes.txt" },
				func(e *event.Attributed) bool { return e.Target == work+"one.txt" && e.Seq > s.Calls()[3].Seq },
			} {
				if at := slices.IndexFunc(events, does); at < 0 || events[at].Call != s.Calls()[i].ID {
					t.Errorf("call %d does not have its action, event %d", i+1, at+1)
				}
			}
			for _, e := range events {
				if e.IsAction() && e.Cause != event.ByCall && e.Cause != event.ByHarness {
					t.Errorf("#%d %s %s is %s", e.Seq, e.Op, e.Target, e.Cause)
				}
			}
		})
	}
}
