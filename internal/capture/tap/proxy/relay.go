//go:build linux

package proxy

import (
	"bytes"
	"errors"
	"io"
	"net"
	"sync"
)

// relay copies in both directions until both have ended. If observe is not nil, it gets
// each piece before the piece is passed on, so a response has an earlier time than the
// actions that it causes.
func relay(local, remote net.Conn, observe func(out bool, data []byte)) {
	if observe != nil {
		remote = &observedConn{remote, observe}
	}
	copyHalf := func(to, from net.Conn) {
		if _, err := io.Copy(to, from); err != nil || closeWrite(to) != nil {
			local.Close()
			remote.Close()
		}
	}
	var wg sync.WaitGroup
	wg.Go(func() { copyHalf(remote, local) })
	copyHalf(local, remote)
	wg.Wait()
}

func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

// An observedConn is a connection to a server that passes all data to observe. out is true
// for data sent to the server.
type observedConn struct {
	net.Conn
	observe func(out bool, data []byte)
}

func (c *observedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.observe(false, p[:n])
	}
	return n, err
}

func (c *observedConn) Write(p []byte) (int, error) {
	c.observe(true, p)
	return c.Conn.Write(p)
}

func (c *observedConn) CloseWrite() error { return closeWrite(c.Conn) }

// A replayConn is a connection on which the start of a handshake can be undone. After
// mark, it saves what it reads and discards what is written. commit ends that, and rewind
// also makes the saved bytes readable again.
type replayConn struct {
	net.Conn
	in    io.Reader
	saved *bytes.Buffer // nil except between mark and commit or rewind
}

func (c *replayConn) mark()   { c.saved = new(bytes.Buffer) }
func (c *replayConn) commit() { c.saved = nil }
func (c *replayConn) rewind() { c.in, c.saved = io.MultiReader(c.saved, c.in), nil }

func (c *replayConn) Read(p []byte) (int, error) {
	n, err := c.in.Read(p)
	if c.saved != nil {
		c.saved.Write(p[:n])
	}
	return n, err
}

func (c *replayConn) Write(p []byte) (int, error) {
	if c.saved != nil {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func (c *replayConn) CloseWrite() error { return closeWrite(c.Conn) }
