package pipeline

import (
	"cmp"
	"net/netip"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"tattle/internal/event"
)

// ByProxy is the Detail of a connect that the run's proxy made for a process.
const ByProxy = "proxy"

// A connection is one use of a socket.
type connection struct {
	number    int64
	inode     int64
	pid, proc int // the process that connected
	host      string
	proxied   bool   // it goes to the run's own proxy
	tunnel    string // the address to which the proxy forwarded it
	closed    bool
}

// connections numbers a run's connections, and tracks the process and the host of each.
type connections struct {
	count    int64
	proxy    string // the address of the run's own proxy
	byInode  *simplelru.LRU[int64, *connection]
	byLocal  *simplelru.LRU[string, *connection]
	byStream *simplelru.LRU[uint64, *connection]
	dnsCache *simplelru.LRU[netip.Addr, string] // the last name that resolved to each address
}

func newConnections(proxy string) connections {
	return connections{
		proxy:    proxy,
		byInode:  newCache[int64, *connection](),
		byLocal:  newCache[string, *connection](),
		byStream: newCache[uint64, *connection](),
		dnsCache: newCache[netip.Addr, string](),
	}
}

func (t *connections) open(inode int64) *connection {
	t.count++
	c := &connection{number: t.count, inode: inode}
	t.byInode.Add(inode, c)
	return c
}

// find returns the connection of a socket, which it adds if it is new, or else the one
// with a local address, or nil.
func (t *connections) find(inode int64, local string) *connection {
	if inode == 0 {
		if local == "" {
			return nil
		}
		c, _ := t.byLocal.Get(local)
		return c
	}
	if c, ok := t.byInode.Get(inode); ok {
		return c
	}
	return t.open(inode)
}

// identify fills in the PID of an event that has only a socket or a local address,
// and returns that process's number. For any other event it returns 0.
func (t *connections) identify(e *event.Raw) (proc int) {
	if e.PID == 0 {
		if c := t.find(e.Socket, e.Local); c != nil {
			e.PID, e.Socket, proc = c.pid, c.inode, c.proc
		}
	}
	return proc
}

// number returns the number of e's connection, or 0, and names the host of a net
// event. keep is false for a connect to the run's proxy, which is recorded as the
// proxy's own connect to the server, and for the close of one that never led to
// a server.
func (t *connections) number(e *event.Raw, proc int) (conn int64, keep bool) {
	if e.Kind == event.Net && e.Op == event.Lookup {
		t.cacheLookup(e)
	}
	c := t.find(e.Socket, "")
	if e.Kind == event.Net && e.Op != event.Lookup {
		c = t.update(c, e, proc)
	}
	if c != nil {
		conn = c.number
	}
	unused := e.Op == event.Close && c != nil && c.proxied && c.tunnel == ""
	return conn, !t.toProxy(e) && !unused
}

func (t *connections) toProxy(e *event.Raw) bool {
	return e.Op == event.Connect && t.proxy != "" && e.Target == t.proxy && e.Proto != "udp"
}

// proxied reports whether e is about a connection to the run's proxy.
func (t *connections) proxied(e *event.Raw) bool {
	c := t.find(e.Socket, e.Local)
	return c != nil && c.proxied
}

func (t *connections) cacheLookup(lookup *event.Raw) {
	for _, text := range lookup.Addrs {
		if addr, err := netip.ParseAddr(text); err == nil {
			t.dnsCache.Add(addr.Unmap(), lookup.Target)
		}
	}
}

// update applies a net event to its connection, which may be nil, and fills in the
// event's host. It returns the connection, which is a new one if the socket was reused.
func (t *connections) update(c *connection, e *event.Raw, proc int) *connection {
	// The host name is fixed at the connect, because a later lookup of another name may
	// return the same address.
	if c != nil && e.Op == event.Close {
		e.Host, e.Target = cmp.Or(c.host, e.Host), cmp.Or(c.tunnel, e.Target)
	}
	if e.Host == "" && (e.Op == event.Connect || e.Op == event.Send) {
		if peer, err := netip.ParseAddrPort(e.Target); err == nil {
			e.Host, _ = t.dnsCache.Get(peer.Addr().Unmap())
		}
	}
	if c == nil {
		return nil
	}
	switch e.Op {
	case event.Connect, event.Accept, event.Listen:
		if c.closed { // the kernel has reused the inode number
			c = t.open(c.inode)
		}
		c.pid, c.proc = e.PID, proc
		switch {
		case t.toProxy(e):
			c.proxied = true
		case e.Detail == ByProxy:
			c.host, c.tunnel = e.Host, e.Target
		default:
			c.host = e.Host
		}
		if e.Op == event.Connect && e.Local != "" && e.Proto != "udp" {
			t.byLocal.Add(e.Local, c)
		}
	case event.Close:
		c.closed = true
	}
	return c
}

// resolve completes a chunk's PID, Conn and Host, and reports whether its
// connection may go to the run's proxy.
func (t *connections) resolve(chunk *event.Chunk) (proxied bool) {
	// The connection is cached by stream, because its local port may be reused before the
	// stream's last chunk.
	c, ok := t.byStream.Get(chunk.Stream)
	if !ok {
		if c = t.find(chunk.Socket, chunk.Local); c == nil {
			return t.proxy != "" && chunk.Via == event.ViaTLS
		}
		t.byStream.Add(chunk.Stream, c)
	}
	if chunk.Closed {
		t.byStream.Remove(chunk.Stream)
	}
	chunk.Socket = c.inode
	if chunk.PID == 0 {
		chunk.PID = c.pid
	}
	// The name in a TLS handshake is only the client's claim, so a name from a DNS lookup
	// takes precedence.
	if c.host == "" {
		c.host = chunk.Host
	} else if chunk.Host == "" {
		chunk.Host = c.host
	}
	return c.proxied
}
