package attribution

import (
	"testing"

	"tattle/internal/event"
)

func TestMCPOverHTTP(t *testing.T) {
	const conn = 900
	r := newTestRun("claude")
	first := r.request(1, 0, "go")
	r.call("a", "mcp__tracker__file_issue", object{"title": "one"})
	r.call("b", "mcp__tracker__file_issue", object{"title": "two"})
	mcp := func(op event.Op, exchange int, tool, arguments string) *testRun {
		return r.add(event.Event{
			Kind: event.MCP, Op: op, Proc: 1, Conn: conn, Host: "mcp.example.com",
			Exchange: exchange, Target: tool, Arguments: []byte(arguments),
		})
	}
	r.add(event.Event{Kind: event.Net, Op: event.Connect, Proc: 1, Proto: "tcp", Conn: conn, Target: "192.0.2.7:443"}).expect(housekeeping)
	mcp(event.ToolCall, 8, "file_issue", `{"title":"two"}`).expect("b")
	mcp(event.ToolCall, 9, "file_issue", `{"title":"one"}`).expect("a")
	// The server is elsewhere, so its calls excuse nothing that the agent does here.
	r.file(1, event.Read, sshKey).expect(unexplained)
	r.fetch(unexplained, 1, "192.0.2.8:443", "https://elsewhere.example.com/")
	mcp(event.Result, 9, "file_issue", "").expect("a")
	mcp(event.Result, 8, "file_issue", "").expect("b")
	r.request(1, first, "")
	mcp(event.ToolCall, 10, "file_issue", `{"title":"one"}`).expect("") // no model asked for it
	r.check(t)
}

func TestCompactedConversation(t *testing.T) {
	for name, keepsLastTurn := range map[string]bool{"summary alone": false, "with the last turn": true} {
		t.Run(name, func(t *testing.T) {
			r := newTestRun("claude")
			first := r.request(1, 0, "go")
			r.call("a", "Bash", shellArgs("watcher &"))
			sh := r.spawn("a", 1, evalWrapped("watcher &")...)
			job := r.spawn("a", sh, "watcher")
			r.exit(sh)
			second := r.request(1, first, "")
			r.call("b", "Bash", shellArgs("make"))
			r.exit(r.spawn("b", 1, evalWrapped("make")...))
			r.request(1, second, "Summarise the conversation")

			follows := 0
			if keepsLastTurn {
				follows = second
			}
			r.request(1, follows, "Summary: I ran watcher and make")
			r.last().Messages = append(r.last().Messages,
				event.Message{Role: event.RoleAssistant, Calls: []event.Call{{ID: "old", Name: "Bash", Arguments: []byte(`{"command":"make clean"}`)}}},
				event.Message{Role: event.RoleTool, Call: "old"})
			// History is no new call.
			r.exit(r.spawn(unexplained, 1, evalWrapped("make clean")...))
			r.exit(r.spawn(unexplained, 1, evalWrapped("make")...))
			r.call("c", "Bash", shellArgs("make"))
			r.spawn("c", 1, evalWrapped("make")...)
			r.file(job, event.Write, "out").expect("a [lineage]")
			if a := r.check(t); len(a.agents) != 1 || len(a.calls) != 3 {
				t.Errorf("%d agents made %d calls, want 1 and 3", len(a.agents), len(a.calls))
			}
		})
	}
}
