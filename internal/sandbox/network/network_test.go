package network

import (
	"bytes"
	"context"
	"io"
	"net/netip"
	"slices"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/stack"

	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/policy"
)

var zone = map[string][]netip.Addr{
	"web.example.":  {netip.MustParseAddr("2001:db8::1"), netip.MustParseAddr("203.0.113.1")},
	"mail.example.": {netip.MustParseAddr("203.0.113.1")},
	"six.example.":  {netip.MustParseAddr("2001:db8::6")},
	"near.example.": {netip.MustParseAddr("127.0.0.7")},
}

// newNetwork returns a Network whose resolver is zone, and the names that it was asked for.
func newNetwork(t testing.TB, allow ...config.Host) (*Network, *[]string) {
	var asked []string
	n, err := New(Options{
		Policy: policy.New(config.Policy{Hosts: config.HostPolicy{Allow: append([]config.Host{}, allow...)}}, policy.Roots{}),
		Resolve: func(_ context.Context, name string) ([]netip.Addr, error) {
			asked = append(asked, name)
			return zone[name], nil
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(n.Close)
	return n, &asked
}

func query(name string) []byte {
	packed, _ := (&dnsmessage.Message{Questions: []dnsmessage.Question{
		{Name: dnsmessage.MustNewName(name + "."), Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET},
	}}).Pack()
	return packed
}

func TestRoutes(t *testing.T) {
	n, asked := newNetwork(t, "web.example:443", "mail.example:25", "six.example", "near.example", "192.0.2.0/24:80", "localhost:8080")
	lookup := func(name string) string {
		var reply dnsmessage.Message
		if err := reply.Unpack(n.reply(query(name), "")); err != nil || len(reply.Answers) != 1 {
			return reply.RCode.String()
		}
		return netip.AddrFrom4(reply.Answers[0].Body.(*dnsmessage.AResource).A).String()
	}
	// The cases run in order, as each lookup is remembered.
	for _, tt := range []struct {
		name, host string // a host that is not an address is looked up first
		port       uint16
		want       string // "" if it is refused
	}{
		{"an allowed name's address before its lookup", "203.0.113.1", 443, ""},
		{"an allowed name", "WEB.example", 443, "203.0.113.1:443"},
		{"the port of a name not yet looked up", "203.0.113.1", 25, ""},
		{"a second name for the address", "mail.example", 25, "203.0.113.1:25"},
		{"the first name still counts", "203.0.113.1", 443, "203.0.113.1:443"},
		{"a name with only IPv6", "six.example", 22, "[2001:db8::6]:22"},
		{"a name on loopback", "near.example", 22, "127.0.0.7:22"},
		{"a synthetic address that was never given", "198.19.9.9", 22, ""},
		{"an allowed block", "192.0.2.5", 80, "192.0.2.5:80"},
		{"another port in the block", "192.0.2.5", 81, ""},
		{"localhost through the gateway", Gateway.String(), 8080, "127.0.0.1:8080"},
		{"another port of the gateway", Gateway.String(), 22, ""},
	} {
		t.Run(tt.name, func(t *testing.T) {
			addr, err := netip.ParseAddr(tt.host)
			if err != nil {
				addr = netip.MustParseAddr(lookup(tt.host))
			}
			id := stack.TransportEndpointID{
				LocalAddress: tcpip.AddrFrom4(addr.As4()), LocalPort: tt.port, RemoteAddress: tcpip.AddrFrom4(Guest.Addr().As4()),
			}
			got := ""
			if targets := n.route(id, "tcp", event.Connect); targets != nil {
				got = targets[0].String()
			}
			if got != tt.want {
				t.Errorf("route(%s:%d) = %q, want %q", addr, tt.port, got, tt.want)
			}
		})
	}
	if got := lookup("data.web.example"); got != "RCodeNameError" || slices.Contains(*asked, "data.web.example.") {
		t.Errorf("a name that is not allowed gave %s, and the resolver was asked for %q; want RCodeNameError without asking", got, *asked)
	}
}

func FuzzReply(f *testing.F) {
	f.Add(query("web.example"))
	f.Add(query("other.example"))
	n, asked := newNetwork(f, "web.example")
	f.Fuzz(func(t *testing.T, message []byte) {
		*asked = nil
		n.reply(message, "")
		if slices.ContainsFunc(*asked, func(name string) bool { return name != "web.example." }) {
			t.Errorf("the resolver was asked for %q, want only web.example.", *asked)
		}
	})
}

// FuzzStream feeds the stack what a hostile guest might, under a policy that allows nothing.
func FuzzStream(f *testing.F) {
	var seed bytes.Buffer
	_, _ = Stream(&seed).Write(slices.Concat([]byte(gatewayMAC), make([]byte, 6), []byte{8, 0, 0x45, 0, 0, 28, 0, 0, 0, 0, 64, 17}, make([]byte, 18)))
	f.Add(seed.Bytes())
	f.Add([]byte{0xff, 0xff, 0xff, 0xff})
	n, _ := newNetwork(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		err := n.Serve(Stream(struct {
			io.Reader
			io.Writer
		}{bytes.NewReader(data), io.Discard}))
		if len(data) >= 4 && data[0] != 0 && err == nil {
			t.Error("Serve = nil for a frame of 16 MB or more, want an error")
		}
	})
}
