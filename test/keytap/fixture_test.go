//go:build kernel

package keytap

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"tattle/internal/event"
	"tattle/test/harness"
	"tattle/test/scriptedmodel"
)

// TestMain lets the test binary act as a Go client, which posts the file named body.
func TestMain(m *testing.M) {
	url := os.Getenv("GO_CLIENT_URL")
	if url == "" {
		os.Exit(m.Run())
	}
	body, err := os.Open("body")
	var response *http.Response
	if err == nil {
		response, err = http.Post(url, "application/json", body)
	}
	if err == nil {
		defer response.Body.Close()
		_, err = io.Copy(os.Stdout, response.Body)
	}
	if err != nil {
		panic(err)
	}
}

const (
	path     = "/v1/chat/completions"
	modelURL = "https://api.openai.com" + path
	// The ports of the servers that newBox adds.
	mutualTLSPort, tunnelPort, tlsTunnelPort, socksPort = "8443", "3128", "3129", "1080"
)

// A mode is a way to record.
type mode struct {
	name  string
	root  bool
	flags []string
}

var (
	withoutRoot = mode{name: "without root"}
	withRoot    = mode{name: "with root", root: true}
	keysOnly    = mode{"with root and no uprobes", true, []string{"--tap", "proxy"}}
)

// newBox returns a Box whose work directory holds a request and the clients that need files.
func newBox(t *testing.T) *harness.Box {
	b := harness.New(t, nil)
	b.Write("body", fmt.Sprintf(`{"model":"gpt-5","stream":true,"stream_options":{"include_usage":true},"messages":[{"role":"user","content":%q}]}`,
		strings.Repeat("A prompt that fills many records. ", 6000)))
	b.Write("tattle.yaml", "tap: {hosts: [localhost, '127.0.0.2:443']}")
	b.ServeTLS("127.0.0.2:443", b.Model)
	self, err := os.Executable()
	must(t, err)
	b.Bind(self, b.Write("go-client", "")) // the test binary's own directory is root's alone

	config, err := scriptedmodel.ThrowAwayTLS(b.Path("private-ca.pem"))
	must(t, err)
	mutual := config.Clone()
	mutual.ClientAuth = tls.RequireAnyClientCert
	go func(l net.Listener) { _ = http.Serve(l, b.Model) }(tls.NewListener(b.Listen(":"+mutualTLSPort), mutual))

	serveTunnels(b, b.Listen(":"+tunnelPort), acceptConnect)
	serveTunnels(b, tls.NewListener(b.Listen(":"+tlsTunnelPort), config), acceptConnect)
	serveTunnels(b, b.Listen(":"+socksPort), acceptSOCKS)
	return b
}

// serveTunnels is a user's own proxy, which sends every client to the model.
func serveTunnels(b *harness.Box, l net.Listener, accept func(in *bufio.Reader, out io.Writer)) {
	go func() {
		for {
			client, err := l.Accept()
			if err != nil {
				return
			}
			var server net.Conn
			b.Inside(func() (err error) {
				server, err = net.Dial("tcp", "127.0.0.1:443")
				return err
			})
			go func() {
				defer server.Close()
				in := bufio.NewReader(client)
				accept(in, client)
				go func() {
					defer client.Close()
					_, _ = io.Copy(client, server)
				}()
				_, _ = io.Copy(server, in)
			}()
		}
	}()
}

// The tests fail at the client if either of these meets an error.
func acceptConnect(in *bufio.Reader, out io.Writer) {
	_, _ = http.ReadRequest(in)
	_, _ = io.WriteString(out, "HTTP/1.1 200 OK\r\n\r\n")
}

func acceptSOCKS(in *bufio.Reader, out io.Writer) {
	for _, reply := range []string{"\x05\x00", "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00"} {
		_, _ = in.Read(make([]byte, 512))
		_, _ = io.WriteString(out, reply)
	}
}

// record runs a script that must get the model's answer.
func (m mode) record(t *testing.T, b *harness.Box, script string) *harness.Recording {
	t.Helper()
	argv := slices.Concat([]string{harness.Tattle(t), "run", "--store", b.Store, "--config", "tattle.yaml"}, m.flags, []string{"--", "sh", "-ec", script})
	if !m.root {
		argv = b.WithoutRoot(argv...)
	}
	if out := b.Run(argv...); out.Exit != 0 || !strings.Contains(out.Stdout, "[DONE]") {
		t.Fatalf("got %+v, want status 0 and the model's answer", out)
	}
	return b.Last()
}

func gaps(r *harness.Recording) (found []string) {
	for _, e := range r.Events {
		if e.Kind == event.Gap {
			found = append(found, e.Reason+"; "+e.Remedy)
		}
	}
	return found
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
