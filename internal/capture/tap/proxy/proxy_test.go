//go:build linux

package proxy

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"tattle/internal/event"
	"tattle/internal/sys/reexec"
)

func TestMain(m *testing.M) {
	reexec.Dispatch()
	os.Exit(m.Run())
}

// A fixture is an HTTPS server, and a proxy that trusts it.
type fixture struct {
	*Proxy
	server *httptest.Server
	caFile string
	direct http.Transport
	finish func() event.Batch // ends the run, and returns all that the proxy delivered
}

func greet(w http.ResponseWriter, r *http.Request) {
	// An HTTP/2 server that responds before it has read the body resets the stream, and
	// curl then fails.
	_, _ = io.Copy(io.Discard, r.Body)
	fmt.Fprintf(w, "hello over %s", r.Proto)
}

func setUp(t *testing.T, handler http.HandlerFunc, adjust func(*Options)) *fixture {
	t.Helper()
	f := &fixture{server: httptest.NewUnstartedServer(handler), caFile: filepath.Join(t.TempDir(), "ca.pem")}
	f.server.EnableHTTP2 = true
	f.server.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	f.server.StartTLS()
	t.Cleanup(f.server.Close)
	check(t, os.WriteFile(f.caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: f.server.Certificate().Raw}), 0o600))
	o := Options{Hosts: []string{"127.0.0.1"}, Env: []string{"TMPDIR=" + t.TempDir(), "SSL_CERT_FILE=" + f.caFile}}
	if adjust != nil {
		adjust(&o)
	}
	var err error
	f.Proxy, err = New(o)
	check(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var all event.Batch
	var wg sync.WaitGroup
	wg.Go(func() {
		_ = f.Run(ctx, func(b event.Batch) {
			all.Events, all.Chunks = append(all.Events, b.Events...), append(all.Chunks, b.Chunks...)
		})
	})
	f.finish = sync.OnceValue(func() event.Batch {
		cancel()
		wg.Wait()
		check(t, f.Close())
		return all
	})
	t.Cleanup(func() { f.finish() })
	return f
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f *fixture) getenv(name string) string {
	for _, v := range f.Env() {
		if value, ok := strings.CutPrefix(v, name+"="); ok {
			return value
		}
	}
	return ""
}

func (f *fixture) run(name string, args ...string) (string, error) {
	cmd := exec.Command(name, args...)
	cmd.Env = f.Env()
	out, err := cmd.Output()
	return string(out), err
}

func (f *fixture) client(t *testing.T) *http.Client {
	address, err := url.Parse(f.getenv("HTTPS_PROXY"))
	check(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(readFirst(f.getenv("SSL_CERT_FILE")))
	return &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(address), TLSClientConfig: &tls.Config{RootCAs: roots}}}
}

// plaintext joins the data of b's chunks in one direction.
func plaintext(b event.Batch, out bool) string {
	var s strings.Builder
	for _, c := range b.Chunks {
		if c.Out == out {
			s.Write(c.Data)
		}
	}
	return s.String()
}

// wantGap checks that nothing was decrypted, and that an unread gap names curl, reason and
// a remedy.
func wantGap(t *testing.T, b event.Batch, reason string) {
	t.Helper()
	if got := plaintext(b, true) + plaintext(b, false); got != "" {
		t.Errorf("plaintext: got %q, want none", got)
	}
	for _, e := range b.Events {
		if e.Op == event.Unread && strings.Contains(e.Reason, reason) && strings.Contains(e.Reason, "curl") && e.Remedy != "" {
			return
		}
	}
	t.Errorf("got %d events, want among them an unread gap that names curl, a remedy and %q", len(b.Events), reason)
}

func TestReadsEitherProtocolAndNamesTheProcess(t *testing.T) {
	for flag, want := range map[string]string{"--http1.1": "hello over HTTP/1.1", "--http2": "hello over HTTP/2.0"} {
		t.Run(flag, func(t *testing.T) {
			f := setUp(t, greet, nil)
			if got, err := f.run("curl", "-sS", flag, "-d", "the question", f.server.URL); got != want {
				t.Fatalf("curl: got %q, %v, want %q", got, err, want)
			}
			b := f.finish()
			if !strings.Contains(plaintext(b, true), "the question") || !strings.Contains(plaintext(b, false), want) {
				t.Errorf("plaintext: got %q sent and %q received, want them to contain %q and %q", plaintext(b, true), plaintext(b, false), "the question", want)
			}
			if len(b.Events) != 1 || b.Events[0].Target != f.server.Listener.Addr().String() || b.Events[0].PID == 0 || b.Events[0].Socket == 0 {
				t.Errorf("got events %+v, want one connect with its process and socket", b.Events)
			}
		})
	}
}

