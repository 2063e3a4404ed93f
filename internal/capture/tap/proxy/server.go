//go:build linux

package proxy

import (
	"bufio"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"encoding/gob"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/policy"
	"tattle/internal/sys/reexec"
)

var helper = reexec.Register("proxy", serve)

// The descriptors at which the server finds Options.Inside.
const insideListener, insideDiag = 3, 4

type server struct {
	hosts    []string
	password string
	launcher int
	ca       *authority
	upstream *upstream
	policy   *policy.Policy // nil if any host may be reached
	inside   bool           // it was given Options.Inside

	streams atomic.Uint64
	refused sync.Map // programs that would not trust the authority

	diagMu sync.Mutex // for insideDiag

	mu  sync.Mutex
	out *gob.Encoder // nil once the recorder has gone
}

func serve(args []string) error {
	// The agent has the same uid, and must not read the authority's key from memory.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return err
	}
	signal.Ignore(unix.SIGPIPE)
	log.SetOutput(io.Discard)
	control := bufio.NewReader(os.Stdin)
	var o setup
	if err := gob.NewDecoder(control).Decode(&o); err != nil {
		return err
	}
	command, err := unix.PidfdOpen(o.PID, 0)
	outlive := err == nil
	s := &server{hosts: withBaseURLs(o.Hosts), password: rand.Text(), launcher: os.Getppid(), out: gob.NewEncoder(os.Stdout)}
	if s.inside = len(args) > 0; o.Restricted {
		s.policy = policy.New(config.Policy{Hosts: config.HostPolicy{Allow: append([]config.Host{}, o.Allow...)}}, policy.Roots{})
	}
	dir, err := os.MkdirTemp("", "tattle-proxy-")
	if err != nil {
		return s.out.Encode(ready{Err: "TMPDIR must be a folder that you can write: " + err.Error()})
	}
	defer os.RemoveAll(dir)
	ln, env, err := s.prepare(o, dir)
	if err != nil {
		return s.out.Encode(ready{Err: err.Error()})
	}
	if err := s.out.Encode(ready{Addr: ln.Addr().String(), Env: env}); err != nil {
		return err
	}
	front := &http.Server{Handler: s, ReadHeaderTimeout: time.Minute}
	// In full duplex, net/http cannot reuse a connection whose request was not read to its end.
	front.SetKeepAlivesEnabled(false)
	go func() { _ = front.Serve(ln) }() // until the process ends
	go func() {
		for range time.Tick(event.Heartbeat / 2) {
			s.report(event.Batch{})
		}
	}()
	if _, err := control.ReadByte(); err != nil && outlive {
		for err = unix.EINTR; errors.Is(err, unix.EINTR); {
			_, err = unix.Poll([]unix.PollFd{{Fd: int32(command), Events: unix.POLLIN}}, -1)
		}
	}
	s.mu.Lock() // for good, so that no batch is cut in two
	return nil
}

func (s *server) prepare(o setup, dir string) (ln net.Listener, env []string, err error) {
	if s.ca, err = newAuthority(); err != nil {
		return nil, nil, err
	}
	s.upstream = newUpstream()
	if s.inside {
		ln, err = net.FileListener(os.NewFile(insideListener, "listener"))
	} else {
		ln, err = net.Listen("tcp", "127.0.0.1:0")
	}
	if err != nil {
		return nil, nil, err
	}
	address := &url.URL{Scheme: "http", User: url.UserPassword(proxyUser, s.password), Host: ln.Addr().String()}
	env, err = environment(Options{Env: o.Env, Java: o.Java}, dir, address, s.ca.cert)
	return ln, env, err
}

// report stamps a batch and sends it on. It blocks while the recorder is behind.
func (s *server) report(b event.Batch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	b.UpTo = event.Monotonic()
	for _, e := range b.Events {
		e.Time = b.UpTo
	}
	for i := range b.Chunks {
		b.Chunks[i].Time = b.UpTo
	}
	if s.out != nil && s.out.Encode(b) != nil {
		s.out = nil
	}
}

const proxyUser = "tattle"

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	local, _ := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	from := s.findClient(r.RemoteAddr, local.String())
	want := "Basic " + base64.StdEncoding.EncodeToString([]byte(proxyUser+":"+s.password))
	// Java sends no password, and an orphan is no longer the launcher's descendant.
	if from.pid == 0 && subtle.ConstantTimeCompare([]byte(r.Header.Get("Proxy-Authorization")), []byte(want)) != 1 {
		w.Header().Set("Proxy-Authenticate", `Basic realm="tattle"`)
		http.Error(w, "this proxy serves one tattle run", http.StatusProxyAuthRequired)
		return
	}
	if r.Method == http.MethodConnect {
		s.tunnel(w, r, from)
	} else {
		s.forward(w, r, from)
	}
}

func (s *server) decrypts(host, port string) bool {
	return slices.ContainsFunc(s.hosts, func(pattern string) bool {
		pattern = strings.ToLower(pattern)
		byName, _ := path.Match(pattern, host)
		byPort, _ := path.Match(pattern, host+":"+port)
		return byName || byPort
	})
}

// withBaseURLs adds the hosts to which the user has pointed a model's client.
func withBaseURLs(hosts []string) []string {
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		provider, _, _ := strings.Cut(strings.TrimPrefix(name, "AZURE_"), "_")
		if !slices.Contains([]string{"ANTHROPIC", "OPENAI", "GEMINI", "GOOGLE", "OLLAMA"}, provider) {
			continue
		}
		if u, err := url.Parse(value); err == nil && u.Scheme == "https" {
			hosts = append(hosts, u.Hostname())
		}
	}
	return hosts
}
