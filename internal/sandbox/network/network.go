// Package network is the only way out of a namespace or a virtual machine: a
// user-space TCP/IP stack that takes the guest's Ethernet frames, and makes for it
// only the connections and DNS lookups that a policy allows. It needs no privilege.
//
// It decides on packets that have already left the sender, so the guest cannot change
// one after the check. If the stack stops, the guest has no network.
package network

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"

	"gvisor.dev/gvisor/pkg/buffer"
	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/header"
	"gvisor.dev/gvisor/pkg/tcpip/link/channel"
	"gvisor.dev/gvisor/pkg/tcpip/link/ethernet"
	"gvisor.dev/gvisor/pkg/tcpip/network/arp"
	"gvisor.dev/gvisor/pkg/tcpip/network/ipv4"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"
	"gvisor.dev/gvisor/pkg/tcpip/transport/udp"

	"tattle/internal/event"
	"tattle/internal/policy"
)

// The link's addresses come from the block that is set aside for benchmarks
// (RFC 2544), which no real host should have.
var (
	// Guest is the address of the other end of the link.
	Guest = netip.MustParsePrefix("198.18.0.2/30")
	// Gateway is the guest's router and resolver. On any port but 53, it stands for
	// this machine's 127.0.0.1.
	Gateway = netip.MustParseAddr("198.18.0.1")
)

// MTU is the size of the largest IP packet on the link.
const MTU = 1500

const (
	nic        = 1
	gatewayMAC = tcpip.LinkAddress("\x02\x00\xc6\x12\x00\x01")
	// maxHandshakes is how many connections may be waiting for their servers.
	maxHandshakes = 1024
)

// Options configure a Network.
type Options struct {
	Policy *policy.Policy
	// Refused, if set, is called for each refusal, from any goroutine. The event has no time.
	Refused func(*event.Raw)
	// Resolve looks a name up. The default is this machine's resolver.
	Resolve func(ctx context.Context, name string) ([]netip.Addr, error)
}

// A Network serves one guest.
type Network struct {
	options Options
	stack   *stack.Stack
	frames  *channel.Endpoint
	dns     *dnsCache
	slots   chan struct{} // a semaphore for open flows, each of which costs a descriptor or a goroutine

	ctx    context.Context
	cancel context.CancelFunc
}

// New returns a Network, which carries nothing until Serve is called.
func New(o Options) (*Network, error) {
	if o.Refused == nil {
		o.Refused = func(*event.Raw) {}
	}
	if o.Resolve == nil {
		o.Resolve = func(ctx context.Context, name string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", name)
		}
	}
	n := &Network{
		options: o, dns: newDNSCache(maxCachedAnswers), slots: make(chan struct{}, maxFlows),
		frames: channel.New(4096, MTU+header.EthernetMinimumSize, gatewayMAC),
		stack: stack.New(stack.Options{
			NetworkProtocols:   []stack.NetworkProtocolFactory{ipv4.NewProtocol, arp.NewProtocol},
			TransportProtocols: []stack.TransportProtocolFactory{tcp.NewProtocol, udp.NewProtocol},
		}),
	}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	gateway := tcpip.ProtocolAddress{Protocol: ipv4.ProtocolNumber, AddressWithPrefix: tcpip.AddrFrom4(Gateway.As4()).WithPrefix()}
	for _, err := range []tcpip.Error{
		n.stack.CreateNIC(nic, ethernet.New(n.frames)),
		n.stack.AddProtocolAddress(nic, gateway, stack.AddressProperties{}),
		// These two let the stack answer as any host.
		n.stack.SetPromiscuousMode(nic, true),
		n.stack.SetSpoofing(nic, true),
		n.stack.SetTransportProtocolOption(tcp.ProtocolNumber, new(tcpip.TCPSACKEnabled(true))),
	} {
		if err != nil {
			n.Close()
			return nil, fmt.Errorf("create network stack: %s", err)
		}
	}
	n.stack.SetRouteTable([]tcpip.Route{{Destination: header.IPv4EmptySubnet, NIC: nic}})
	n.stack.SetTransportProtocolHandler(tcp.ProtocolNumber, tcp.NewForwarder(n.stack, 0, maxHandshakes, n.openTCP).HandlePacket)
	n.stack.SetTransportProtocolHandler(udp.ProtocolNumber, n.openUDP)
	return n, nil
}

// Serve carries frames until reading the link fails. Each Read and Write of the
// link is one Ethernet frame. At EOF, and after Close, it returns nil.
func (n *Network) Serve(link io.ReadWriter) error {
	ctx, cancel := context.WithCancel(n.ctx)
	defer cancel()
	go func() {
		for packet := n.frames.ReadContext(ctx); packet != nil; packet = n.frames.ReadContext(ctx) {
			frame := packet.ToView()
			_, _ = link.Write(frame.AsSlice()) // Ethernet may drop a frame
			frame.Release()
			packet.DecRef()
		}
	}()
	frame := make([]byte, maxFrame)
	for {
		size, err := link.Read(frame)
		if errors.Is(err, io.EOF) || n.ctx.Err() != nil {
			return nil
		} else if err != nil {
			return fmt.Errorf("read frame: %w", err)
		}
		if !isForStack(frame[:size]) {
			continue
		}
		packet := stack.NewPacketBuffer(stack.PacketBufferOptions{Payload: buffer.MakeWithData(frame[:size])})
		n.frames.InjectInbound(0, packet)
		packet.DecRef()
	}
}

// isForStack reports whether a frame is TCP, UDP or an ARP request for the gateway. The
// stack takes every address for its own, so it would answer anything else falsely: a
// ping, or the guest's check that its own address is free.
func isForStack(frame []byte) bool {
	if len(frame) < header.EthernetMinimumSize+header.IPv4MinimumSize {
		return false
	}
	switch body := frame[header.EthernetMinimumSize:]; header.Ethernet(frame).Type() {
	case arp.ProtocolNumber:
		return header.ARP(body).IsValid() && [4]byte(header.ARP(body).ProtocolAddressTarget()) == Gateway.As4()
	case ipv4.ProtocolNumber:
		transport := header.IPv4(body).TransportProtocol()
		return transport == tcp.ProtocolNumber || transport == udp.ProtocolNumber
	}
	return false
}

// Close ends every connection. The link is the caller's to close.
func (n *Network) Close() {
	n.cancel()
	n.stack.Close()
}
