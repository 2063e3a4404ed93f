// Package wiretest produces the chunks that a tap would deliver, for tests of the packages
// that parse them.
package wiretest

import (
	"bytes"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"tattle/internal/event"
)

// A Server is a test server for HTTP/1.1 and unencrypted HTTP/2 on loopback, which records
// its connections' bytes as chunks.
type Server struct {
	*httptest.Server

	mu      sync.Mutex
	chunks  []event.Chunk
	streams uint64
}

// NewServer serves h until the test ends.
func NewServer(t testing.TB, h http.Handler) *Server {
	s := &Server{Server: httptest.NewUnstartedServer(h)}
	s.Listener = listener{s.Listener, s}
	s.Config.Protocols = new(http.Protocols)
	s.Config.Protocols.SetHTTP1(true)
	s.Config.Protocols.SetUnencryptedHTTP2(true)
	s.Start()
	t.Cleanup(s.Close)
	return s
}

// Chunks returns the traffic so far. It includes all that a client has read.
func (s *Server) Chunks() []event.Chunk {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.chunks)
}

func (s *Server) add(c event.Chunk) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.Time, c.Data = event.MonoTime(len(s.chunks)+1), bytes.Clone(c.Data)
	s.chunks = append(s.chunks, c)
}

type listener struct {
	net.Listener
	server *Server
}

func (l listener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.server.streams++
	return &conn{c, l.server, l.server.streams}, nil
}

type conn struct {
	net.Conn
	server *Server
	stream uint64
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.server.add(event.Chunk{Stream: c.stream, Out: true, Data: p[:n]})
	}
	return n, err
}

func (c *conn) Write(p []byte) (int, error) {
	c.server.add(event.Chunk{Stream: c.stream, Data: p})
	return c.Conn.Write(p)
}

// Client returns a client that uses only HTTP/2 if http2 is set, and otherwise only
// HTTP/1.1. It does not decompress bodies.
func Client(http2 bool) *http.Client {
	transport := &http.Transport{Protocols: new(http.Protocols), DisableCompression: true}
	transport.Protocols.SetHTTP1(!http2)
	transport.Protocols.SetUnencryptedHTTP2(http2)
	return &http.Client{Transport: transport}
}

// Fragment splits each chunk at pseudo-random points that depend on seed, into pieces as small
// as one byte. The pieces keep the chunk's time.
func Fragment(chunks []event.Chunk, seed uint64) []event.Chunk {
	random := rand.New(rand.NewPCG(seed, 0))
	var pieces []event.Chunk
	for _, c := range chunks {
		// Long chunks get longer pieces, to keep their number down.
		scale := max(1<<random.IntN(9), len(c.Data)>>10)
		for n := 1 + random.IntN(scale); n < len(c.Data); n = 1 + random.IntN(scale) {
			piece := c
			piece.Data, piece.Closed = c.Data[:n], false
			pieces = append(pieces, piece)
			c.Data, c.Lost = c.Data[n:], false
		}
		pieces = append(pieces, c)
	}
	return pieces
}

// Out makes a chunk that the client sends on stream 1.
func Out(data string) event.Chunk { return event.Chunk{Stream: 1, Out: true, Data: []byte(data)} }

// In makes a chunk that the server sends on stream 1.
func In(data string) event.Chunk { return event.Chunk{Stream: 1, Data: []byte(data)} }
