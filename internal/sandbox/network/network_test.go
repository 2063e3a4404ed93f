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

// newNetwork returns one whose resolver is zone, and the names that it was asked for.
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
		if err := reply.Unpack(n.answer(query(name), "")); err != nil || len(reply.Answers) != 1 {
			return reply.RCode.String()
		}
		return netip.AddrFrom4(reply.Answers[0].Body.(*dnsmessage.AResource).A).String()
	}
	want := func(to, leadsTo string) {
		t.Helper()
		at, got := netip.MustParseAddrPort(to), ""
		id := stack.TransportEndpointID{
			LocalAddress: tcpip.AddrFrom4(at.Addr().As4()), LocalPort: at.Port(), RemoteAddress: tcpip.AddrFrom4(Guest.Addr().As4()),
		}
		if targets := n.route(id, "tcp", event.Connect); targets != nil {
			got = targets[0].String()
		}
		if got != leadsTo {
			t.Errorf("%s leads to %q, want %q", to, got, leadsTo)
		}
	}
	want("203.0.113.1:443", "") // nobody has asked for its name
	want(lookup("WEB.example")+":443", "203.0.113.1:443")
	want("203.0.113.1:25", "")
	want(lookup("mail.example")+":25", "203.0.113.1:25")
	want("203.0.113.1:443", "203.0.113.1:443") // a second name does not displace the first
	want(lookup("six.example")+":22", "[2001:db8::6]:22")
	want(lookup("near.example")+":22", "127.0.0.7:22")
	want("198.19.9.9:22", "")
	want("192.0.2.5:80", "192.0.2.5:80")
	want("192.0.2.5:81", "")
	want(Gateway.String()+":8080", "127.0.0.1:8080")
	want(Gateway.String()+":22", "")
	if got := lookup("data.web.example"); got != "RCodeNameError" || slices.Contains(*asked, "data.web.example.") {
		t.Errorf("a name that is not allowed gave %s, after look-ups of %v", got, *asked)
	}
}

func FuzzAnswer(f *testing.F) {
	f.Add(query("web.example"))
	f.Add(query("other.example"))
	n, asked := newNetwork(f, "web.example")
	f.Fuzz(func(t *testing.T, message []byte) {
		*asked = nil
		n.answer(message, "")
		if slices.ContainsFunc(*asked, func(name string) bool { return name != "web.example." }) {
			t.Errorf("looked up %q", *asked)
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
			t.Error("a frame of 16 MB or more was taken")
		}
	})
}
