package story

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tattle/internal/event"
)

// storyOf numbers the events, puts them a second apart, and returns their story.
func storyOf(options Options, events ...event.Event) *Story {
	s := New(options, nil)
	for i, e := range events {
		e.Seq, e.Time = int64(i+1), event.Time(i+1)*1e9
		s.Add(&e)
	}
	s.Close()
	return s
}

func TestCallWithItsProcessAndResult(t *testing.T) {
	arguments := json.RawMessage(`{"command":"make"}`)
	s := storyOf(Options{},
		event.Event{Kind: event.Process, Op: event.Exec, Proc: 1, Target: "/bin/claude"},
		event.Event{Kind: event.Model, Op: event.Request, Proc: 1, Exchange: 7, Messages: []event.Message{
			{Role: event.RoleUser, Text: "<system-reminder>\nrules\n</system-reminder>\n<b>Build</b> it"},
			{Role: event.RoleUser, Text: "<environment_context>here</environment_context>"},
		}},
		event.Event{Kind: event.Model, Op: event.ToolCall, Exchange: 7, ID: "a", Name: "Bash", Arguments: arguments},
		event.Event{Kind: event.Process, Op: event.Fork, Proc: 2, Parent: 1},
		event.Event{Kind: event.Process, Op: event.Exec, Proc: 2, Target: "/bin/sh", Argv: []string{"sh", "-c", "make"}},
		event.Event{Kind: event.Model, Op: event.Response, Exchange: 7, Calls: []event.Call{{ID: "a", Name: "Bash", Arguments: arguments}}},
		event.Event{Kind: event.Process, Op: event.Exit, Proc: 2, Exit: new(2)},
		event.Event{Kind: event.Model, Op: event.Request, Proc: 1, Exchange: 8, Follows: 7, Messages: []event.Message{
			{Role: event.RoleTool, Call: "a", Text: "no makefile"},
		}},
	)
	want := []*Call{{
		ID: "a", Name: "Bash", Arguments: arguments, Agent: "claude", Turn: 1, Command: "make", Procs: []int{2},
		Exit: new(2), Result: "no makefile", Failed: true, Seq: 3, ResultSeq: 8, Start: 3e9, End: 8e9,
	}}
	if diff := cmp.Diff(want, s.Calls()); diff != "" {
		t.Errorf("Calls() mismatch (-want +got):\n%s", diff)
	}
	if got, want := s.Turn(s.Turn(2).Follows).Prompt, "<b>Build</b> it"; got != want {
		t.Errorf("the prompt of the turn before the second is %q, want %q", got, want)
	}
	if p := s.Process(2); p.Call != "a" || s.Process(p.Parent).Exe != "/bin/claude" {
		t.Errorf("Process(2) = %+v, want one of call a whose parent runs /bin/claude", p)
	}
}

func TestUnknownModelHasNoCost(t *testing.T) {
	options := Options{Cost: func(model string, u event.Usage) (float64, bool) { return float64(u.Input), model == "priced" }}
	response := func(exchange int, model string) event.Event {
		return event.Event{Kind: event.Model, Op: event.Response, Exchange: exchange, Target: model, Usage: &event.Usage{Input: 2, Output: 1}}
	}
	if got := storyOf(options, response(1, "priced"), response(2, "priced")).Summary().Usage; !cmp.Equal(got, event.Usage{Input: 4, Output: 2, CostUSD: new(4.0)}) {
		t.Errorf("usage of two priced turns = %+v, want 4 tokens in, 2 out and a cost of 4", got)
	}
	got := storyOf(options, response(1, "priced"), response(2, "local")).Summary()
	if !cmp.Equal(got.Usage, event.Usage{Input: 4, Output: 2}) || !cmp.Equal(got.Unpriced, []string{"local"}) {
		t.Errorf("summary with an unpriced turn = %+v, want 4 tokens in, 2 out, no cost, and local as unpriced", got)
	}
}

func TestComplete(t *testing.T) {
	end := event.Event{Kind: event.Run, Op: event.End}
	for name, c := range map[string]struct {
		events       []event.Event
		complete     bool
		lost, unread int64
	}{
		"ended":              {[]event.Event{end}, true, 0, 0},
		"recorder died":      {nil, false, 0, 0},
		"events lost":        {[]event.Event{{Kind: event.Gap, Op: event.Lost, Count: 3}, end}, false, 3, 0},
		"other host unread":  {[]event.Event{{Kind: event.Gap, Op: event.Unread, Host: "example.com"}, end}, true, 0, 1},
		"model unread":       {[]event.Event{{Kind: event.Gap, Op: event.Unread, Host: "api.openai.com"}, end}, false, 0, 1},
		"local model unread": {[]event.Event{{Kind: event.Gap, Op: event.Unread, Provider: "ollama"}, end}, false, 0, 1},
	} {
		t.Run(name, func(t *testing.T) {
			if s := storyOf(Options{}, c.events...).Summary(); s.Complete != c.complete || s.Lost != c.lost || s.Unread != c.unread {
				t.Errorf("Complete, Lost, Unread = %v, %d, %d, want %v, %d, %d", s.Complete, s.Lost, s.Unread, c.complete, c.lost, c.unread)
			}
		})
	}
}
