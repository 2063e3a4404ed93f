package llm

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"tattle/internal/capture/wire"
	"tattle/internal/event"
)

// What a client sends on a WebSocket is reported in batches. A message closes
// one if it fills it, or if the last batch is this old.
const (
	maxBatch   = 256 << 10
	batchEvery = time.Second
)

// An exchange decides what an HTTP request is: a request to a model, a message
// to an MCP server, or neither.
type exchange struct {
	stream  *stream
	request *wire.Request
	budget  *wire.Budget // pays for unsaid

	host, url string
	path      string // without the query
	status    int
	socket    bool

	// The http event waits for the status. Meanwhile unsaid holds its payload.
	due       bool
	unsaid    []event.Payload
	count     int64
	cut       bool
	nextBatch event.MonoTime

	replies  []*reply // oldest first; more than one only on a WebSocket
	steering []steering
	mcp      *mcpSession
}

func newExchange(s *stream, r *wire.Request) *exchange {
	x := &exchange{stream: s, request: r, budget: s.budget.Part("a connection", wire.MaxConn), due: true}
	authority, path, scheme := cmp.Or(r.Host, s.host), r.Path, "http"
	if s.key.via == event.ViaTLS {
		scheme = "https"
	}
	switch _, rest, absolute := strings.Cut(r.Path, "://"); {
	case r.Method == http.MethodConnect:
		authority = cmp.Or(r.Path, r.Host)
		x.url = authority
	case absolute && r.Path[0] != '/': // as sent to a proxy
		authority, _, _ = strings.Cut(rest, "/")
		x.url, path = r.Path, rest[len(authority):]
	default:
		x.url = scheme + "://" + authority + path
	}
	x.host = hostName(authority)
	x.path, _, _ = strings.Cut(path, "?")
	return x
}

func (x *exchange) emit(e *event.Raw) {
	e.Host = x.host
	x.stream.emit(e)
}

// gap names the request without its query, where secrets travel.
func (x *exchange) gap(op event.Op, cause error) { x.stream.gap(op, x.host+x.path, cause) }

func (x *exchange) headers() []event.Payload {
	payload := make([]event.Payload, len(x.request.Header))
	for i, f := range x.request.Header {
		payload[i] = event.Payload{Part: "header", Name: f.Name, Data: f.Value}
	}
	return payload
}

// Send implements wire.Exchange.
func (x *exchange) Send(m wire.Message) {
	if m.Err != nil {
		x.sendPart(m)
		return
	}
	body := parse(m.Data)
	if p := readPrompt(x.path, x.request.Header, body); p != nil {
		x.ask(p)
		return
	}
	if isRPC(body) {
		if x.mcp == nil {
			x.mcp = x.stream.decoder.mcpSession(x)
		}
		if x.mcp.send(body, x.emitMCP(body.Raw)) {
			x.due = x.count > 0
			return
		}
	}
	x.keep(m.Data)
}

// sendPart takes a body that stops short.
func (x *exchange) sendPart(m wire.Message) {
	x.cut = true
	switch provider := providerAt(x.path); {
	case hungUp(m.Err):
		// The rest was never sent, so nothing was missed.
	case provider != "" || x.stream.provider != "":
		x.stream.provider = cmp.Or(provider, x.stream.provider)
		x.gap(event.Unread, m.Err)
	default:
		x.gap(event.Cut, m.Err)
	}
	x.keep(m.Data[:min(len(m.Data), wire.MaxUpload)])
}

// keep holds sent data for the next http event.
func (x *exchange) keep(data []byte) {
	const overhead = 64
	if len(data) == 0 {
		return
	}
	if len(data) > wire.MaxUpload {
		data, x.cut = data[:wire.MaxUpload], true
		x.gap(event.Cut, fmt.Errorf("%w of %d MiB for a body", wire.ErrLimit, wire.MaxUpload>>20))
	}
	x.unsaid = append(x.unsaid, event.Payload{Part: "body", Data: string(data)})
	x.due = true
	// Short of memory, an event without its status is better than a gap.
	full := x.budget.Take(len(data)+overhead) != nil
	if now := x.stream.decoder.now; x.socket {
		x.count++
		if x.budget.Used() > maxBatch || now >= x.nextBatch {
			full, x.nextBatch = true, now.Add(batchEvery)
		}
	}
	if full {
		x.report(nil)
	}
}

