package tlskeys

import (
	"crypto/tls"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tattle/internal/config"
	"tattle/test/scriptedmodel"
)

// A transfer is the bytes of one read or write of a client's socket.
type transfer struct {
	out  bool
	data []byte
}

type recordedConn struct {
	net.Conn
	transfers []transfer
}

func (c *recordedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.transfers = append(c.transfers, transfer{false, append([]byte(nil), p[:n]...)})
	return n, err
}

func (c *recordedConn) Write(p []byte) (int, error) {
	c.transfers = append(c.transfers, transfer{true, append([]byte(nil), p...)})
	return c.Conn.Write(p)
}

const greeting = "the server speaks first. "

// converse sends a request to a server that greets and then echoes. The connection, and so
// its keys, stay in this process's memory until the test ends.
func converse(t testing.TB, request string, adjust func(client, server *tls.Config)) []transfer {
	t.Helper()
	server, err := scriptedmodel.ThrowAwayTLS(filepath.Join(t.TempDir(), "ca.pem"))
	listener, listenErr := net.Listen("tcp", "127.0.0.1:0")
	if err = errors.Join(err, listenErr); err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	client := &tls.Config{InsecureSkipVerify: true, ClientSessionCache: tls.NewLRUClientSessionCache(1)}
	adjust(client, server)
	go func() {
		if conn, err := tls.NewListener(listener, server).Accept(); err == nil {
			defer conn.Close()
			_, _ = io.Copy(conn, io.MultiReader(strings.NewReader(greeting), conn))
		}
	}()
	socket, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	recorded := &recordedConn{Conn: socket}
	conn := tls.Client(recorded, client)
	t.Cleanup(func() { conn.Close() })
	if _, err = io.WriteString(conn, request); err == nil {
		_, err = io.CopyN(io.Discard, conn, int64(len(greeting+request)))
	}
	if err != nil {
		t.Fatal(err)
	}
	return recorded.transfers
}

type result struct {
	sent, received string
	searches       int
	err            *Error
}

// replay decrypts transfers with the keys in a process's memory.
func replay(pid int, transfers []transfer) (r result) {
	memory, searcher := OpenMemory(pid), new(Searcher)
	defer memory.Close()
	c := NewConn(func(out bool, plaintext []byte) {
		if out {
			r.sent += string(plaintext)
		} else {
			r.received += string(plaintext)
		}
	})
	for _, transfer := range transfers {
		c.Feed(transfer.out, transfer.data)
		for s := c.Sample(); s != nil; s = c.Sample() {
			c.AddKeys(searcher.Search(memory, s, 0))
			r.searches++
		}
	}
	r.err = c.Close()
	return r
}

func (r result) want(t *testing.T, request string) {
	t.Helper()
	if r.err != nil || r.sent != request || r.received != greeting+request {
		t.Errorf("got %d bytes sent, %d received and the error %v, want the request's %d, its echo and no error", len(r.sent), len(r.received), r.err, len(request))
	}
}

func tls13(_, _ *tls.Config) {}

func tls12(suite uint16) func(client, server *tls.Config) {
	return func(client, _ *tls.Config) {
		client.MaxVersion, client.CipherSuites = tls.VersionTLS12, []uint16{suite}
	}
}

func withClientCertificate(client, server *tls.Config) {
	server.ClientAuth = tls.RequireAnyClientCert
	client.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		return server.GetCertificate(&tls.ClientHelloInfo{})
	}
}

var handshakes = map[string]func(client, server *tls.Config){
	"TLS 1.3":                        tls13,
	"TLS 1.2 with AES-128":           tls12(tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256),
	"TLS 1.2 with AES-256":           tls12(tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384),
	"a client certificate":           withClientCertificate,
	"a certificate that is declined": func(_, server *tls.Config) { server.ClientAuth = tls.RequestClientCert },
	"a second ClientHello":           func(_, server *tls.Config) { server.CurvePreferences = []tls.CurveID{tls.CurveP384} },
}

func TestDecrypts(t *testing.T) {
	for name, adjust := range handshakes {
		t.Run(name, func(t *testing.T) {
			// The first two have the sizes of a Finished message and of several records.
			for _, request := range []string{strings.Repeat("x", 36), strings.Repeat("0123456789", 5000), "ends in zeros\x00\x00"} {
				replay(os.Getpid(), converse(t, request, adjust)).want(t, request)
			}
		})
	}
}

func TestBytesMayBeSplitAnywhere(t *testing.T) {
	request, random := strings.Repeat("0123456789", 300), rand.New(rand.NewPCG(1, 2))
	for name, adjust := range handshakes {
		t.Run(name, func(t *testing.T) {
			var pieces []transfer
			for _, whole := range converse(t, request, adjust) {
				for data := whole.data; len(data) > 0; {
					n := min(1+random.IntN(200), len(data))
					pieces, data = append(pieces, transfer{whole.out, data[:n]}), data[n:]
				}
			}
			replay(os.Getpid(), pieces).want(t, request)
		})
	}
}

func TestAConnectionWithoutDataCostsNoSearch(t *testing.T) {
	if got := replay(os.Getpid(), converse(t, "", tls13)); got != (result{}) {
		t.Errorf("got %+v, want no plaintext, search or error", got)
	}
}

