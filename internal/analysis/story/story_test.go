package story

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tattle/internal/analysis/price"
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
		Exit: new(2), Result: "no makefile", Failed: true, Seq: 3, ResultSeq: 8, Start: 3e9, End: 8e9, RunStart: 4e9, RunEnd: 7e9,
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

func TestCosts(t *testing.T) {
	newYear := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	// turn is a request at an offset from the new year, and its response a second later.
	turn := func(exchange int, offset time.Duration, requested, answered string) []event.Event {
		start := newYear.Add(offset)
		return []event.Event{
			{Kind: event.Model, Op: event.Request, Exchange: exchange, Time: event.At(start), Target: requested},
			{Kind: event.Model, Op: event.Response, Exchange: exchange, Time: event.At(start.Add(time.Second)), Target: answered, Usage: &event.Usage{Input: 1e6}},
		}
	}
	for name, c := range map[string]struct {
		events    []event.Event
		want      event.Usage
		spent     float64
		unpriced  []string
		estimates []price.Estimate
	}{
		"each turn has the price of its request's day": {
			events: slices.Concat(turn(1, -time.Second, "gemini-3.8-flash", ""), turn(2, time.Hour, "gemini-3.8-flash", "")),
			want:   event.Usage{Input: 2e6, CostUSD: new(0.75 + 1.5)}, spent: 2.25,
		},
		"one estimate makes the total one": {
			events: slices.Concat(turn(1, 0, "claude-haiku-4-5", "relabelled"), turn(2, time.Hour, "claude-haiku-4-5", "")),
			want:   event.Usage{Input: 2e6, CostUSD: new(2.0), CostEstimated: true}, spent: 2,
			estimates: []price.Estimate{{Model: "relabelled", PricedAs: "anthropic/claude-haiku-4-5"}},
		},
		"a model without a price hides the total, but not what was spent": {
			events: slices.Concat(turn(1, 0, "claude-haiku-4-5", ""), turn(2, time.Hour, "mine", ""), turn(3, 2*time.Hour, "mine", "")),
			want:   event.Usage{Input: 3e6}, spent: 1, unpriced: []string{"mine"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := New(Options{Cost: new(price.Table).Cost}, nil)
			for _, e := range c.events {
				s.Add(&e)
			}
			s.Close()
			got := s.Summary()
			if diff := cmp.Diff([]any{c.want, c.spent, c.unpriced, c.estimates}, []any{got.Usage, *got.Spent().CostUSD, got.Unpriced, got.Estimates}); diff != "" {
				t.Errorf("Usage, Spent, Unpriced and Estimates mismatch (-want +got):\n%s", diff)
			}
		})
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
