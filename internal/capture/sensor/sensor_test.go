package sensor

import (
	"crypto/tls"
	"net"
	"slices"
	"testing"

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
	whole := clientHello("API.example.com")
	var fragmented []byte
	for piece := range slices.Chunk(whole[5:], 3) {
		fragmented = append(append(fragmented, 22, 3, 1, 0, byte(len(piece))), piece...)
	}
	for _, hello := range [][]byte{whole, fragmented} {
		for n := range len(hello) + 1 {
			name, more := ServerName(hello[:n])
			if found := name == "api.example.com" && !more; !found && (name != "" || !more || n == len(hello)) {
				t.Fatalf("%d of %d bytes: got %q, %v", n, len(hello), name, more)
			}
		}
	}
	for _, nameless := range [][]byte{clientHello("192.0.2.1"), []byte("GET / HTTP/1.1\r\n")} {
		if name, more := ServerName(nameless); name != "" || more {
			t.Errorf("got %q, %v", name, more)
		}
	}
}

func FuzzServerName(f *testing.F) {
	f.Add(clientHello("example.com"))
	f.Fuzz(func(t *testing.T, first []byte) {
		if name, more := ServerName(first); len(name) > len(first) || name != "" && more {
			t.Errorf("got %q, %v", name, more)
		}
	})
}

func TestSniff(t *testing.T) {
	for first, want := range map[string]Protocol{
		"": Undecided, "PO": Undecided, "\x16": Undecided, "POST /": HTTP, "PRI * HTTP/2.0\r\n": HTTP,
		"\x16\x03\x01": TLS, "SSH-2.0": Other, "POSTGRES": Other,
	} {
		if got := Sniff([]byte(first)); got != want {
			t.Errorf("%q: got %d, want %d", first, got, want)
		}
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
	if e := Lookup(answer); e.Target != "www.example" || !slices.Equal(e.Addrs, []string{"192.0.2.1", "192.0.2.2"}) {
		t.Errorf("got %+v", e)
	}
	if e := Lookup(answer[:len(answer)-1]); !slices.Equal(e.Addrs, []string{"192.0.2.1"}) {
		t.Errorf("cut short, got %+v", e)
	}
	if e := Lookup(dnsAnswer(t, dnsmessage.RCodeNameError)); e.Error != "NXDOMAIN" {
		t.Errorf("got %+v", e)
	}
	if e := Lookup([]byte("no DNS")); e != nil {
		t.Errorf("got %+v", e)
	}
}

func FuzzLookup(f *testing.F) {
	f.Add(dnsAnswer(f, dnsmessage.RCodeSuccess, &dnsmessage.AAAAResource{}))
	f.Fuzz(func(t *testing.T, message []byte) {
		if e := Lookup(message); e != nil && (len(e.Target) > 255 || len(e.Addrs) > len(message)) {
			t.Errorf("got %+v", e)
		}
	})
}
