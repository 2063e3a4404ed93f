package sensor

import (
	"net/netip"
	"strings"

	"golang.org/x/net/dns/dnsmessage"

	"tattle/internal/event"
)

// DNSPort is where sensors look for DNS.
const DNSPort = 53

// Lookup turns a DNS message into a lookup event, or returns nil if it is none.
// A query gives an event too, without Addrs: a name can carry data out whether
// or not anyone answers. A message that was cut short gives what it still holds.
// The caller sets Time and PID.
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

// hostName drops the closing dot and folds ASCII letters, leaving other bytes as they are.
func hostName(name string) string {
	folded := []byte(strings.TrimSuffix(name, "."))
	for i, c := range folded {
		if 'A' <= c && c <= 'Z' {
			folded[i] = c + 'a' - 'A'
		}
	}
	return string(folded)
}
