//go:build linux

package proxy

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
	"tattle/internal/policy"
)

const handshakeTimeout = 30 * time.Second

// A tunnel is one client's connection to one server.
type tunnel struct {
	*server
	from       client
	host, port string
	stream     uint64
}

func (s *server) newTunnel(from client, host, port string) *tunnel {
	return &tunnel{s, from, strings.ToLower(strings.TrimSuffix(host, ".")), port, s.streams.Add(1)}
}

func (s *server) tunnel(w http.ResponseWriter, r *http.Request, from client) {
	host, port, err := net.SplitHostPort(r.Host)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	t := s.newTunnel(from, host, port)
	remote, err := t.dial()
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer remote.Close()
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	if _, err := io.WriteString(conn, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		return
	}
	local := &replayConn{Conn: conn, in: buffered.Reader}
	if !s.decrypts(t.host, port) {
		t.unread("its host is not known as a model's or an MCP server's", "add the host to tap.hosts in the config")
		relay(local, remote, nil)
	} else if _, refused := s.refused.Load(from.program); refused {
		t.untrusted()
		relay(local, remote, nil)
	} else {
		t.decrypt(local, remote)
	}
}

// dial connects to the server, and records the attempt.
func (t *tunnel) dial() (net.Conn, error) {
	e := t.event(event.Net, event.Connect)
	e.Proto, e.Detail = "tcp", "proxy"
	if err := t.refusal(e); err != nil {
		e.Error, e.Blocked = "EACCES", true
		t.report(event.Batch{Events: []*event.Raw{e}})
		return nil, err
	}
	conn, direct, err := t.upstream.dial(e.Target)
	if err == nil && direct {
		e.Target = conn.RemoteAddr().String()
	}
	if err != nil {
		errno, _ := errors.AsType[syscall.Errno](err)
		e.Error = cmp.Or(unix.ErrnoName(errno), "EHOSTUNREACH")
	}
	t.report(event.Batch{Events: []*event.Raw{e}})
	return conn, err
}

// refusal says why a connect may not be made. It resolves nothing, as a look-up
// can itself carry data out.
func (t *tunnel) refusal(e *event.Raw) error {
	if t.policy == nil {
		return nil
	}
	to, ok := policy.Peer(new(e.Event()))
	name := t.host
	if to.Addr().IsValid() {
		name = "" // an address must not pass for a name
	}
	if !ok || t.policy.Connect(name, to) != nil {
		return errors.New("tattle: the policy does not allow " + e.Target)
	}
	return nil
}

// decrypt shakes hands with the server first, so that the client is offered the
// protocol that the server chose, and never a server that the user would not trust.
func (t *tunnel) decrypt(local *replayConn, remote net.Conn) {
	var outer *tls.Conn
	var failure error
	inner := tls.Server(local, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		name := cmp.Or(hello.ServerName, t.host)
		outer = tls.Client(remote, &tls.Config{ServerName: name, NextProtos: hello.SupportedProtos, RootCAs: t.upstream.roots()})
		if failure = outer.Handshake(); failure != nil {
			return nil, failure
		}
		cert, err := t.ca.issue(name)
		if failure = err; err != nil {
			return nil, err
		}
		local.commit()
		config := &tls.Config{Certificates: []tls.Certificate{cert}, SessionTicketsDisabled: true}
		if protocol := outer.ConnectionState().NegotiatedProtocol; protocol != "" {
			config.NextProtos = []string{protocol}
		}
		return config, nil
	}})
	local.hold()
	_ = remote.SetDeadline(time.Now().Add(handshakeTimeout))
	err := inner.Handshake()
	_ = remote.SetDeadline(time.Time{})
	switch {
	case err == nil:
		relay(inner, outer, t.chunk)
		t.report(event.Batch{Chunks: []event.Chunk{{Stream: t.stream, Via: event.ViaTLS, Closed: true}}})
	case local.held == nil:
		// A client that only hangs up may have changed its mind; an alert is a refusal.
		if !errors.Is(err, io.EOF) && !errors.Is(err, unix.ECONNRESET) && t.from.program != "" {
			t.refused.Store(t.from.program, true)
		}
		t.untrusted()
	case local.held.Len() > 0:
		// The client may know better, with a CA or a certificate of its own: let the two talk.
		t.unread("the proxy could not stand in for the server: "+cmp.Or(failure, err).Error(),
			"name the server's CA in SSL_CERT_FILE or NODE_EXTRA_CA_CERTS, or use --tap uprobe")
		local.rewind()
		remote.Close()
		if again, _, err := t.upstream.dial(net.JoinHostPort(t.host, t.port)); err == nil {
			defer again.Close()
			relay(local, again, nil)
		}
	}
}

