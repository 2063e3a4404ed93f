package llm

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"unicode"

	"tattle/internal/capture/wire"
	"tattle/internal/event"
)

var (
	errMalformed    = errors.New("an event of the response is not valid JSON, so its text or tool call is missing")
	errMalformedMCP = errors.New("an MCP message is not valid JSON, so a call or its result may be missing")
)

// isNotice reports whether a message that is not JSON was never meant to be: a keep-alive,
// an end marker, or plain text in a type of event that no known format has.
func isNotice(m wire.Message) bool {
	data := bytes.TrimSpace(m.Data)
	switch {
	case len(data) == 0, isKeepAlive(m.Name):
		return true
	case bytes.ContainsAny(data, `{}"`):
		return false
	case data[0] == ':': // a comment that a gateway has wrapped in an event
		return true
	}
	return m.Name != "" && !carriesJSON(m.Name) || len(data) <= maxName && isKeepAlive(string(data))
}

// isKeepAlive reports whether text starts with a word that servers send to keep a stream
// open, or to end it.
func isKeepAlive(text string) bool {
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) }) {
		return slices.Contains([]string{"ping", "pong", "keep", "keepalive", "heartbeat", "done"}, word)
	}
	return false
}

// carriesJSON reports whether a known format has a type of event with this name.
func carriesJSON(name string) bool {
	return slices.ContainsFunc([]string{"message", "content", "response.", "chunk", "metadata"},
		func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// mentionsRPC reports whether a line that is not JSON is a damaged JSON-RPC message, and
// not a log line that a server printed to its standard output.
func mentionsRPC(line []byte) bool {
	return bytes.Contains(line, []byte(`"jsonrpc"`)) ||
		line[0] == '{' && (bytes.Contains(line, []byte(`"result"`)) || bytes.Contains(line, []byte(`"method"`)))
}

// reportMalformed emits a gap for a model's event that is not JSON, even if an earlier
// response on the connection had one too.
func (x *exchange) reportMalformed() {
	x.stream.lastGap = nil
	x.gap(event.Unread, errMalformed)
}

// reportMalformed emits one gap for each series of messages that are not JSON.
func (s *mcpSession) reportMalformed(emit func(*event.Raw)) {
	if !s.malformed {
		s.malformed = true
		emit(&event.Raw{Kind: event.Gap, Op: event.Lost, Target: s.displayName(), Count: 1, Reason: errMalformedMCP.Error()})
	}
}
