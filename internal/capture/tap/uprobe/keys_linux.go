package uprobe

import (
	"math"
	"sync/atomic"
	"time"

	"tattle/internal/capture/tap/tlskeys"
)

const (
	// noLimit is the send limit of a socket whose packets are not held.
	noLimit = math.MaxUint32
	// helloTimeout is how long a ClientHello that the egress program has seen is held for
	// the system call that wrote it. There is none if it was sent by io_uring.
	helloTimeout = 500 * time.Millisecond
)

// A keyTap reads a connection of a process that has no probes, with its session keys.
//
// The keys leave the process's memory when it closes the connection. So its packets are
// held until the tracker has seen them, and its first request until the search has ended.
type keyTap struct {
	conn   *tlskeys.Conn
	buffer uint64 // the address at which the process had its latest bytes
	// mayRead is set once the process has moved bytes since its memory was opened. The BPF
	// program copies them only if the run's user could read that memory too.
	mayRead bool

	sent, limit uint32 // in bytes, from the ClientHello on
	searching   bool
	found       atomic.Pointer[tlskeys.Keys] // the result of that search
}

func (t *tracker) newKeyTap(c *tlsConn, hello []byte) *keyTap {
	k := &keyTap{sent: uint32(len(hello))}
	k.conn = tlskeys.NewConn(func(out bool, plaintext []byte) { t.emit(&c.stream, payload{out: out, data: plaintext}) })
	k.conn.Feed(true, hello)
	return k
}

func (t *tracker) feedKeys(c *tlsConn, r *ringRecord) {
	k, result := c.keys, c.attached.Load()
	if result != nil && int(r.Pid) == c.PID && r.Time > uint64(result.ended) {
		k.mayRead, k.buffer = true, r.Aux
	}
	if r.has(streamsFlagOUT) {
		k.sent += uint32(len(r.data))
	}
	if r.has(streamsFlagLOST) {
		k.conn.Lose()
	}
	k.conn.Feed(r.has(streamsFlagOUT), r.data)
}

// continueWithoutProbes takes the next step for a connection whose process got no probes.
// It is called after each of the connection's records, and whenever a search has ended.
func (t *tracker) continueWithoutProbes(c *tlsConn) {
	switch result := c.attached.Load(); {
	case result == nil:
	case result.probed:
		c.keys = nil
	case c.source == fromKeys:
		t.stepKeys(c, result.memory)
	case c.helloReleased || c.source != unknownSource:
	case c.keys != nil:
		// The limit is in place before the change of mode releases the ClientHello.
		c.source, c.keys.limit = fromKeys, c.keys.sent
		t.kernel.setSendLimit(c.socket(), c.keys.limit)
		t.kernel.setCopyMode(c.socket(), streamsCopyModeCOPY_BOTH)
		t.kernel.flush(c.PID, c.socket())
	case c.helloParsed || t.now.Sub(result.ended) > helloTimeout:
		c.helloReleased = true
		t.kernel.setCopyMode(c.socket(), streamsCopyModeCOPY_SENT)
		t.kernel.flush(c.PID, c.socket())
	}
}

// stepKeys takes the result of a search, and then starts another or lets held packets go.
func (t *tracker) stepKeys(c *tlsConn, memory *tlskeys.Memory) {
	k := c.keys
	limit := max(k.limit, k.sent)
	if keys := k.found.Swap(nil); keys != nil {
		k.conn.AddKeys(*keys)
		k.searching, limit = false, noLimit
	}
	if k.conn.Err() != nil {
		t.checkKeys(c, k.conn.Err())
		limit = noLimit
	} else if sample := k.conn.Sample(); sample != nil && k.mayRead && !k.searching {
		k.searching = true
		t.kernel.searchKeys(memory, sample, k.buffer, func(keys tlskeys.Keys) { k.found.Store(&keys) })
	}
	if limit != k.limit && (!k.searching || limit == noLimit) {
		k.limit = limit
		t.kernel.setSendLimit(c.socket(), limit)
		t.kernel.flush(c.PID, c.socket())
	}
}

// checkKeys gives the connection up if err, from its tlskeys.Conn, is not nil.
func (t *tracker) checkKeys(c *tlsConn, err error) {
	switch {
	case err == nil:
	case t.kernel.stalledSince(c.opened):
		t.giveUp(c, recorderStalled)
	default:
		t.giveUp(c, unreadReason{err.Error(), "have it use TLS 1.3 or AES-GCM"})
	}
}