func TestSaysWhyItCannotDecrypt(t *testing.T) {
	other := exec.CommandContext(t.Context(), "sleep", "1000")
	if err := other.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = other.Wait() }) // the end of the test has killed it
	ordinary := converse(t, strings.Repeat("x", 40000), tls13)
	for _, c := range []struct {
		name      string
		pid       int
		transfers []transfer
		want      string
	}{
		{"the key is in another process", other.Process.Pid, ordinary, "no session key"},
		{"the process is gone", 1 << 30, ordinary, "cannot read"},
		{"CBC", os.Getpid(), converse(t, "hi!", tls12(tls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA)), "AES_128_CBC_SHA"},
		{"early data", os.Getpid(), []transfer{ordinary[0], {true, []byte("\x17\x03\x03\x00\x01x")}}, "before the handshake ended"},
		{"not TLS", os.Getpid(), []transfer{ordinary[0], {false, []byte("HTTP/1.1 400 Bad Request")}}, "not TLS"},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := replay(c.pid, c.transfers)
			if got.err == nil || !strings.Contains(got.err.Error(), c.want) || got.sent != "" || got.searches > maxFailures {
				t.Errorf("got %d bytes, %d searches and the error %v, want nothing, at most %d and %q", len(got.sent), got.searches, got.err, maxFailures, c.want)
			}
		})
	}
}

func TestASearchEndsAtItsTimeout(t *testing.T) {
	memory, searcher := OpenMemory(os.Getpid()), &Searcher{Timeout: time.Nanosecond}
	defer memory.Close()
	c := NewConn(func(bool, []byte) {})
	for _, transfer := range converse(t, "a request", tls13) {
		c.Feed(transfer.out, transfer.data)
	}
	if c.AddKeys(searcher.Search(memory, c.Sample(), 0)); c.Err() != errTimeout {
		t.Errorf("got the error %v, want %v", c.Err(), errTimeout)
	}
}

func TestAnAlteredRecordIsNotDecrypted(t *testing.T) {
	transfers := converse(t, "a request", tls13)
	last := transfers[len(transfers)-1].data
	last[len(last)-tagSize-2] ^= 1
	if got := replay(os.Getpid(), transfers); got.err == nil || strings.HasSuffix(got.received, "t") || len(got.received) > len(greeting) {
		t.Errorf("got %q and the error %v, want at most the greeting, and an error", got.received, got.err)
	}
}

func TestHosts(t *testing.T) {
	hosts := ListHosts(config.Tap{Hosts: []config.Host{"*.Gateway.example", "localhost:8443", "10.0.0.7", "[::1]:4000"}},
		[]string{"OPENAI_BASE_URL=https://LLM.example/v1", "OLLAMA_HOST=http://plain.example", "SITE=https://site.example", "https_proxy=https://me:pw@proxy.example:3128"})
	for _, c := range []struct {
		name, serverName, address string
		want                      bool
	}{
		{"well-known", "api.openai.com", "192.0.2.1:443", true},
		{"a wildcard", "eu.gateway.example", "192.0.2.1:443", true},
		{"the listed port", "localhost", "127.0.0.1:8443", true},
		{"another port", "localhost", "127.0.0.1:443", false},
		{"an address", "", "10.0.0.7:443", true},
		{"an IPv6 address", "", "[::1]:4000", true},
		{"asked of a proxy", "", "API.openai.com:443", true},
		{"a provider's variable", "llm.example", "192.0.2.1:443", true},
		{"a provider's variable without TLS", "plain.example", "192.0.2.1:443", false},
		{"another variable", "site.example", "192.0.2.1:443", false},
		{"the user's proxy", "proxy.example", "192.0.2.1:3128", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := hosts.Match(c.serverName, c.address); got != c.want {
				t.Errorf("Match(%q, %q) = %v, want %v", c.serverName, c.address, got, c.want)
			}
		})
	}
}

// FuzzConn checks that no bytes decrypt under the keys that are found in other bytes.
func FuzzConn(f *testing.F) {
	for _, adjust := range handshakes {
		var streams [2][]byte
		for _, t := range converse(f, "a request", adjust) {
			if t.out {
				streams[0] = append(streams[0], t.data...)
			} else {
				streams[1] = append(streams[1], t.data...)
			}
		}
		f.Add(streams[0], streams[1], append([]byte("\x10\x00\x00\x00"), streams[0][11:11+maxShapeSize]...))
	}
	f.Fuzz(func(t *testing.T, sent, received, memory []byte) {
		c := NewConn(func(_ bool, plaintext []byte) { t.Errorf("got the plaintext %q, want none", plaintext) })
		c.Feed(false, received)
		c.Feed(true, sent)
		for s := c.Sample(); s != nil; s = c.Sample() {
			var keys Keys
			for _, p := range s.passes() {
				for _, value := range p.recognize(memory) {
					keys.candidates = append(keys.candidates, candidate{value: value, isSecret: p.isSecret})
				}
			}
			c.AddKeys(keys)
		}
	})
}
