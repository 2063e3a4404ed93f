//go:build kernel

package sdk

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"tattle/internal/event"
)

// client.mjs prints a line for each turn and for each MCP transport.
const turns, transports = 46, 4

// checkAgainstSDK checks events against what client.mjs printed. stdio says whether the
// standard streams of its MCP server were recorded.
func checkAgainstSDK(t *testing.T, printed string, events []*event.Attributed, stdio bool) {
	t.Helper()
	var want []event.Event
	for line := range strings.Lines(printed) {
		var e event.Event
		if err := json.Unmarshal([]byte(line), &e); err != nil {
			t.Fatalf("client.mjs printed %q, want an event: %v", line, err)
		}
		want = append(want, e)
	}
	if len(want) != turns+transports {
		t.Fatalf("client.mjs printed %d lines, want %d", len(want), turns+transports)
	}
	if !stdio {
		want = want[:len(want)-1]
	}
	sameJSON := cmp.Transformer("parsed", func(raw json.RawMessage) (v any) {
		_ = json.Unmarshal(raw, &v)
		return v
	})
	if diff := cmp.Diff(want, outcomes(events), sameJSON, cmpopts.IgnoreFields(event.Usage{}, "CostUSD"),
		cmp.FilterValues(func(a, b []event.Call) bool { return len(a)+len(b) == 0 }, cmp.Ignore())); diff != "" {
		t.Errorf("responses mismatch (-SDK +tattle):\n%s", diff)
	}
	checkRequests(t, events)
}

// outcomes returns responses, results and gaps, in the form that client.mjs prints.
func outcomes(events []*event.Attributed) (got []event.Event) {
	arguments := map[int]json.RawMessage{}
	for _, e := range events {
		switch {
		case e.Kind == event.Gap:
			got = append(got, *e.Event)
		case e.Kind == event.MCP && e.Op == event.ToolCall:
			arguments[e.Exchange] = e.Arguments
		case e.Kind == event.MCP:
			got = append(got, event.Event{Kind: e.Kind, Target: e.Target, Server: e.Server, Arguments: arguments[e.Exchange], Text: e.Text})
		case e.Op == event.Response && e.Status != 429:
			calls := slices.Clone(e.Calls)
			for i := range calls {
				if strings.HasPrefix(calls[i].ID, "tattle_") {
					calls[i].ID = "" // the provider gave none
				}
			}
			got = append(got, event.Event{
				Kind: e.Kind, Target: e.Target, Provider: e.Provider, Error: e.Error,
				Text: e.Text, Thinking: e.Thinking, Calls: calls, Stop: e.Stop, Usage: e.Usage,
			})
		}
	}
	return got
}

// checkRequests checks that each request follows the last one to its model, and
// holds only what was new.
func checkRequests(t *testing.T, events []*event.Attributed) {
	t.Helper()
	latest, ids := map[string]int{}, map[string]bool{}
	wantResults := map[int][]event.Message{} // by exchange: the results of its calls
	for _, e := range events {
		switch {
		case e.Kind != event.Model:
		case e.Op == event.ToolCall:
			var arguments struct{ Path string }
			if err := json.Unmarshal(e.Arguments, &arguments); err != nil || ids[e.ID] {
				t.Errorf("%s: call %s: got a repeated id: %v, and the error %v, want a new id and valid arguments", e.Target, e.ID, ids[e.ID], err)
			}
			ids[e.ID] = true
			wantResults[e.Exchange] = append(wantResults[e.Exchange], event.Message{Role: event.RoleTool, Call: e.ID, Text: "result of " + arguments.Path})
		case e.Op == event.Request:
			want := wantResults[latest[e.Target]]
			if latest[e.Target] == 0 {
				want = []event.Message{{Role: event.RoleUser, Text: "Hello, " + e.Target + "."}}
			}
			if diff := cmp.Diff(want, e.Messages); diff != "" || e.Follows != latest[e.Target] {
				t.Errorf("%s: exchange %d follows %d, want %d; messages mismatch (-want +got):\n%s", e.Target, e.Exchange, e.Follows, latest[e.Target], diff)
			}
			latest[e.Target] = e.Exchange
		}
	}
}