func TestReadsJava(t *testing.T) {
	f := setUp(t, greet, func(o *Options) { o.Java, o.Env = true, append(o.Env, "JAVA_TOOL_OPTIONS=-Dhttp.nonProxyHosts=") })
	source := filepath.Join(t.TempDir(), "Get.java")
	check(t, os.WriteFile(source, []byte(`class Get { public static void main(String[] a) throws Exception {
		new java.net.URL(a[0]).openStream().transferTo(System.out); } }`), 0o600))
	if got, err := f.run("java", source, f.server.URL); got != "hello over HTTP/1.1" {
		t.Fatalf("java: got %q, %v, want the greeting over HTTP/1.1", got, err)
	}
	if got := plaintext(f.finish(), false); !strings.Contains(got, "hello") {
		t.Errorf("received plaintext: got %q, want it to contain the greeting", got)
	}
}

func TestRelaysOtherHostsUndecrypted(t *testing.T) {
	f := setUp(t, greet, func(o *Options) { o.Hosts = []string{"*.example.com", "127.0.0.1:1"} })
	if got, err := f.run("curl", "-sS", "--cacert", f.caFile, f.server.URL); err != nil {
		t.Fatalf("curl: got %q, %v, want the greeting", got, err)
	}
	wantGap(t, f.finish(), "not known as a model's")
}

func TestIssuesNoCertificateForAnUntrustedServer(t *testing.T) {
	f := setUp(t, greet, func(o *Options) { o.Env = o.Env[:1] })
	if got, err := f.run("curl", "-sS", f.server.URL); err == nil {
		t.Errorf("curl without the server's CA: got %q, want an error", got)
	}
	if _, err := f.run("curl", "-sS", "--cacert", f.caFile, f.server.URL); err != nil {
		t.Errorf("curl with the server's CA: got %v, want success", err)
	}
	wantGap(t, f.finish(), "unknown authority")
}

func TestStopsDecryptingForAClientThatPinsItsRoots(t *testing.T) {
	f := setUp(t, greet, nil)
	if _, err := f.run("curl", "-sS", "--retry", "3", "--retry-all-errors", "--cacert", f.caFile, f.server.URL); err != nil {
		t.Errorf("curl --retry: got %v, want success on a later try", err)
	}
	wantGap(t, f.finish(), "does not trust")
}

func TestStreamsWithoutWaitingForTheEnd(t *testing.T) {
	received := make(chan struct{})
	f := setUp(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "first")
		_ = http.NewResponseController(w).Flush()
		<-received
	}, nil)
	resp, err := f.client(t).Get(f.server.URL)
	check(t, err)
	defer resp.Body.Close()
	line, err := bufio.NewReader(resp.Body).ReadString('\n')
	close(received)
	if line != "first\n" {
		t.Errorf("first line: got %q, %v, want %q", line, err, "first\n")
	}
}

func TestRefusesAClientOutsideTheRunWithoutThePassword(t *testing.T) {
	f := setUp(t, greet, nil)
	conn, err := net.Dial("tcp", f.Addr())
	check(t, err)
	defer conn.Close()
	if _, err := httpConnect(conn, &url.URL{}, f.server.Listener.Addr().String()); err == nil || !strings.Contains(err.Error(), "407") {
		t.Errorf("CONNECT without the password: got %v, want 407", err)
	}
}

func TestReadsForwardedRequests(t *testing.T) {
	f := setUp(t, greet, nil)
	if got, err := f.run("curl", "-sS", "--request-target", f.server.URL+"/x", "http://"+f.Addr()); got != "hello over HTTP/1.1" {
		t.Fatalf("curl: got %q, %v, want the greeting", got, err)
	}
	if got := plaintext(f.finish(), true); !strings.HasPrefix(got, "GET /x ") {
		t.Errorf("sent plaintext: got %q, want a request for /x", got)
	}
}

// post sends the proxy a request with an absolute URL, as a client that does not use
// CONNECT does.
func (f *fixture) post(t *testing.T, to string, body io.Reader) *http.Response {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	if pipe, ok := body.(io.Closer); ok {
		context.AfterFunc(ctx, func() { pipe.Close() })
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+f.Addr(), body)
	check(t, err)
	request.URL.Opaque = to
	address, err := url.Parse(f.getenv("HTTPS_PROXY"))
	check(t, err)
	request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(address.User.String())))
	response, err := f.direct.RoundTrip(request)
	check(t, err)
	t.Cleanup(func() { response.Body.Close() })
	return response
}