// forward serves a client that sends the proxy whole requests in place of CONNECT.
func (s *server) forward(w http.ResponseWriter, r *http.Request, from client) {
	if r.URL.Scheme != "https" {
		http.Error(w, "this proxy is for https only", http.StatusBadRequest)
		return
	}
	t := s.newTunnel(from, r.URL.Hostname(), cmp.Or(r.URL.Port(), "443"))
	transport := &http.Transport{DisableCompression: true, DisableKeepAlives: true, DialTLSContext: func(context.Context, string, string) (net.Conn, error) {
		remote, err := t.dial()
		if err != nil {
			return nil, err
		}
		conn := tls.Client(remote, &tls.Config{ServerName: t.host, RootCAs: t.upstream.roots()})
		if !s.decrypts(t.host, t.port) {
			t.unread("its host is not known as a model's or an MCP server's", "add the host to tap.hosts in the config")
			return conn, nil
		}
		return &watchedConn{conn, t.chunk}, nil
	}}
	defer t.report(event.Batch{Chunks: []event.Chunk{{Stream: t.stream, Via: event.ViaTLS, Closed: true}}})
	// Or else the reply's first byte closes the request's body under the transport, which then cuts the reply.
	_ = http.NewResponseController(w).EnableFullDuplex()
	(&httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}, Transport: transport, FlushInterval: -1}).ServeHTTP(w, r)
}

func (t *tunnel) event(kind event.Kind, op event.Op) *event.Raw {
	return &event.Raw{
		Kind: kind, Op: op, Target: net.JoinHostPort(t.host, t.port), Host: t.host,
		PID: t.from.pid, Socket: t.from.socket, Local: t.from.addr,
	}
}

func (t *tunnel) unread(reason, remedy string) {
	e := t.event(event.Gap, event.Unread)
	e.Count, e.Remedy = 1, remedy
	e.Reason = "a connection of " + event.Escape(cmp.Or(t.from.program, "the run")) + " was not decrypted: " + reason
	t.report(event.Batch{Events: []*event.Raw{e}})
}

func (t *tunnel) untrusted() {
	t.unread("it does not trust the run's certificate authority", "have it honour SSL_CERT_FILE, or use --tap uprobe")
}

func (t *tunnel) chunk(out bool, data []byte) {
	t.report(event.Batch{Chunks: []event.Chunk{{
		PID: t.from.pid, Stream: t.stream, Socket: t.from.socket, Local: t.from.addr, Host: t.host,
		Via: event.ViaTLS, Out: out, Data: data,
	}}})
}

// relay copies both ways until both have ended. seen, if set, is told of each
// piece before it is passed on, so that a cause is stamped before its effect.
func relay(local, remote net.Conn, seen func(out bool, data []byte)) {
	if seen != nil {
		remote = &watchedConn{remote, seen}
	}
	pump := func(to, from net.Conn) {
		if _, err := io.Copy(to, from); err != nil || closeWrite(to) != nil {
			local.Close()
			remote.Close()
		}
	}
	var wg sync.WaitGroup
	wg.Go(func() { pump(remote, local) })
	pump(local, remote)
	wg.Wait()
}

func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

// A watchedConn is a connection to a server that shows what crosses it.
type watchedConn struct {
	net.Conn
	seen func(out bool, data []byte)
}

func (c *watchedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.seen(false, p[:n])
	}
	return n, err
}

func (c *watchedConn) Write(p []byte) (int, error) {
	c.seen(true, p)
	return c.Conn.Write(p)
}

func (c *watchedConn) CloseWrite() error { return closeWrite(c.Conn) }

// A replayConn can take back the start of a handshake. While it holds, it keeps
// what it reads and drops what is written.
type replayConn struct {
	net.Conn
	in   io.Reader
	held *bytes.Buffer
}

func (c *replayConn) hold()   { c.held = new(bytes.Buffer) }
func (c *replayConn) commit() { c.held = nil }
func (c *replayConn) rewind() { c.in, c.held = io.MultiReader(c.held, c.in), nil }

func (c *replayConn) Read(p []byte) (int, error) {
	n, err := c.in.Read(p)
	if c.held != nil {
		c.held.Write(p[:n])
	}
	return n, err
}

func (c *replayConn) Write(p []byte) (int, error) {
	if c.held != nil {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func (c *replayConn) CloseWrite() error { return closeWrite(c.Conn) }
