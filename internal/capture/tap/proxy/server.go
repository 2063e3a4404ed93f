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
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/signal"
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

// The descriptors at which the server inherits the sockets from the run's network
// namespace.
const namespaceListenerFD, namespaceDiagFD = 3, 4

// A server is the state of the proxy's process. It is safe for concurrent use.
type server struct {
	hosts        []string // patterns of the hosts to decrypt
	password     string
	launcher     int // its pid
	ca           *certAuthority
	upstream     *upstream
	policy       *policy.Policy // nil if any host may be reached
	ownNamespace bool           // the run has its own network namespace

	lastStream atomic.Uint64 // the latest stream id
	rejectedCA sync.Map      // a set of the paths of programs that rejected the run's CA

	diagMu sync.Mutex // serialises the queries on namespaceDiagFD

	mu  sync.Mutex
	out *gob.Encoder // nil once the recorder has gone
}

// serve is the main function of the proxy's process. It has an argument if the run has its
// own network namespace.
func serve(args []string) error {
	// The agent has the same uid, and must not be able to read the CA's key from this
	// process's memory.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return err
	}
	signal.Ignore(unix.SIGPIPE)
	log.SetOutput(io.Discard) // net/http logs errors that may quote the agent's traffic
	control := bufio.NewReader(os.Stdin)
	var o serverConfig
	if err := gob.NewDecoder(control).Decode(&o); err != nil {
		return err
	}
	commandFD, err := unix.PidfdOpen(o.PID, 0)
	canWaitForCommand := err == nil
	s := &server{hosts: withBaseURLs(o.Hosts), password: rand.Text(), launcher: os.Getppid(), out: gob.NewEncoder(os.Stdout)}
	if s.ownNamespace = len(args) > 0; o.Restricted {
		s.policy = policy.New(config.Policy{Hosts: config.HostPolicy{Allow: append([]config.Host{}, o.Allow...)}}, policy.Roots{})
	}
	dir, err := os.MkdirTemp("", "tattle-proxy-")
	if err != nil {
		return s.out.Encode(startReply{Err: "TMPDIR must be a directory that you can write: " + err.Error()})
	}
	defer os.RemoveAll(dir)
	ln, env, err := s.prepare(o, dir)
	if err != nil {
		return s.out.Encode(startReply{Err: err.Error()})
	}
	if err := s.out.Encode(startReply{Addr: ln.Addr().String(), Env: env}); err != nil {
		return err
	}
	slog.Debug("proxy listening", "address", ln.Addr().String(), "hostPatterns", len(s.hosts), "restricted", o.Restricted, "ownNamespace", s.ownNamespace)
	httpServer := &http.Server{Handler: s, ReadHeaderTimeout: time.Minute}
	// forward enables full duplex, in which net/http cannot reuse a connection whose
	// request was not read to its end.
	httpServer.SetKeepAlivesEnabled(false)
	go func() { _ = httpServer.Serve(ln) }() // until the process ends
	go func() {
		for range time.Tick(event.Heartbeat / 2) {
			s.report(event.Batch{}) // the heartbeat
		}
	}()
	if _, err := control.ReadByte(); err != nil && canWaitForCommand {
		slog.Debug("the recorder has died; serving until the command exits", "command", o.PID)
		for err = unix.EINTR; errors.Is(err, unix.EINTR); {
			_, err = unix.Poll([]unix.PollFd{{Fd: int32(commandFD), Events: unix.POLLIN}}, -1)
		}
	}
	s.mu.Lock() // never unlocked, so that the process does not exit in the middle of a batch
	return nil
}

// prepare creates the CA, its files in dir and the listener, and returns the run's
// environment.
func (s *server) prepare(o serverConfig, dir string) (ln net.Listener, env []string, err error) {
	if s.ca, err = newCertAuthority(); err != nil {
		return nil, nil, err
	}
	s.upstream = newUpstream()
	if s.ownNamespace {
		ln, err = net.FileListener(os.NewFile(namespaceListenerFD, "listener"))
	} else {
		ln, err = net.Listen("tcp", "127.0.0.1:0")
	}
	if err != nil {
		return nil, nil, err
	}
	address := &url.URL{Scheme: "http", User: url.UserPassword(proxyUser, s.password), Host: ln.Addr().String()}
	env, err = environment(o, dir, address, s.ca.cert)
	return ln, env, err
}

// report sets the time of everything in a batch, and sends it to the recorder. It blocks
// while the recorder is behind.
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

// ServeHTTP serves a client that is one of the run's processes, or that has the password.
func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	local, _ := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	from := s.findClient(r.RemoteAddr, local.String())
	want := "Basic " + base64.StdEncoding.EncodeToString([]byte(proxyUser+":"+s.password))
	// Neither test is enough alone: Java sends no password, and an orphan is no longer the
	// launcher's descendant.
	if from.pid == 0 && subtle.ConstantTimeCompare([]byte(r.Header.Get("Proxy-Authorization")), []byte(want)) != 1 {
		w.Header().Set("Proxy-Authenticate", `Basic realm="tattle"`)
		http.Error(w, "this proxy serves one tattle run", http.StatusProxyAuthRequired)
		return
	}
	if r.Method == http.MethodConnect {
		s.serveConnect(w, r, from)
	} else {
		s.forward(w, r, from)
	}
}
