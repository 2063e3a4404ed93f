package llm

import (
	"bytes"
	"net/http"
	"net/url"

	"tattle/internal/capture/wire"
	"tattle/internal/event"
)

// sessionHeader names a session of MCP's Streamable HTTP transport.
const sessionHeader = "mcp-session-id"

// mcpSession returns the session that a JSON-RPC request belongs to. If the
// server is stateless, each exchange gets a new session, which inherits only the
// server's name.
func (d *Decoder) mcpSession(x *exchange) *mcpSession {
	if s := d.knownMCPSession(x); s != nil {
		return s
	}
	s := d.newMCPSession(x.host)
	if earlier, ok := d.httpSessions.Get(hashOf("latest", x.url)); ok {
		s.server = earlier.server
	}
	d.httpSessions.Add(hashOf("latest", x.url), s)
	d.registerMCPSession(x.url, x.request.Header.Get(sessionHeader), s)
	return s
}

func (d *Decoder) knownMCPSession(x *exchange) *mcpSession {
	s, _ := d.httpSessions.Get(hashOf("session", x.url, x.request.Header.Get(sessionHeader)))
	return s
}

func (d *Decoder) registerMCPSession(url, id string, s *mcpSession) {
	if id != "" {
		d.httpSessions.Add(hashOf("session", url, id), s)
	}
}

// openMCPEndpoint starts a session of the older HTTP+SSE transport, where the
// server's stream first says to which address the client is to post.
func (d *Decoder) openMCPEndpoint(x *exchange, address string) *mcpSession {
	base, err := url.Parse(x.url)
	if err != nil {
		return nil
	}
	endpoint, err := base.Parse(address)
	if err != nil {
		return nil
	}
	s := d.newMCPSession(x.host)
	d.httpSessions.Add(hashOf("session", endpoint.String(), ""), s)
	return s
}

// receiveMCP reads one message of an MCP server's response. A body of plain text, such as
// "Accepted" or an error page, is no message.
func (x *exchange) receiveMCP(m wire.Message) {
	if body := parse(m.Data); body.Exists() {
		x.mcp.receive(body, x.emit)
	} else if x.status < http.StatusMultipleChoices && !isNotice(m) && (x.eventStream || bytes.HasPrefix(m.Data, []byte("{")) || bytes.Contains(m.Data, []byte(`"jsonrpc"`))) {
		x.mcp.reportMalformed(x.emit)
	}
}

// emitMCP returns an emit function that attaches the request's headers and body to
// its first event. An MCP call has no http event, and they must still be searched
// for secrets.
func (x *exchange) emitMCP(body string) func(*event.Raw) {
	payload := append(x.headers(), event.Payload{Part: "body", Data: body})
	return func(e *event.Raw) {
		e.Payload, payload = payload, nil
		x.emit(e)
	}
}
