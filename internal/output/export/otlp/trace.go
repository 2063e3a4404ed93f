// Package otlp turns a run into one OpenTelemetry trace, in the GenAI conventions
// of release 1.41.0, with its findings as log records.
package otlp

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"path"
	"slices"

	logs "go.opentelemetry.io/proto/slim/otlp/logs/v1"
	traces "go.opentelemetry.io/proto/slim/otlp/trace/v1"

	"tattle/internal/analysis/story"
	"tattle/internal/event"
	"tattle/internal/sys/lazyregexp"
)

// maxProcesses bounds the process spans of one trace, which viewers load whole.
const maxProcesses = 10_000

// A builder collects spans as they end.
type builder struct {
	story   *story.Story
	start   *event.Event
	content bool

	traceID, remoteParent []byte
	open                  map[string]*traces.Span // by key
	processes, leftOut    int
	now                   event.Time

	spans   []*traces.Span
	records []*logs.LogRecord
}

var traceparent = lazyregexp.New(`^[0-9a-f]{2}-([0-9a-f]{32})-([0-9a-f]{16})-[0-9a-f]{2}`)

func newBuilder(start *event.Event, parent string, content bool) *builder {
	b := &builder{start: start, content: content, open: map[string]*traces.Span{}}
	b.traceID = b.hash("trace")[:16]
	if m := traceparent().FindStringSubmatch(parent); m != nil {
		trace, _ := hex.DecodeString(m[1])
		span, _ := hex.DecodeString(m[2])
		if slices.Max(trace) > 0 && slices.Max(span) > 0 {
			b.traceID, b.remoteParent = trace, span
		}
	}
	return b
}

// hash makes ids from the run's, so that sending it twice gives the same trace.
func (b *builder) hash(key string) []byte {
	sum := sha256.Sum256([]byte(b.start.ID + " " + key))
	return sum[:]
}

func (b *builder) spanID(key string) []byte { return b.hash(key)[:8] }

const runKey = "run"

func agentKey(id string) string  { return "agent " + id }
func callKey(id string) string   { return "call " + id }
func turnKey(n int) string       { return fmt.Sprint("turn ", n) }
func processKey(proc int) string { return fmt.Sprint("process ", proc) }
func mcpKey(e *event.Attributed) string {
	return fmt.Sprint("mcp ", e.Server, " ", e.Conn, " ", e.ID)
}

func (b *builder) begin(key, parent, name string, kind traces.Span_SpanKind, a attributes) *traces.Span {
	s := &traces.Span{
		TraceId: b.traceID, SpanId: b.spanID(key), ParentSpanId: b.spanID(parent),
		Name: name, Kind: kind, StartTimeUnixNano: uint64(b.now), Attributes: a.list(),
	}
	b.open[key] = s
	return s
}

// end closes a span, if it is open. failure is its error.type, or "".
func (b *builder) end(key, failure string, a attributes) {
	s := b.open[key]
	if s == nil {
		return
	}
	delete(b.open, key)
	s.EndTimeUnixNano = cmp.Or(s.EndTimeUnixNano, uint64(b.now))
	if failure != "" {
		s.Status = &traces.Status{Code: traces.Status_STATUS_CODE_ERROR}
	}
	s.Attributes = slices.Concat(s.Attributes, a.list(), attributes{"error.type": failure}.list())
	b.spans = append(b.spans, s)
}

// private returns what is sent only on request.
func (b *builder) private(value any) any {
	if b.content {
		return value
	}
	return nil
}

func (b *builder) event(e *event.Attributed) {
	if e.Kind == event.Note {
		return
	}
	b.now = e.Time
	switch {
	case e.Kind == event.Run && e.Op == event.Start:
		name := "tattle run " + cmp.Or(e.Name, path.Base(append(e.Argv, "")[0]))
		b.begin(runKey, "", name, traces.Span_SPAN_KIND_INTERNAL, attributes{"process.command_args": b.private(e.Argv)}).ParentSpanId = b.remoteParent
	case e.Kind == event.Model:
		b.model(e)
	case e.Kind == event.MCP && e.Op == event.ToolCall:
		// Request ids come again when a server is restarted.
		b.end(mcpKey(e), "", nil)
		b.begin(mcpKey(e), b.owner(e), "tools/call "+e.Target, traces.Span_SPAN_KIND_CLIENT, attributes{
			"mcp.method.name": "tools/call", "gen_ai.tool.name": e.Target, "jsonrpc.request.id": e.ID,
			"tattle.mcp.server": e.Server, "gen_ai.tool.call.arguments": b.private(string(e.Arguments)),
		}).SpanId = b.spanID(fmt.Sprint("event ", e.Seq))
	case e.Kind == event.MCP:
		b.end(mcpKey(e), failure(e.Error != "", "tool_error"), attributes{"gen_ai.tool.call.result": b.private(e.Text)})
	case e.Op == event.Exec && e.Error == "" && e.Cause != event.ByHarness:
		b.exec(e)
	case e.Op == event.Exit && e.Exit != nil:
		b.exit(e.Proc, e.Exit)
	}
}

func failure(failed bool, name string) string {
	if failed {
		return name
	}
	return ""
}

// owner is the span of the call, or else the agent, behind an event.
func (b *builder) owner(e *event.Attributed) string {
	switch {
	case b.story.Call(e.Call) != nil:
		return callKey(e.Call)
	case b.open[agentKey(e.Agent)] != nil:
		return agentKey(e.Agent)
	}
	return runKey
}

