package sensor

import "strings"

// sniffLen is the most bytes that Sniff needs.
const sniffLen = 16

// A Protocol is an application protocol, as identified from a client's first
// bytes.
type Protocol uint8

// The protocols that Sniff tells apart.
const (
	Undecided Protocol = iota // more bytes are needed
	HTTP                      // version 1, or the preface of version 2
	TLS
	Other
)

var protocolPrefixes = []struct {
	prefix   string
	protocol Protocol
}{
	{"GET ", HTTP}, {"POST ", HTTP}, {"PUT ", HTTP}, {"DELETE ", HTTP}, {"HEAD ", HTTP}, {"PATCH ", HTTP},
	{"OPTIONS ", HTTP}, {"CONNECT ", HTTP}, {"TRACE ", HTTP}, {"PRI * HTTP/2", HTTP}, {"\x16\x03", TLS},
}

// Sniff identifies the protocol from the first bytes that a client sent.
func Sniff(first []byte) Protocol {
	head, result := string(first[:min(len(first), sniffLen)]), Other
	for _, p := range protocolPrefixes {
		if strings.HasPrefix(head, p.prefix) {
			return p.protocol
		}
		if strings.HasPrefix(p.prefix, head) {
			result = Undecided
		}
	}
	return result
}
