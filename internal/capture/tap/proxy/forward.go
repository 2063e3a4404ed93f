//go:build linux

package proxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httputil"

	"tattle/internal/event"
)

// forward serves a client that does not use CONNECT, but sends the proxy its request with
// an absolute https URL.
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
		if !s.shouldDecrypt(t.host, t.port) {
			t.reportUnknownHost()
			return conn, nil
		}
		return &observedConn{conn, t.reportData}, nil
	}}
	defer t.report(event.Batch{Chunks: []event.Chunk{{Stream: t.stream, Via: event.ViaTLS, Closed: true}}})
	// Without full duplex, the response's first byte closes the request's body while the
	// transport is reading it, and the transport then truncates the response.
	_ = http.NewResponseController(w).EnableFullDuplex()
	(&httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}, Transport: transport, FlushInterval: -1}).ServeHTTP(w, r)
}