func TestRespondsBeforeAForwardedRequestEnds(t *testing.T) {
	f := setUp(t, func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		_ = control.EnableFullDuplex()
		_ = control.Flush()
		_, _ = io.Copy(w, r.Body)
	}, nil)
	body, rest := io.Pipe()
	response := f.post(t, f.server.URL, body)
	_, _ = io.WriteString(rest, "sent late")
	rest.Close()
	if got, err := io.ReadAll(response.Body); string(got) != "sent late" || err != nil {
		t.Errorf("response body: got %q, %v, want %q", got, err, "sent late")
	}
}

func TestKeepsServingAfterAForwardedBodyIsNotRead(t *testing.T) {
	f := setUp(t, greet, nil)
	for range 50 {
		response := f.post(t, "https://127.0.0.1:1/", strings.NewReader("unread"))
		if _, err := io.ReadAll(response.Body); response.StatusCode != http.StatusBadGateway || err != nil {
			t.Fatalf("POST to a closed port: got %s, %v, want 502", response.Status, err)
		}
	}
}

func TestGoesThroughTheUsersProxy(t *testing.T) {
	asked, origin := make(chan string, 1), make(chan string, 1)
	userProxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked <- r.Host + " " + r.Header.Get("Proxy-Authorization")
		remote, _ := net.Dial("tcp", <-origin)
		local, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(local, "HTTP/1.1 200 OK\r\n\r\n")
		relay(local, remote, nil)
	}))
	defer userProxy.Close()
	f := setUp(t, greet, func(o *Options) {
		// The test server's certificate is for this name, which only the user's proxy resolves.
		o.Hosts = nil
		o.Env = append(o.Env, "OPENAI_BASE_URL=https://example.com/v1", "HTTPS_PROXY=http://a:b@"+userProxy.Listener.Addr().String())
	})
	origin <- f.server.Listener.Addr().String()
	if got, err := f.run("curl", "-sS", "https://example.com"); err != nil {
		t.Fatalf("curl: got %q, %v, want the greeting", got, err)
	}
	if got, want := <-asked, "example.com:443 Basic YTpi"; got != want {
		t.Errorf("request to the user's proxy: got %q, want %q", got, want)
	}
	if got := plaintext(f.finish(), false); !strings.Contains(got, "hello") {
		t.Errorf("received plaintext: got %q, want it to contain the greeting", got)
	}
}

func TestAgentCAVariableIsChangedOnlyIfItNamesAFile(t *testing.T) {
	const variable = "CODEX_CA_CERTIFICATE"
	t.Run("unset", func(t *testing.T) {
		if got := setUp(t, greet, nil).getenv(variable); got != "" {
			t.Errorf("got %s=%s, want it unset", variable, got)
		}
	})
	t.Run("missing file", func(t *testing.T) {
		want := filepath.Join(t.TempDir(), "missing.pem")
		f := setUp(t, greet, func(o *Options) { o.Env = append(o.Env, variable+"="+want) })
		if got := f.getenv(variable); got != want {
			t.Errorf("got %s=%s, want %s", variable, got, want)
		}
	})
	t.Run("the server's CA", func(t *testing.T) {
		f := setUp(t, greet, func(o *Options) { o.Env[1] = strings.Replace(o.Env[1], "SSL_CERT_FILE", variable, 1) })
		if got, err := f.run("curl", "-sS", "--cacert", f.getenv(variable), f.server.URL); err != nil {
			t.Fatalf("curl: got %q, %v, want the greeting", got, err)
		}
		if got, want := string(readFirst(f.getenv(variable))), string(readFirst(f.caFile)); !strings.HasPrefix(got, want) {
			t.Errorf("the file in %s: got %q, want it to start with %q", variable, got, want)
		}
		if got := plaintext(f.finish(), false); !strings.Contains(got, "hello") {
			t.Errorf("received plaintext: got %q, want it to contain the greeting", got)
		}
	})
}

func TestOutlivesTheRecorderUntilTheCommandEnds(t *testing.T) {
	command := exec.Command("sleep", "600")
	check(t, command.Start())
	f := setUp(t, greet, func(o *Options) { o.PID = command.Process.Pid })
	f.control.Close()
	f.output.Close()
	got, err := f.run("curl", "-sS", f.server.URL)
	check(t, command.Process.Kill())
	_ = command.Wait()
	if !strings.HasPrefix(got, "hello") {
		t.Errorf("curl: got %q, %v, want the greeting", got, err)
	}
	f.finish() // waits for the server's process
	if _, err := os.Stat(f.getenv("SSL_CERT_FILE")); err == nil {
		t.Error("the CA file exists after the proxy has exited, want it removed")
	}
}
