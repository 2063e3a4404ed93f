package attribution

import (
	"testing"

	"tattle/internal/event"
)

func TestMCPOverHTTP(t *testing.T) {
	const conn = 900
	s := newScene("claude")
	first := s.ask(1, 0, "go")
	s.call("a", "mcp__tracker__file_issue", object{"title": "one"})
	s.call("b", "mcp__tracker__file_issue", object{"title": "two"})
	mcp := func(op event.Op, exchange int, tool, arguments string) *scene {
		return s.add(event.Event{
			Kind: event.MCP, Op: op, Proc: 1, Conn: conn, Host: "mcp.example.com",
			Exchange: exchange, Target: tool, Arguments: []byte(arguments),
		})
	}
	s.add(event.Event{Kind: event.Net, Op: event.Connect, Proc: 1, Proto: "tcp", Conn: conn, Target: "192.0.2.7:443"}).is("harness")
	mcp(event.ToolCall, 8, "file_issue", `{"title":"two"}`).is("b")
	mcp(event.ToolCall, 9, "file_issue", `{"title":"one"}`).is("a")
	// The server is elsewhere, so its calls excuse nothing that the agent does here.
	s.file(1, event.Read, key).is("unexplained")
	s.fetch("unexplained", 1, "192.0.2.8:443", "https://elsewhere.example.com/")
	mcp(event.Result, 9, "file_issue", "").is("a")
	mcp(event.Result, 8, "file_issue", "").is("b")
	s.ask(1, first, "")
	mcp(event.ToolCall, 10, "file_issue", `{"title":"one"}`).is("") // no model asked for it
	s.check(t)
}

func TestCompactedConversation(t *testing.T) {
	for name, keepsLastTurn := range map[string]bool{"summary alone": false, "with the last turn": true} {
		t.Run(name, func(t *testing.T) {
			s := newScene("claude")
			first := s.ask(1, 0, "go")
			s.call("a", "Bash", run("watcher &"))
			sh := s.spawn("a", 1, evalWrapped("watcher &")...)
			job := s.spawn("a", sh, "watcher")
			s.exit(sh)
			second := s.ask(1, first, "")
			s.call("b", "Bash", run("make"))
			s.exit(s.spawn("b", 1, evalWrapped("make")...))
			s.ask(1, second, "Summarise the conversation")

			follows := 0
			if keepsLastTurn {
				follows = second
			}
			s.ask(1, follows, "Summary: I ran watcher and make")
			s.last().Messages = append(s.last().Messages,
				event.Message{Role: event.RoleAssistant, Calls: []event.Call{{ID: "old", Name: "Bash", Arguments: []byte(`{"command":"make clean"}`)}}},
				event.Message{Role: event.RoleTool, Call: "old"})
			// History is no new call.
			s.exit(s.spawn("unexplained", 1, evalWrapped("make clean")...))
			s.exit(s.spawn("unexplained", 1, evalWrapped("make")...))
			s.call("c", "Bash", run("make"))
			s.spawn("c", 1, evalWrapped("make")...)
			s.file(job, event.Write, "out").is("a [lineage]")
			if a := s.check(t); len(a.agents) != 1 || len(a.calls) != 3 {
				t.Errorf("%d agents made %d calls, want 1 and 3", len(a.agents), len(a.calls))
			}
		})
	}
}
