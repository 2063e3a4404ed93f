package sensor

// ServerName returns the host that a TLS ClientHello asks for, in lower case.
// first is what the client has sent, from its first byte. If the name is "",
// more says whether further bytes could still give one.
func ServerName(first []byte) (name string, more bool) {
	const handshake, clientHello, serverName = 22, 1, 0
	// A ClientHello may span several records, and the last of them may be
	// incomplete.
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

// A cursor reads TLS's wire encoding. When the data runs out, it returns what is
// left.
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
