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

// A fixture is an HTTPS server and a proxy that trusts it.
type fixture struct {
	*Proxy
	server *httptest.Server
	caFile string
	direct http.Transport
	finish func() event.Batch // ends the run, and returns all that was seen
}

func greet(w http.ResponseWriter, r *http.Request) {
	// An HTTP/2 server that answers before the body has come resets the stream, which fails curl.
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

func text(b event.Batch, out bool) string {
	var s strings.Builder
	for _, c := range b.Chunks {
		if c.Out == out {
			s.Write(c.Data)
		}
	}
	return s.String()
}

func wantGap(t *testing.T, b event.Batch, reason string) {
	t.Helper()
	if got := text(b, true) + text(b, false); got != "" {
		t.Errorf("read %q", got)
	}
	for _, e := range b.Events {
		if e.Op == event.Unread && strings.Contains(e.Reason, reason) && strings.Contains(e.Reason, "curl") && e.Remedy != "" {
			return
		}
	}
	t.Errorf("no gap that names curl, a remedy and %q in %d events", reason, len(b.Events))
}

func TestReadsEitherProtocolAndNamesTheProcess(t *testing.T) {
	for flag, want := range map[string]string{"--http1.1": "hello over HTTP/1.1", "--http2": "hello over HTTP/2.0"} {
		f := setUp(t, greet, nil)
		if got, err := f.run("curl", "-sS", flag, "-d", "the question", f.server.URL); got != want {
			t.Fatalf("curl %s: %q, %v", flag, got, err)
		}
		b := f.finish()
		if !strings.Contains(text(b, true), "the question") || !strings.Contains(text(b, false), want) {
			t.Errorf("read %q and %q", text(b, true), text(b, false))
		}
		if len(b.Events) != 1 || b.Events[0].Target != f.server.Listener.Addr().String() || b.Events[0].PID == 0 || b.Events[0].Socket == 0 {
			t.Errorf("want one connect with its process and socket, got %+v", b.Events)
		}
	}
}

func TestReadsJava(t *testing.T) {
	f := setUp(t, greet, func(o *Options) { o.Java, o.Env = true, append(o.Env, "JAVA_TOOL_OPTIONS=-Dhttp.nonProxyHosts=") })
	source := filepath.Join(t.TempDir(), "Get.java")
	check(t, os.WriteFile(source, []byte(`class Get { public static void main(String[] a) throws Exception {
		new java.net.URL(a[0]).openStream().transferTo(System.out); } }`), 0o600))
	if got, err := f.run("java", source, f.server.URL); got != "hello over HTTP/1.1" {
		t.Fatalf("java: %q, %v", got, err)
	}
	if got := text(f.finish(), false); !strings.Contains(got, "hello") {
		t.Errorf("read %q", got)
	}
}

func TestPassesOtherHostsUnread(t *testing.T) {
	f := setUp(t, greet, func(o *Options) { o.Hosts = []string{"*.example.com", "127.0.0.1:1"} })
	if got, err := f.run("curl", "-sS", "--cacert", f.caFile, f.server.URL); err != nil {
		t.Fatalf("curl: %q, %v", got, err)
	}
	wantGap(t, f.finish(), "not known as a model's")
}

func TestNeverVouchesForAnUntrustedServer(t *testing.T) {
	f := setUp(t, greet, func(o *Options) { o.Env = o.Env[:1] })
	if got, err := f.run("curl", "-sS", f.server.URL); err == nil {
		t.Errorf("curl accepted the server: %q", got)
	}
	if _, err := f.run("curl", "-sS", "--cacert", f.caFile, f.server.URL); err != nil {
		t.Errorf("curl with the server's own CA: %v", err)
	}
	wantGap(t, f.finish(), "unknown authority")
}

func TestStepsAsideForAClientThatPinsItsRoots(t *testing.T) {
	f := setUp(t, greet, nil)
	if _, err := f.run("curl", "-sS", "--retry", "3", "--retry-all-errors", "--cacert", f.caFile, f.server.URL); err != nil {
		t.Errorf("curl failed on every try: %v", err)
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
		t.Errorf("got %q, %v", line, err)
	}
}

func TestRefusesStrangers(t *testing.T) {
	f := setUp(t, greet, nil)
	conn, err := net.Dial("tcp", f.Addr())
	check(t, err)
	defer conn.Close()
	if _, err := connect(conn, &url.URL{}, f.server.Listener.Addr().String()); err == nil || !strings.Contains(err.Error(), "407") {
		t.Errorf("got %v, want 407", err)
	}
}

func TestReadsWholeRequests(t *testing.T) {
	f := setUp(t, greet, nil)
	if got, err := f.run("curl", "-sS", "--request-target", f.server.URL+"/x", "http://"+f.Addr()); got != "hello over HTTP/1.1" {
		t.Fatalf("curl: %q, %v", got, err)
	}
	if got := text(f.finish(), true); !strings.HasPrefix(got, "GET /x ") {
		t.Errorf("read %q", got)
	}
}

// post sends the proxy a whole request, as a client that does not use CONNECT would.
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

func TestRepliesWhileAWholeRequestIsStillComing(t *testing.T) {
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
		t.Errorf("got %q, %v", got, err)
	}
}

func TestServesOnAfterAWholeRequestThatNobodyRead(t *testing.T) {
	f := setUp(t, greet, nil)
	for range 50 {
		response := f.post(t, "https://127.0.0.1:1/", strings.NewReader("unread"))
		if _, err := io.ReadAll(response.Body); response.StatusCode != http.StatusBadGateway || err != nil {
			t.Fatalf("got %s, %v", response.Status, err)
		}
	}
}

func TestGoesThroughTheUsersProxy(t *testing.T) {
	asked, origin := make(chan string, 1), make(chan string, 1)
	theirs := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked <- r.Host + " " + r.Header.Get("Proxy-Authorization")
		remote, _ := net.Dial("tcp", <-origin)
		local, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(local, "HTTP/1.1 200 OK\r\n\r\n")
		relay(local, remote, nil)
	}))
	defer theirs.Close()
	f := setUp(t, greet, func(o *Options) {
		// The test server's certificate is for this name, which only their proxy resolves.
		o.Hosts = nil
		o.Env = append(o.Env, "OPENAI_BASE_URL=https://example.com/v1", "HTTPS_PROXY=http://a:b@"+theirs.Listener.Addr().String())
	})
	origin <- f.server.Listener.Addr().String()
	if got, err := f.run("curl", "-sS", "https://example.com"); err != nil {
		t.Fatalf("curl: %q, %v", got, err)
	}
	if got := <-asked; got != "example.com:443 Basic YTpi" {
		t.Errorf("their proxy was asked for %q", got)
	}
	if got := text(f.finish(), false); !strings.Contains(got, "hello") {
		t.Errorf("read %q", got)
	}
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
		t.Errorf("curl: %q, %v", got, err)
	}
	f.finish() // waits for the server's process
	if _, err := os.Stat(f.getenv("SSL_CERT_FILE")); err == nil {
		t.Error("its files are still there")
	}
}
