package network

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"strings"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"tattle/internal/event"
)

const (
	dnsPort    = 53
	dnsTimeout = 10 * time.Second
	// maxAnswers keeps a reply within the 512 bytes that every client accepts.
	maxAnswers = 12
)

// serveDNS answers the queries of one client, whichever server it addressed. Nothing
// that the client sends is passed on, except a name that the policy allows.
func (n *Network) serveDNS(conn net.Conn, proto string) {
	defer conn.Close()
	buf := make([]byte, 2048)
	for {
		_ = conn.SetDeadline(time.Now().Add(2 * dnsTimeout))
		query, err := readQuery(conn, proto, buf)
		if err != nil {
			return
		}
		reply := n.reply(query, conn.RemoteAddr().String())
		if reply == nil {
			return
		}
		if proto == "tcp" {
			reply = append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...)
		}
		_, _ = conn.Write(reply) // the next read fails too
	}
}

func readQuery(conn net.Conn, proto string, buf []byte) ([]byte, error) {
	if proto == "udp" {
		size, err := conn.Read(buf)
		return buf[:size], err
	}
	if _, err := io.ReadFull(conn, buf[:2]); err != nil {
		return nil, err
	}
	size := int(binary.BigEndian.Uint16(buf))
	if size > len(buf) {
		return nil, io.ErrShortBuffer
	}
	_, err := io.ReadFull(conn, buf[:size])
	return buf[:size], err
}

// reply returns the reply to a query, or nil if the message is not a standard query.
func (n *Network) reply(query []byte, from string) []byte {
	var p dnsmessage.Parser
	head, err := p.Start(query)
	if err != nil || head.Response || head.OpCode != 0 {
		return nil
	}
	q, err := p.Question()
	if err != nil {
		return nil
	}
	reply := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: head.ID, Response: true, RecursionDesired: head.RecursionDesired, RecursionAvailable: true},
		Questions: []dnsmessage.Question{q},
	}
	name := strings.ToLower(strings.TrimSuffix(q.Name.String(), "."))
	switch {
	case n.options.Policy.Lookup(name) != nil:
		// Clients retry after REFUSED, and give up at once after NXDOMAIN.
		reply.RCode = dnsmessage.RCodeNameError
		n.options.Refused(&event.Raw{Kind: event.Net, Op: event.Lookup, Target: name, Local: from, Error: "NXDOMAIN", Blocked: true})
	case q.Type == dnsmessage.TypeA:
		reply.Answers, reply.RCode = n.resolve(name, q.Name)
	}
	packed, _ := reply.Pack() // nil for a name that cannot be sent back
	return packed
}

func (n *Network) resolve(name string, asked dnsmessage.Name) (answers []dnsmessage.Resource, code dnsmessage.RCode) {
	ctx, cancel := context.WithTimeout(n.ctx, dnsTimeout)
	defer cancel()
	full := name
	if strings.Contains(name, ".") {
		full += "." // or the resolver might try it under its search domains
	}
	addrs, err := n.options.Resolve(ctx, full)
	if failure, ok := errors.AsType[*net.DNSError](err); ok && failure.IsNotFound {
		return nil, dnsmessage.RCodeNameError
	} else if err != nil {
		return nil, dnsmessage.RCodeServerFailure
	}
	given := n.dns.add(name, addrs)
	for _, addr := range given[:min(len(given), maxAnswers)] {
		answers = append(answers, dnsmessage.Resource{
			Header: dnsmessage.ResourceHeader{Name: asked, Class: dnsmessage.ClassINET, TTL: 60},
			Body:   &dnsmessage.AResource{A: addr.As4()},
		})
	}
	return answers, dnsmessage.RCodeSuccess
}
