//go:build linux

package proxy

import (
	"cmp"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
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
	return &tunnel{s, from, strings.ToLower(strings.TrimSuffix(host, ".")), port, s.lastStream.Add(1)}
}

// serveConnect serves a CONNECT request. It decrypts the connection if it can and should,
// and otherwise relays it unchanged.
func (s *server) serveConnect(w http.ResponseWriter, r *http.Request, from client) {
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
	if !s.shouldDecrypt(t.host, port) {
		t.reportUnknownHost()
		relay(local, remote, nil)
	} else if _, rejectedCA := s.rejectedCA.Load(from.program); rejectedCA {
		t.reportRejectedCA()
		relay(local, remote, nil)
	} else {
		t.decrypt(local, remote)
	}
}

// dial connects to the server if the policy allows it, and reports the attempt as a
// connect event.
func (t *tunnel) dial() (net.Conn, error) {
	e := t.newEvent(event.Net, event.Connect)
	e.Proto, e.Detail = "tcp", "proxy"
	if err := t.checkPolicy(e); err != nil {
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

// checkPolicy returns an error if the policy forbids the connect event e. It resolves no
// name, because a DNS query can itself leak data.
func (t *tunnel) checkPolicy(e *event.Raw) error {
	if t.policy == nil {
		return nil
	}
	to, ok := policy.Peer(new(e.Event()))
	name := t.host
	if to.Addr().IsValid() {
		name = "" // an IP address must not match a rule for names
	}
	if !ok || t.policy.Connect(name, to) != nil {
		return errors.New("tattle: the policy does not allow " + e.Target)
	}
	return nil
}

// decrypt terminates the client's TLS, and relays the plaintext over a TLS connection to
// the server. It completes the server's handshake first. So the client is offered the
// protocol that the server chose, and gets no certificate for a server that the user would
// not trust.
func (t *tunnel) decrypt(local *replayConn, remote net.Conn) {
	var serverTLS *tls.Conn
	var failure error
	clientTLS := tls.Server(local, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		name := cmp.Or(hello.ServerName, t.host)
		serverTLS = tls.Client(remote, &tls.Config{ServerName: name, NextProtos: hello.SupportedProtos, RootCAs: t.upstream.roots()})
		if failure = serverTLS.Handshake(); failure != nil {
			return nil, failure
		}
		cert, err := t.ca.issue(name)
		if failure = err; err != nil {
			return nil, err
		}
		local.commit()
		config := &tls.Config{Certificates: []tls.Certificate{cert}, SessionTicketsDisabled: true}
		if protocol := serverTLS.ConnectionState().NegotiatedProtocol; protocol != "" {
			config.NextProtos = []string{protocol}
		}
		return config, nil
	}})
	local.mark()
	_ = remote.SetDeadline(time.Now().Add(handshakeTimeout))
	err := clientTLS.Handshake()
	_ = remote.SetDeadline(time.Time{})
	switch {
	case err == nil:
		relay(clientTLS, serverTLS, t.reportData)
		t.report(event.Batch{Chunks: []event.Chunk{{Stream: t.stream, Via: event.ViaTLS, Closed: true}}})
	case local.saved == nil:
		// The client was sent the certificate, and did not finish the handshake. One that
		// only closed may have been cancelled; any other failure means that it rejects the
		// CA.
		if !errors.Is(err, io.EOF) && !errors.Is(err, unix.ECONNRESET) && t.from.program != "" {
			slog.Debug("a client rejected the run's CA; its program's later connections are relayed undecrypted", "client", t.from.pid)
			t.rejectedCA.Store(t.from.program, true)
		}
		t.reportRejectedCA()
	case local.saved.Len() > 0:
		// The handshake failed before anything was sent to the client, which may have a CA
		// or a certificate of its own. Replay its bytes to the server on a new connection.
		t.reportUnread("the proxy could not stand in for the server: "+cmp.Or(failure, err).Error(),
			"name the server's CA in SSL_CERT_FILE or NODE_EXTRA_CA_CERTS, or use --tap uprobe")
		local.rewind()
		remote.Close()
		if again, _, err := t.upstream.dial(net.JoinHostPort(t.host, t.port)); err == nil {
			defer again.Close()
			relay(local, again, nil)
		}
	}
}

func (t *tunnel) newEvent(kind event.Kind, op event.Op) *event.Raw {
	return &event.Raw{
		Kind: kind, Op: op, Target: net.JoinHostPort(t.host, t.port), Host: t.host,
		PID: t.from.pid, Socket: t.from.socket, Local: t.from.addr,
	}
}

func (t *tunnel) reportUnread(reason, remedy string) {
	e := t.newEvent(event.Gap, event.Unread)
	e.Count, e.Remedy = 1, remedy
	e.Reason = "a connection of " + event.Escape(cmp.Or(t.from.program, "the run")) + " was not decrypted: " + reason
	t.report(event.Batch{Events: []*event.Raw{e}})
}

func (t *tunnel) reportUnknownHost() {
	t.reportUnread("its host is not known as a model's or an MCP server's", "add the host to tap.hosts in the config")
}

func (t *tunnel) reportRejectedCA() {
	t.reportUnread("it does not trust the run's certificate authority", "have it honour SSL_CERT_FILE, or use --tap uprobe")
}

func (t *tunnel) reportData(out bool, data []byte) {
	t.report(event.Batch{Chunks: []event.Chunk{{
		PID: t.from.pid, Stream: t.stream, Socket: t.from.socket, Local: t.from.addr, Host: t.host,
		Via: event.ViaTLS, Out: out, Data: data,
	}}})
}
