//go:build linux

package ptrace

import (
	"iter"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor"
)

// maxCopy is the most bytes that are copied from a tracee at once.
const maxCopy = 256 << 10

// A message is the data that one call sent or received, or one element of a
// sendmmsg or recvmmsg.
type message struct {
	size    int
	iovecs  []unix.RemoteIovec // empty if the bytes never pass through the tracee's memory
	address sensor.Address
}

// A layout finds the messages in the arguments of a call that returned result.
type layout func(mem *memory, a args, result int) []message

func bufferLayout(_ *memory, a args, result int) []message {
	return []message{{size: result, iovecs: []unix.RemoteIovec{{Base: uintptr(a[1]), Len: min(result, int(a[2]))}}}}
}

func iovecLayout(mem *memory, a args, result int) []message {
	return []message{{size: result, iovecs: mem.iovecs(a[1], a[2])}}
}

func spliceLayout(_ *memory, _ args, result int) []message { return []message{{size: result}} }

func sendtoLayout(mem *memory, a args, result int) []message {
	m := bufferLayout(mem, a, result)
	m[0].address = mem.sockaddr(a[4], a[5])
	return m
}

// recvfromLayout is sendtoLayout with the address's size behind a pointer.
func recvfromLayout(mem *memory, a args, result int) []message {
	if a[4] != 0 {
		a[5] = uint64(mem.Uint32(a[5]))
	}
	return sendtoLayout(mem, a, result)
}

// msghdrWords is the size of a struct msghdr. A struct mmsghdr adds one word, the
// message's length.
const msghdrWords = 7

func msghdrLayout(mem *memory, a args, result int) []message {
	h := mem.words(a[1], msghdrWords)
	return []message{{size: result, address: mem.sockaddr(h[0], h[1]), iovecs: mem.iovecs(h[2], h[3])}}
}

// mmsghdrLayout takes result as the number of messages. For 0 it returns the first
// header, whose address the caller may need.
func mmsghdrLayout(mem *memory, a args, result int) (messages []message) {
	if result == 0 {
		return msghdrLayout(mem, a, 0)
	}
	for word := uint64(mem.wordSize()); len(messages) < result; a[1] += (msghdrWords + 1) * word {
		messages = append(messages, msghdrLayout(mem, a, int(mem.Uint32(a[1]+msghdrWords*word)))...)
	}
	return messages
}

// prefix reads at most limit bytes from the start of m.
func (m message) prefix(mem *memory, limit int) []byte {
	return mem.Readv(make([]byte, min(m.size, limit)), m.iovecs...)
}

// pieces reads all of m, at most maxCopy bytes at a time. If some bytes cannot be
// read, the last piece is empty.
func (m message) pieces(mem *memory) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for left, iovecs := m.size, m.iovecs; left > 0; {
			piece := mem.Readv(make([]byte, min(left, maxCopy)), iovecs...)
			if !yield(piece) || len(piece) == 0 {
				return
			}
			left -= len(piece)
			done := len(piece)
			for len(iovecs) > 0 && done >= iovecs[0].Len {
				done, iovecs = done-iovecs[0].Len, iovecs[1:]
			}
			if len(iovecs) > 0 {
				iovecs[0].Base, iovecs[0].Len = iovecs[0].Base+uintptr(done), iovecs[0].Len-done
			}
		}
	}
}
