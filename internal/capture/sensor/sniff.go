package sensor

import "strings"

// SniffLen is the most that Sniff needs in order to decide.
const SniffLen = 16

// A Protocol is what a client's first bytes say that it speaks.
type Protocol uint8

// The protocols that Sniff tells apart.
const (
	Undecided Protocol = iota // more bytes are needed
	HTTP                      // version 1, or the preface of version 2
	TLS
	Other
)

var openings = map[string]Protocol{
	"GET ": HTTP, "POST ": HTTP, "PUT ": HTTP, "DELETE ": HTTP, "HEAD ": HTTP, "PATCH ": HTTP,
	"OPTIONS ": HTTP, "CONNECT ": HTTP, "TRACE ": HTTP, "PRI * HTTP/2": HTTP, "\x16\x03": TLS,
}

// Sniff looks at the first bytes that a client sent.
func Sniff(first []byte) Protocol {
	head, verdict := string(first[:min(len(first), SniffLen)]), Other
	for opening, protocol := range openings {
		if strings.HasPrefix(head, opening) {
			return protocol
		}
		if strings.HasPrefix(opening, head) {
			verdict = Undecided
		}
	}
	return verdict
}

// ServerName returns the host that a TLS ClientHello asks for, in lower case.
// first is what the client has sent, from its first byte. If the name is "",
// more says whether further bytes could still give one.
func ServerName(first []byte) (name string, more bool) {
	const handshake, clientHello, serverName = 22, 1, 0
	// A hello may span records, and the last of them may have come only in part.
	var hello cursor
	for len(first) > 5 && first[0] == handshake {
		records := cursor(first[3:])
		hello = append(hello, records.vector(2)...)
		first = records
	}
	if len(hello) > 0 && hello[0] != clientHello || len(first) > 0 && first[0] != handshake && len(hello) < 4 {
		return "", false
	}
	hello.take(1)
	size := hello.number(3)
	more = size == 0 || len(hello) < size
	hello.take(2 + 32) // version and random
	hello.vector(1)    // session
	hello.vector(2)    // ciphers
	hello.vector(1)    // compression
	for extensions := hello.vector(2); len(extensions) >= 4; {
		if kind, body := extensions.number(2), extensions.vector(2); kind == serverName {
			body.take(2 + 1) // the list's length and the name's type
			if size := body.number(2); size > 0 && size <= len(body) {
				return hostName(string(body[:size])), false
			}
		}
	}
	return "", more
}

// A cursor reads TLS's encoding, and gives what there is when it runs short.
type cursor []byte

func (c *cursor) take(n int) (taken cursor) {
	n = min(n, len(*c))
	taken, *c = (*c)[:n], (*c)[n:]
	return taken
}

func (c *cursor) number(size int) (n int) {
	digits := c.take(size)
	if len(digits) < size {
		return 0
	}
	for _, b := range digits {
		n = n<<8 | int(b)
	}
	return n
}

func (c *cursor) vector(lengthSize int) cursor { return c.take(c.number(lengthSize)) }
