package llm

import (
	"net/url"

	"tattle/internal/event"
)

// sessionHeader names a session of MCP's Streamable HTTP transport.
const sessionHeader = "mcp-session-id"

// mcpSession returns the session that a JSON-RPC request belongs to. Where the
// server keeps none, each exchange is its own and only the name carries over.
func (d *Decoder) mcpSession(x *exchange) *mcpSession {
	if s := d.knownMCPSession(x); s != nil {
		return s
	}
	s := d.newMCPSession(x.host)
	if earlier, ok := d.endpoints.get(hashOf("latest", x.url)); ok {
		s.server = earlier.server
	}
	d.endpoints.put(hashOf("latest", x.url), s)
	d.nameMCPSession(x.url, x.request.Header.Get(sessionHeader), s)
	return s
}

func (d *Decoder) knownMCPSession(x *exchange) *mcpSession {
	s, _ := d.endpoints.get(hashOf("session", x.url, x.request.Header.Get(sessionHeader)))
	return s
}

func (d *Decoder) nameMCPSession(url, id string, s *mcpSession) {
	if id != "" {
		d.endpoints.put(hashOf("session", url, id), s)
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
	d.endpoints.put(hashOf("session", endpoint.String(), ""), s)
	return s
}

// emitMCP gives the first call of a request the payload that its http event
// would have had.
func (x *exchange) emitMCP(body string) func(*event.Raw) {
	payload := append(x.headers(), event.Payload{Part: "body", Data: body})
	return func(e *event.Raw) {
		e.Payload, payload = payload, nil
		x.emit(e)
	}
}
