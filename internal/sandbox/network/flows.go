package network

import (
	"context"
	"io"
	"net"
	"net/netip"
	"sync"
	"time"

	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/adapters/gonet"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"
	"gvisor.dev/gvisor/pkg/tcpip/transport/udp"
	"gvisor.dev/gvisor/pkg/waiter"

	"tattle/internal/event"
)

const (
	// maxFlows is how many connections and UDP conversations may be open at once.
	maxFlows       = 4096
	dialTimeout    = 30 * time.Second
	udpIdleTimeout = 90 * time.Second
)

func addrPort(addr tcpip.Address, port uint16) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4(addr.As4()), port)
}

// route returns the real addresses to which the policy lets a flow go. If there are
// none, it reports the refusal and returns nil.
func (n *Network) route(id stack.TransportEndpointID, proto string, op event.Op) (allowed []netip.AddrPort) {
	to := addrPort(id.LocalAddress, id.LocalPort)
	destinations := n.dns.destinations(to.Addr())
	for _, d := range destinations {
		for _, addr := range d.addrs {
			if target := netip.AddrPortFrom(addr.Unmap(), to.Port()); n.options.Policy.Connect(d.name, target) == nil {
				allowed = append(allowed, target)
			}
		}
		if len(allowed) > 0 {
			return allowed
		}
	}
	n.options.Refused(&event.Raw{
		Kind: event.Net, Op: op, Target: to.String(), Host: destinations[0].name, Proto: proto,
		Local: addrPort(id.RemoteAddress, id.RemotePort).String(), Error: "ECONNREFUSED", Blocked: true,
	})
	return nil
}

// dial returns a connection to the first target that accepts one, or nil.
func (n *Network) dial(proto string, targets []netip.AddrPort) net.Conn {
	dialer := net.Dialer{Timeout: dialTimeout}
	for _, target := range targets {
		if conn, err := dialer.DialContext(n.ctx, proto, target.String()); err == nil {
			return conn
		}
	}
	return nil
}

func (n *Network) acquireSlot() bool {
	select {
	case n.slots <- struct{}{}:
		return true
	default:
		return false
	}
}

func (n *Network) releaseSlot() { <-n.slots }

// openTCP answers a SYN only once the server has, so that the guest's connect fails
// if the server refuses. The stack calls it on a goroutine of its own.
func (n *Network) openTCP(r *tcp.ForwarderRequest) {
	if !n.acquireSlot() {
		r.Complete(true)
		return
	}
	defer n.releaseSlot()
	var server net.Conn
	if r.ID().LocalPort != dnsPort {
		if server = n.dial("tcp", n.route(r.ID(), "tcp", event.Connect)); server == nil {
			r.Complete(true)
			return
		}
		defer server.Close()
	}
	var queue waiter.Queue
	endpoint, err := r.CreateEndpoint(&queue)
	r.Complete(err != nil)
	if err != nil {
		return
	}
	guest := gonet.NewTCPConn(&queue, endpoint)
	if server == nil {
		n.serveDNS(guest, "tcp")
		return
	}
	defer context.AfterFunc(n.ctx, func() { server.Close() })()
	Splice(guest, server)
}

// Splice copies between two streams until both directions have ended, and closes them.
func Splice(a, b net.Conn) {
	closeBoth := func() {
		a.Close()
		b.Close()
	}
	defer closeBoth()
	relay := func(to, from net.Conn) {
		_, err := io.Copy(to, from)
		if half, ok := to.(interface{ CloseWrite() error }); err != nil || !ok || half.CloseWrite() != nil {
			closeBoth()
		}
	}
	var other sync.WaitGroup
	other.Go(func() { relay(a, b) })
	relay(b, a)
	other.Wait()
}

// openUDP takes the first datagram of a conversation. If it returns false, the
// stack tells the guest that the port is unreachable.
func (n *Network) openUDP(id stack.TransportEndpointID, packet *stack.PacketBuffer) bool {
	var targets []netip.AddrPort
	if id.LocalPort != dnsPort {
		if targets = n.route(id, "udp", event.Send); targets == nil {
			return false
		}
	}
	if !n.acquireSlot() {
		return false
	}
	var queue waiter.Queue
	endpoint, err := udp.NewForwarderRequest(n.stack, id, packet).CreateEndpoint(&queue)
	if err != nil {
		n.releaseSlot()
		return false
	}
	go func() {
		defer n.releaseSlot()
		guest := gonet.NewUDPConn(&queue, endpoint)
		defer guest.Close()
		if targets == nil {
			n.serveDNS(guest, "udp")
		} else if server := n.dial("udp", targets); server != nil {
			go relayDatagrams(server, guest)
			relayDatagrams(guest, server)
		}
	}()
	return true
}

// relayDatagrams copies until both directions have been idle for udpIdleTimeout.
func relayDatagrams(to, from net.Conn) {
	defer to.Close()
	buf := make([]byte, 1<<16)
	for {
		deadline := time.Now().Add(udpIdleTimeout)
		_, _ = to.SetReadDeadline(deadline), from.SetReadDeadline(deadline)
		size, err := from.Read(buf)
		if err != nil {
			return
		}
		_, _ = to.Write(buf[:size]) // UDP may drop a datagram
	}
}
