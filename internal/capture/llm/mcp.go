package llm

import (
	"cmp"

	"github.com/tidwall/gjson"

	"tattle/internal/capture/wire"
	"tattle/internal/event"
)

// An mcpSession is one client's conversation with one MCP server.
type mcpSession struct {
	decoder *Decoder
	key     hash // tells its request ids from those of other sessions
	server  string
	// malformed is set while the latest message is one that could not be parsed.
	malformed bool
}

// An mcpCall is a request to run a tool that has no result yet.
type mcpCall struct {
	exchange int
	tool     string
}

func (d *Decoder) newMCPSession(server string) *mcpSession {
	d.sessionCount++
	return &mcpSession{decoder: d, key: hash(d.sessionCount), server: detachName(server)}
}

func isRPC(body gjson.Result) bool {
	for message := range elements(body) {
		return message.Get("jsonrpc").Str == "2.0"
	}
	return false
}

// send reads the client's message or batch, and reports whether it called a tool.
func (s *mcpSession) send(body gjson.Result, emit func(*event.Raw)) (called bool) {
	s.malformed = false
	for message := range elements(body) {
		m := members(message)
		if m["jsonrpc"].Str != "2.0" || m["method"].Str != "tools/call" {
			continue
		}
		c := mcpCall{s.decoder.nextExchange(), detachName(m["params"].Get("name").Str)}
		s.decoder.mcpCalls.Add(s.callKey(m["id"]), c)
		e := s.event(event.ToolCall, c, m["id"])
		e.Arguments = arguments(m["params"].Get("arguments").Raw)
		emit(e)
		called = true
	}
	return called
}

// receive reads the server's message or batch.
func (s *mcpSession) receive(body gjson.Result, emit func(*event.Raw)) {
	s.malformed = false
	for message := range elements(body) {
		m := members(message)
		if m.has("method") || !m.has("id") {
			continue // a request or notification from the server, and not a response
		}
		result := m["result"]
		if name := result.Get("serverInfo.name").Str; name != "" {
			s.server = detachName(name)
		}
		key := s.callKey(m["id"])
		c, ok := s.decoder.mcpCalls.Peek(key)
		if !ok {
			continue
		}
		s.decoder.mcpCalls.Remove(key)
		e := s.event(event.Result, c, m["id"])
		e.Text = detach(cmp.Or(plainText(result.Get("content")), result.Get("structuredContent").Raw))
		if m.has("error") {
			e.Error = detach(errorText(m["error"]))
		} else if result.Get("isError").Bool() {
			e.Error = "the tool reported an error"
		}
		emit(e)
	}
}

func (s *mcpSession) displayName() string { return event.Unescape(cmp.Or(s.server, "an MCP server")) }

func (s *mcpSession) callKey(id gjson.Result) hash {
	return s.key.combine(hashOf(id.Type.String(), id.String()))
}

func (s *mcpSession) event(op event.Op, c mcpCall, id gjson.Result) *event.Raw {
	return &event.Raw{
		Kind: event.MCP, Op: op, Target: event.Unescape(c.tool),
		Server: s.server, Exchange: c.exchange, ID: detachName(id.String()),
	}
}

// stdio reads MCP from the standard streams of a server.
type stdio struct {
	stream  *stream
	session *mcpSession
	in, out *wire.LineSplitter // as the client sees them
	sawRPC  bool               // until JSON-RPC is seen this may be any pipe, whose losses are not gaps
}

func newStdio(s *stream) *stdio {
	p := &stdio{stream: s, session: s.decoder.newMCPSession("")}
	p.out = p.lines(func(body gjson.Result) { p.session.send(body, s.emit) })
	p.in = p.lines(func(body gjson.Result) { p.session.receive(body, s.emit) })
	return p
}

func (p *stdio) lines(read func(gjson.Result)) *wire.LineSplitter {
	return wire.NewLineSplitter(p.stream.budget, func(m wire.Message) {
		if m.Err != nil {
			p.gap(m.Err)
		} else if body := parse(m.Data); isRPC(body) {
			p.sawRPC = true
			read(body)
		} else if p.sawRPC && !body.Exists() && mentionsRPC(m.Data) {
			p.session.reportMalformed(p.stream.emit)
		}
	})
}

func (p *stdio) Feed(c event.Chunk) {
	lines := p.in
	if c.Out {
		lines = p.out
	}
	if c.Lost {
		lines.Reset()
		p.gap(wire.ErrLost)
	}
	lines.Feed(c.Data)
}

func (p *stdio) Close() {}

func (p *stdio) gap(cause error) {
	if p.sawRPC {
		p.stream.gap(event.Unread, p.session.displayName(), cause)
	}
}
