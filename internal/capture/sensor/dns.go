package sensor

import (
	"encoding/binary"
	"net/netip"
	"strings"

	"golang.org/x/net/dns/dnsmessage"

	"tattle/internal/event"
)

// DNSPort is the port on which sensors look for DNS.
const DNSPort = 53

// Lookup turns a DNS message into a lookup event, or returns nil if it is not a
// standard query or response. A query gives an event too, without Addrs, because a
// name can exfiltrate data whether or not anyone answers. A truncated message
// gives as much as it holds. The caller sets Time and PID.
func Lookup(message []byte) *event.Raw {
	var p dnsmessage.Parser
	header, err := p.Start(message)
	if err != nil || header.OpCode != 0 {
		return nil
	}
	question, err := p.Question()
	if err != nil {
		return nil
	}
	e := &event.Raw{Kind: event.Net, Op: event.Lookup, Target: hostName(question.Name.String())}
	if !header.Response {
		return e
	}
	switch header.RCode {
	case dnsmessage.RCodeSuccess:
	case dnsmessage.RCodeNameError:
		e.Error = "NXDOMAIN"
	case dnsmessage.RCodeRefused:
		e.Error = "REFUSED"
	default:
		e.Error = "SERVFAIL"
	}
	for err = p.SkipAllQuestions(); err == nil; {
		var answer dnsmessage.Resource
		answer, err = p.Answer()
		switch body := answer.Body.(type) {
		case *dnsmessage.AResource:
			e.Addrs = append(e.Addrs, netip.AddrFrom4(body.A).String())
		case *dnsmessage.AAAAResource:
			e.Addrs = append(e.Addrs, netip.AddrFrom16(body.AAAA).Unmap().String())
		}
	}
	return e
}

// hostName drops the trailing dot and lower-cases ASCII letters. It leaves other
// bytes as they are.
func hostName(name string) string {
	lower := []byte(strings.TrimSuffix(name, "."))
	for i, c := range lower {
		if 'A' <= c && c <= 'Z' {
			lower[i] = c + 'a' - 'A'
		}
	}
	return string(lower)
}

// A DNSStream splits one direction of a DNS connection over TCP into messages, each
// of which follows its 16-bit length. The zero value is ready to use.
type DNSStream struct{ partial []byte }

// Feed takes the next bytes, and calls handle for each message that they complete.
func (s *DNSStream) Feed(data []byte, handle func(message []byte)) {
	s.partial = append(s.partial, data...)
	for len(s.partial) >= 2 {
		end := 2 + int(binary.BigEndian.Uint16(s.partial))
		if end > len(s.partial) {
			break
		}
		handle(s.partial[2:end])
		s.partial = s.partial[end:]
	}
}