func (b *builder) model(e *event.Attributed) {
	agent, turn := b.story.Agent(e.Agent), b.story.Turn(e.Turn)
	if agent == nil || turn == nil {
		return
	}
	common := attributes{"gen_ai.provider.name": providerName(turn.Provider), "gen_ai.conversation.id": b.start.ID + "/" + agent.ID}
	if b.open[agentKey(agent.ID)] == nil {
		b.begin(agentKey(agent.ID), b.owner(&event.Attributed{Event: new(event.Event), Attribution: event.Attribution{Call: agent.Call}}), "invoke_agent "+agent.Name, traces.Span_SPAN_KIND_INTERNAL,
			common.with(attributes{"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": agent.Name, "gen_ai.agent.id": agent.ID}))
	}
	b.open[agentKey(agent.ID)].EndTimeUnixNano = uint64(b.now)
	if e.Op == event.Request {
		b.begin(turnKey(turn.N), agentKey(agent.ID), "chat "+e.Target, traces.Span_SPAN_KIND_CLIENT, common.with(attributes{
			"gen_ai.operation.name": "chat", "gen_ai.request.model": e.Target, "server.address": e.Host,
			"gen_ai.input.messages": b.private(messages(e.Messages, "")),
		}))
	}
	for _, m := range e.Messages {
		if c := b.story.Call(m.Call); c != nil {
			b.end(callKey(c.ID), failure(c.Failed, "tool_error"), attributes{"gen_ai.tool.call.result": b.private(c.Result)})
		}
	}
	for _, c := range turn.Calls {
		if c.Seq == e.Seq {
			b.begin(callKey(c.ID), agentKey(agent.ID), "execute_tool "+c.Name, traces.Span_SPAN_KIND_INTERNAL, attributes{
				"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": c.Name, "gen_ai.tool.call.id": c.ID,
				"gen_ai.tool.call.arguments": b.private(string(c.Arguments)),
			})
		}
	}
	if e.Op == event.Response {
		reply := []event.Message{{Role: event.RoleAssistant, Text: e.Text, Calls: e.Calls}}
		b.end(turnKey(turn.N), failure(e.Error != "", "_OTHER"), usage(turn.Usage).with(attributes{
			"gen_ai.response.model": turn.Model, "gen_ai.response.finish_reasons": slices.DeleteFunc([]string{e.Stop}, func(s string) bool { return s == "" }),
			"gen_ai.output.messages": b.private(messages(reply, cmp.Or(e.Stop, "error"))),
		}))
	}
}

// exec begins a process's span, below that of its nearest ancestor in the same call.
func (b *builder) exec(e *event.Attributed) {
	if b.open[processKey(e.Proc)] != nil {
		return
	}
	if b.processes == maxProcesses {
		b.leftOut++
		return
	}
	b.processes++
	parent := b.owner(e)
	for p := b.story.Process(e.Proc); p != nil && p.Call == e.Call; p = b.story.Process(p.Parent) {
		if b.open[processKey(p.Proc)] != nil {
			parent = processKey(p.Proc)
			break
		}
	}
	b.begin(processKey(e.Proc), parent, "", traces.Span_SPAN_KIND_INTERNAL, attributes{"process.pid": e.PID, "tattle.cause": string(e.Cause)})
}

// exit names the span after the last program that the process ran.
func (b *builder) exit(proc int, status *int) {
	if s, p := b.open[processKey(proc)], b.story.Process(proc); s != nil {
		s.Name = path.Base(cmp.Or(p.Script, p.Exe))
		b.end(processKey(proc), failure(status != nil && *status != 0, "exit_status"), attributes{
			"process.executable.path": p.Exe, "process.exit.code": status, "process.command_args": b.private(p.Argv),
		})
	}
}

func (b *builder) finding(f *event.Finding) {
	levels := []logs.SeverityNumber{
		0, logs.SeverityNumber_SEVERITY_NUMBER_INFO, logs.SeverityNumber_SEVERITY_NUMBER_INFO4, logs.SeverityNumber_SEVERITY_NUMBER_WARN,
		logs.SeverityNumber_SEVERITY_NUMBER_ERROR, logs.SeverityNumber_SEVERITY_NUMBER_ERROR4,
	}
	b.records = append(b.records, &logs.LogRecord{
		TimeUnixNano: uint64(b.now), ObservedTimeUnixNano: uint64(b.now), EventName: "tattle.finding",
		SeverityNumber: levels[f.Severity], SeverityText: f.Severity.String(), Body: value(f.Title),
		TraceId: b.traceID, SpanId: b.spanID(b.owner(&event.Attributed{Event: new(event.Event), Attribution: event.Attribution{Call: f.Call}})),
		Attributes: attributes{
			"tattle.finding.id": f.ID, "tattle.finding.fingerprint": f.Fingerprint, "tattle.finding.rule": f.Rule,
			"tattle.finding.category": string(f.Category), "tattle.finding.target": f.Target, "tattle.finding.detail": b.private(f.Detail),
		}.list(),
	})
}

// finish ends what is still open, and the run's own span last.
func (b *builder) finish() {
	for _, p := range b.story.Processes() {
		b.exit(p.Proc, nil)
	}
	for _, a := range b.story.Agents() {
		b.end(agentKey(a.ID), "", usage(a.Usage))
	}
	for _, key := range slices.Sorted(maps.Keys(b.open)) {
		if key != runKey {
			b.end(key, "", attributes{"tattle.unfinished": true})
		}
	}
	sum := b.story.Summary()
	b.end(runKey, failure(sum.Exit == nil || *sum.Exit != 0, "exit_status"), attributes{
		"process.exit.code": sum.Exit, "tattle.complete": sum.Complete, "tattle.lost": sum.Lost, "tattle.unread": sum.Unread,
		"tattle.sensor": sum.Sensor, "tattle.processes_left_out": b.leftOut,
	})
}
