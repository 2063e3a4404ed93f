package pipeline

import (
	"cmp"
	"net/netip"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"tattle/internal/event"
)

// A connection is one use of a socket.
type connection struct {
	number    int64
	inode     int64
	pid, proc int // the process that connected
	host      string
	closed    bool
}

// connections numbers a run's connections, and tracks the process and the host of each.
type connections struct {
	count    int64
	byInode  *simplelru.LRU[int64, *connection]
	byLocal  *simplelru.LRU[string, *connection]
	byStream *simplelru.LRU[uint64, *connection]
	dnsCache *simplelru.LRU[netip.Addr, string] // the last name that resolved to each address
}

func newConnections() connections {
	return connections{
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

// number returns the number of e's connection, or 0, and names the host of a net event.
func (t *connections) number(e *event.Raw, proc int) int64 {
	if e.Kind == event.Net && e.Op == event.Lookup {
		t.cacheLookup(e)
	}
	c := t.find(e.Socket, "")
	if e.Kind == event.Net && e.Op != event.Lookup {
		c = t.update(c, e, proc)
	}
	if c == nil {
		return 0
	}
	return c.number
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
	if c != nil && (e.Op == event.Close || e.Op == event.Traffic) {
		e.Host = cmp.Or(c.host, e.Host)
	}
	if e.Host == "" && (e.Op == event.Connect || e.Op == event.Send || e.Op == event.Receive) {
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
		c.pid, c.proc, c.host = e.PID, proc, e.Host
		if e.Op == event.Connect && e.Local != "" && e.Proto != "udp" {
			t.byLocal.Add(e.Local, c)
		}
	case event.Close:
		c.closed = true
	}
	return c
}

// name gives a connection the host in its handshake, unless a lookup has named it.
func (t *connections) name(hello *event.Hello) {
	if c, ok := t.byInode.Get(hello.Socket); ok && c.host == "" {
		c.host = hello.Host
	}
}

// resolve completes a chunk's PID, Socket and Host.
func (t *connections) resolve(chunk *event.Chunk) {
	// The connection is cached by stream, because its local port may be reused before the
	// stream's last chunk.
	c, ok := t.byStream.Get(chunk.Stream)
	if !ok {
		if c = t.find(chunk.Socket, chunk.Local); c == nil {
			return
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
}