// report emits the http event, if one is due.
func (x *exchange) report(err error) {
	if !x.due {
		return
	}
	e := &event.Raw{
		Kind: event.HTTP, Op: event.Op(x.request.Method), Target: x.url,
		Status: x.status, Count: x.count, Cut: x.cut, Payload: x.unsaid,
	}
	if x.count == 0 {
		e.Payload = append(x.headers(), x.unsaid...)
	}
	if err != nil && x.status == 0 {
		e.Error = err.Error()
	}
	x.due, x.unsaid, x.count, x.cut = false, nil, 0, false
	x.budget.Free()
	x.emit(e)
}

// ask starts a turn.
func (x *exchange) ask(p *prompt) {
	x.stream.provider = p.provider
	var r *reply
	var err error
	switch {
	case p.size > maxItems:
		err = errTooManyItems
	case len(x.replies)+len(x.steering) >= maxPending:
		err = errTooManyPending
	case p.steers:
		err = x.steer(p)
	default:
		r, err = newReply(x, p)
	}
	if err != nil {
		x.gap(event.Unread, err)
	}
	if err != nil || r == nil {
		return
	}
	x.applySteering(p)
	d := x.stream.decoder
	e := &event.Raw{Kind: event.Model, Op: event.Request, Target: r.model, Provider: p.provider, Exchange: d.nextExchange()}
	r.turn = d.ledger.begin(p, x.stream.pid, e)
	if !x.socket {
		x.due, e.Payload = false, x.headers()
	}
	x.replies = append(x.replies, r)
	x.emit(e)
}

// Respond implements wire.Exchange.
func (x *exchange) Respond(r *wire.Response) bool {
	x.status, x.socket = r.Status, r.WebSocket
	for _, reply := range x.replies {
		// A client may retry on the status alone, before the body has come.
		reply.turn.failed = r.Status >= http.StatusMultipleChoices
	}
	if x.mcp != nil && r.Status >= http.StatusBadRequest {
		x.due = true // it says why a call has no result
	}
	x.report(nil)
	if x.mcp != nil {
		x.stream.decoder.nameMCPSession(x.url, r.Header.Get(sessionHeader), x.mcp)
	}
	// An MCP server may answer on a stream that the client opened with a GET.
	listens := x.request.Method == http.MethodGet && strings.HasPrefix(strings.ToLower(r.Header.Get("content-type")), "text/event-stream")
	if listens {
		x.mcp = x.stream.decoder.knownMCPSession(x)
	}
	return len(x.replies) > 0 || x.mcp != nil || listens
}

// Receive implements wire.Exchange.
func (x *exchange) Receive(m wire.Message) {
	switch {
	case x.socket && x.stream.provider != "":
		x.receiveInLane(m)
	case len(x.replies) > 0:
		x.deliver(0, m)
	case x.mcp != nil && m.Err != nil:
		x.missed(m.Err)
	case x.mcp != nil:
		x.mcp.receive(parse(m.Data), x.emit)
	case m.Name == "endpoint" && !x.socket:
		x.mcp = x.stream.decoder.openMCPEndpoint(x, string(m.Data))
	}
}

func (x *exchange) deliver(i int, m wire.Message) {
	if x.replies[i].receive(m) {
		x.replies = slices.Delete(x.replies, i, i+1)
	}
}

// missed reports a response that was sent but cannot be read.
func (x *exchange) missed(err error) {
	if !hungUp(err) {
		x.gap(event.Unread, err)
	}
}

// End implements wire.Exchange.
func (x *exchange) End(err error) {
	x.stream.open--
	x.report(err)
	for _, r := range x.replies {
		r.end(err)
	}
	x.replies = nil
}
