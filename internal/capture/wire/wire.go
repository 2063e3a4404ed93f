// Package wire turns the plain-text bytes of a connection into exchanges. It
// reads HTTP/1.1, HTTP/2 and WebSocket, undoes their compression, and splits
// streamed bodies into messages.
//
// It only listens, and trusts neither side. Input may be cut anywhere: the same
// bytes always give the same calls. Nothing is safe for concurrent use.
package wire

import (
	"errors"
	"strings"
)

// The reasons why bytes go unread. No error of this package quotes its input.
var (
	ErrLost    = errors.New("bytes of the connection were lost")
	ErrMidway  = errors.New("the connection was joined midway, or is not HTTP")
	ErrLimit   = errors.New("over the limit")
	ErrAborted = errors.New("the connection ended before the exchange did")
	ErrReset   = errors.New("the stream was reset")
)

// An Observer is told what happens on one connection.
type Observer interface {
	// Begin is called when the head of a request is complete.
	Begin(*Request) Exchange
	// Gap says that the connection cannot be read from here on. Reading starts
	// again if a later chunk opens with an HTTP/1.1 request.
	Gap(error)
}

// An Exchange is told about one request and its response.
type Exchange interface {
	// Send gets the request's whole body, even an empty one, and after an upgrade
	// each WebSocket message of the client's.
	Send(Message)
	// Respond gets the head of the final response, and says whether to decode
	// the body.
	Respond(*Response) bool
	// Receive gets each message of the response as soon as it is whole: a JSON
	// value, an element of a top-level JSON array, a server-sent event, an AWS
	// event, a WebSocket message, or else the entire body.
	Receive(Message)
	// End is the last call. Its error is nil if both sides finished.
	End(error)
}

// A Message is a body, or one unit of a streamed body.
type Message struct {
	Name string // the type of a server-sent or AWS event
	Data []byte // valid only during the call
	Err  error  // why Data is only the start, and nothing more will come
}

// A Request is the head of a request.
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

// fieldOverhead is what HTTP/2 counts for a field besides its text.
const fieldOverhead = 32

func (f Field) size() int { return len(f.Name) + len(f.Value) + fieldOverhead }

func (h Header) size() (n int) {
	for _, f := range h {
		n += f.size()
	}
	return n
}
