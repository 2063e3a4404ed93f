//go:build linux

package ptrace

import (
	"iter"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor"
	"tattle/internal/event"
)

const (
	// maxVectors is the kernel's UIO_MAXIOV.
	maxVectors = 1024
	// maxPiece is the most that is copied from a process at once.
	maxPiece = 256 << 10
)

// A message is what one call moved, or one part of a sendmmsg or recvmmsg.
type message struct {
	size    int
	vectors []unix.RemoteIovec // none where the bytes never pass through memory
	address sensor.Address
}

// A layout finds the messages of a call that has returned result.
type layout func(t *thread, a args, result int) []message

func flat(_ *thread, a args, result int) []message {
	return []message{{size: result, vectors: []unix.RemoteIovec{{Base: uintptr(a[1]), Len: min(result, int(a[2]))}}}}
}

func scattered(t *thread, a args, result int) []message {
	return []message{{size: result, vectors: t.vectors(a[1], a[2])}}
}

func spliced(_ *thread, _ args, result int) []message { return []message{{size: result}} }

func sentTo(t *thread, a args, result int) []message {
	m := flat(t, a, result)
	m[0].address = t.address(a[4], a[5])
	return m
}

func receivedFrom(t *thread, a args, result int) []message {
	if a[4] != 0 {
		a[5] = uint64(t.number(a[5]))
	}
	return sentTo(t, a, result)
}

// headerWords is the size of a struct msghdr. A struct mmsghdr adds one word, the message's length.
const headerWords = 7

func oneHeader(t *thread, a args, result int) []message {
	h := t.words(a[1], headerWords)
	return []message{{size: result, address: t.address(h[0], h[1]), vectors: t.vectors(h[2], h[3])}}
}

func manyHeaders(t *thread, a args, result int) (messages []message) {
	if result == 0 {
		return oneHeader(t, a, 0)
	}
	for word := uint64(t.wordSize()); len(messages) < result; a[1] += (headerWords + 1) * word {
		messages = append(messages, oneHeader(t, a, int(t.number(a[1]+headerWords*word)))...)
	}
	return messages
}

func (t *thread) vectors(addr, count uint64) []unix.RemoteIovec {
	words := t.words(addr, 2*int(min(count, maxVectors)))
	vectors := make([]unix.RemoteIovec, len(words)/2)
	for i := range vectors {
		vectors[i] = unix.RemoteIovec{Base: uintptr(words[2*i]), Len: int(words[2*i+1])}
	}
	return vectors
}

// pieces gives a message's bytes. If some cannot be read, its last piece is empty.
func (t *thread) pieces(m message) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for left, vectors := m.size, m.vectors; left > 0; {
			piece := t.gather(make([]byte, min(left, maxPiece)), vectors...)
			if !yield(piece) || len(piece) == 0 {
				return
			}
			left -= len(piece)
			done := len(piece)
			for len(vectors) > 0 && done >= vectors[0].Len {
				done, vectors = done-vectors[0].Len, vectors[1:]
			}
			if len(vectors) > 0 {
				vectors[0].Base, vectors[0].Len = vectors[0].Base+uintptr(done), vectors[0].Len-done
			}
		}
	}
}

// noFlags stands for the place of the MSG_ flags in a call that has none.
const noFlags = -1

// receives makes the handler of a call that reads from its first argument.
func receives(find layout, flagsAt int) handler {
	return func(t *thread, a args) finish {
		if flagsAt != noFlags && a[flagsAt]&(unix.MSG_PEEK|unix.MSG_ERRQUEUE) != 0 {
			return nil
		}
		c := t.process.watched[integer(a[0])]
		if c == nil {
			if integer(a[0]) == 0 {
				return t.inspectInput(find, a)
			}
			return nil
		}
		return func(result int64) {
			if result <= 0 {
				t.failed(c, result)
				return
			}
			for _, m := range find(t, a, int(result)) {
				t.moved(c, m, false)
			}
		}
	}
}

// sends makes the handler of a call that writes to its first argument.
func sends(find layout) handler {
	return func(t *thread, a args) finish {
		fd := integer(a[0])
		c := t.process.watched[fd]
		// Any other socket is of interest only when the call says where to.
		if c == nil && find(t, a, 0)[0].address != (sensor.Address{}) {
			c = t.socket(fd)
		}
		if c == nil {
			return nil
		}
		s := c.stream
		s.beginWrite()
		return func(result int64) {
			for _, m := range find(t, a, int(max(result, 0))) {
				t.sentOut(fd, c, m.address, result)
				t.moved(c, m, true)
			}
			s.endWrite(t)
			t.failed(c, result)
		}
	}
}

// writes is sends for a call that can name no address.
func writes(find layout) handler {
	send := sends(find)
	return func(t *thread, a args) finish {
		if t.process.watched[integer(a[0])] == nil {
			return nil
		}
		return send(t, a)
	}
}

// splice reads from its first argument, and writes to its third.
func splice(t *thread, a args) finish {
	if t.process.watched[integer(a[2])] == nil {
		return receives(spliced, noFlags)(t, a)
	}
	return writes(spliced)(t, args{a[2]})
}

// sentOut reports a message that named its destination.
func (t *thread) sentOut(fd int, c *channel, to sensor.Address, result int64) {
	switch {
	case to == sensor.Address{} || result == -int64(unix.EAGAIN):
	case c.proto == "tcp" && c.peer.IsValid(): // the kernel ignores the address
	case c.proto == "tcp": // TCP Fast Open
		t.connected(fd, c, to, c.event(event.Connect, to.String()), result)
	default:
		t.onResult(t.addressed(c, event.Send, to))(result)
	}
}

// moved counts a message, and passes on what it says.
func (t *thread) moved(c *channel, m message, written bool) {
	if written {
		c.sent += int64(m.size)
	} else {
		c.received += int64(m.size)
	}
	if c.proto == "udp" {
		t.datagram(c, m, written)
	}
	if s := c.stream; s != nil && s.wants(written) {
		for piece := range t.pieces(m) {
			if s.feed(t, piece, written); !s.wants(written) {
				break
			}
		}
	}
}

// datagram looks for DNS.
func (t *thread) datagram(c *channel, m message, written bool) {
	other := m.address.IP
	if !other.IsValid() {
		other = c.peer
	}
	// A program need not ask who has answered it.
	if other.Port() != sensor.DNSPort && (other.IsValid() || !c.askedDNS) {
		return
	}
	c.askedDNS = c.askedDNS || written
	t.lookup(t.gather(make([]byte, min(m.size, maxPiece)), m.vectors...))
}

func (t *thread) lookup(message []byte) {
	if e := sensor.Lookup(message); e != nil {
		t.emit(e)
	}
}
