// Package wire parses the plaintext of a connection into exchanges: requests with their
// responses. It reads HTTP/1.1, HTTP/2 and WebSocket, decompresses bodies, and splits
// streamed bodies into messages.
//
// The parser is passive, and treats both peers as hostile. Input may be split into chunks
// at any byte: the same bytes always cause the same calls. Nothing in the package is safe
// for concurrent use.
package wire

import (
	"errors"
	"strings"
)

// These errors say why bytes were not parsed. No error of this package quotes its input,
// which may hold secrets.
var (
	ErrLost      = errors.New("bytes of the connection were lost")
	ErrMidstream = errors.New("the connection was joined midway, or is not HTTP")
	ErrLimit     = errors.New("over the limit")
	ErrAborted   = errors.New("the connection ended before the exchange did")
	ErrReset     = errors.New("the stream was reset")
)

// An Observer receives the exchanges of one connection.
type Observer interface {
	// Begin is called when the head of a request is complete.
	Begin(*Request) Exchange
	// Gap reports that the connection cannot be parsed from here on. Parsing resumes if a
	// later chunk starts with an HTTP/1.1 request.
	Gap(error)
}

// An Exchange receives the parts of one request and its response.
type Exchange interface {
	// Send is called with the request's complete body, even an empty one. After an
	// upgrade, it is called with each WebSocket message from the client.
	Send(Message)
	// Respond is called with the head of the final response. It returns whether the body
	// should be decoded.
	Respond(*Response) bool
	// Receive is called with each message of the response as soon as it is complete. A
	// message is a JSON object, which may be an element of a top-level array, a
	// server-sent event, an AWS event, a WebSocket message, or else the entire body.
	Receive(Message)
	// End is the last call. Its error is nil if both sides finished.
	End(error)
}

// A Message is a body, or one unit of a streamed body.
type Message struct {
	Name string // the type of a server-sent or AWS event
	Data []byte // valid only during the call
	Err  error  // if set, why Data is truncated; no more of the body follows
}

// A Request is the head of a request: all that comes before the body.
type Request struct {
	Method string
	Host   string // with the port, if it was given
	Path   string // with the query; for a proxy, the whole URL or host:port
	Header Header
}

// A Response is the head of a response.
type Response struct {
	Status    int
	Header    Header
	WebSocket bool // messages follow in both directions
}

// A Header lists fields in the order in which they were sent.
type Header []Field

// A Field is one header line. Its name is in lower case.
type Field struct{ Name, Value string }

// Get returns the value of the first field of that name, or "".
func (h Header) Get(name string) string {
	for _, f := range h {
		if f.Name == name {
			return f.Value
		}
	}
	return ""
}

// tokens returns the items of a comma-separated field, in lower case.
func (h Header) tokens(name string) []string {
	var tokens []string
	for _, f := range h {
		if f.Name == name {
			tokens = append(tokens, strings.FieldsFunc(strings.ToLower(f.Value), func(r rune) bool {
				return r == ',' || r == ' ' || r == '\t'
			})...)
		}
	}
	return tokens
}

// fieldOverhead is what HTTP/2 adds to the size of each field (RFC 9113, section 6.5.2).
// Counting it bounds the number of fields in a header.
const fieldOverhead = 32

func (f Field) size() int { return len(f.Name) + len(f.Value) + fieldOverhead }

func (h Header) size() (n int) {
	for _, f := range h {
		n += f.size()
	}
	return n
}
