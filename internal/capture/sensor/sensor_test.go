package sensor

import (
	"crypto/tls"
	"net"
	"reflect"
	"slices"
	"testing"

	"tattle/internal/event"

	"golang.org/x/net/dns/dnsmessage"
)

// clientHello returns the first record that Go's own client sends.
func clientHello(name string) []byte {
	client, server := net.Pipe()
	defer server.Close()
	go func() { _ = tls.Client(client, &tls.Config{ServerName: name}).Handshake() }()
	buf := make([]byte, 16<<10)
	n, _ := server.Read(buf)
	return buf[:n]
}

func TestServerName(t *testing.T) {
	const host = "api.example.com"
	whole := clientHello("API.example.com")
	var fragmented []byte
	for piece := range slices.Chunk(whole[5:], 3) {
		fragmented = append(append(fragmented, 22, 3, 1, 0, byte(len(piece))), piece...)
	}
	for label, hello := range map[string][]byte{"one record": whole, "many records": fragmented} {
		t.Run(label, func(t *testing.T) {
			for n := range len(hello) + 1 {
				name, more := ServerName(hello[:n])
				if found := name == host && !more; !found && (name != "" || !more || n == len(hello)) {
					t.Fatalf("ServerName of %d of %d bytes: got %q, %v, want %q or, for a part, a request for more", n, len(hello), name, more, host)
				}
			}
		})
	}
	for label, first := range map[string][]byte{"hello without a name": clientHello("192.0.2.1"), "not TLS": []byte("GET / HTTP/1.1\r\n")} {
		t.Run(label, func(t *testing.T) {
			if name, more := ServerName(first); name != "" || more {
				t.Errorf("ServerName: got %q, %v, want no name and false", name, more)
			}
		})
	}
}

func FuzzServerName(f *testing.F) {
	f.Add(clientHello("example.com"))
	f.Fuzz(func(t *testing.T, first []byte) {
		if name, more := ServerName(first); len(name) > len(first) || name != "" && more {
			t.Errorf("ServerName: got %q, %v, want a name no longer than the input, and more only without a name", name, more)
		}
	})
}

func TestSniff(t *testing.T) {
	for _, c := range []struct {
		name, first string
		want        Protocol
	}{
		{"nothing", "", Undecided},
		{"part of a method", "PO", Undecided},
		{"part of a TLS record", "\x16", Undecided},
		{"HTTP 1", "POST /", HTTP},
		{"HTTP 2", "PRI * HTTP/2.0\r\n", HTTP},
		{"TLS", "\x16\x03\x01", TLS},
		{"SSH", "SSH-2.0", Other},
		{"word that starts with a method", "POSTGRES", Other},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := Sniff([]byte(c.first)); got != c.want {
				t.Errorf("Sniff(%q): got %d, want %d", c.first, got, c.want)
			}
		})
	}
}

func dnsAnswer(t testing.TB, code dnsmessage.RCode, bodies ...dnsmessage.ResourceBody) []byte {
	name := dnsmessage.MustNewName("Www.Example.")
	m := dnsmessage.Message{
		Header:    dnsmessage.Header{Response: true, RCode: code},
		Questions: []dnsmessage.Question{{Name: name, Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET}},
	}
	for _, body := range bodies {
		m.Answers = append(m.Answers, dnsmessage.Resource{Header: dnsmessage.ResourceHeader{Name: name}, Body: body})
	}
	packed, err := m.Pack()
	if err != nil {
		t.Fatal(err)
	}
	return packed
}

func TestLookup(t *testing.T) {
	answer := dnsAnswer(t, dnsmessage.RCodeSuccess, &dnsmessage.CNAMEResource{CNAME: dnsmessage.MustNewName("cdn.example.")},
		&dnsmessage.AResource{A: [4]byte{192, 0, 2, 1}}, &dnsmessage.AResource{A: [4]byte{192, 0, 2, 2}})
	lookup := func(failure string, addrs ...string) *event.Raw {
		return &event.Raw{Kind: event.Net, Op: event.Lookup, Target: "www.example", Error: failure, Addrs: addrs}
	}
	for _, c := range []struct {
		name    string
		message []byte
		want    *event.Raw
	}{
		{"answer", answer, lookup("", "192.0.2.1", "192.0.2.2")},
		{"truncated answer", answer[:len(answer)-1], lookup("", "192.0.2.1")},
		{"no such name", dnsAnswer(t, dnsmessage.RCodeNameError), lookup("NXDOMAIN")},
		{"not DNS", []byte("no DNS"), nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := Lookup(c.message); !reflect.DeepEqual(got, c.want) {
				t.Errorf("Lookup: got %+v, want %+v", got, c.want)
			}
		})
	}
}

// FuzzDNSStream checks that the messages do not depend on where the stream is split.
func FuzzDNSStream(f *testing.F) {
	f.Add([]byte("\x00\x02ab\x00"), []byte("\x01c\x00\x09d"))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		feed := func(pieces ...[]byte) (messages []string) {
			var s DNSStream
			for _, piece := range pieces {
				s.Feed(piece, func(message []byte) { messages = append(messages, string(message)) })
			}
			return messages
		}
		if got, want := feed(first, second), feed(slices.Concat(first, second)); !slices.Equal(got, want) {
			t.Errorf("Feed in two pieces: got %q, want %q", got, want)
		}
	})
}

func FuzzLookup(f *testing.F) {
	f.Add(dnsAnswer(f, dnsmessage.RCodeSuccess, &dnsmessage.AAAAResource{}))
	f.Fuzz(func(t *testing.T, message []byte) {
		if e := Lookup(message); e != nil && (len(e.Target) > 255 || len(e.Addrs) > len(message)) {
			t.Errorf("Lookup: got %+v, want a name of at most 255 bytes and no more addresses than input bytes", e)
		}
	})
}
