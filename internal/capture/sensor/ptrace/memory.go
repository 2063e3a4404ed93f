//go:build linux

package ptrace

import (
	"bytes"
	"encoding/binary"
	"errors"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor"
)

// memory reads a tracee's memory. Its methods return no errors: they return as much
// as could be read, and emit a gap if the kernel denies access to the process.
type memory struct {
	tracee *tracee
	events *emitter
}

// readv fills buf from the given ranges, and returns the part that was filled.
func (m *memory) readv(buf []byte, from ...unix.RemoteIovec) []byte {
	if len(buf) == 0 || len(from) == 0 {
		return nil
	}
	n, err := unix.ProcessVMReadv(m.tracee.tid, []unix.Iovec{{Base: &buf[0], Len: uint64(len(buf))}}, from, 0)
	if errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOSYS) {
		m.events.reportUnreadable()
	}
	return buf[:max(n, 0)]
}

func (m *memory) read(addr uint64, size int) []byte {
	return m.readv(make([]byte, size), unix.RemoteIovec{Base: uintptr(addr), Len: size})
}

// wordSize returns the size of a pointer in the current system call.
func (m *memory) wordSize() int {
	if m.tracee.compat {
		return 4
	}
	return 8
}

// words reads n pointers or longs. Those that cannot be read are 0.
func (m *memory) words(addr uint64, n int) []uint64 {
	words, size := make([]uint64, n), m.wordSize()
	raw := m.read(addr, n*size)
	for i := range len(raw) / size {
		var word [8]byte
		copy(word[:size], raw[i*size:])
		words[i] = binary.LittleEndian.Uint64(word[:])
	}
	return words
}

// uint32 reads a 32-bit integer, or returns 0.
func (m *memory) uint32(addr uint64) uint32 {
	var word [4]byte
	m.readv(word[:], unix.RemoteIovec{Base: uintptr(addr), Len: len(word)})
	return binary.LittleEndian.Uint32(word[:])
}

// cString reads a NUL-terminated string, or its first limit bytes. Most strings
// are short, so the first read is small.
func (m *memory) cString(addr uint64, limit int) string {
	var text []byte
	for size := 256; addr != 0 && len(text) < limit; size *= 4 {
		piece := m.read(addr+uint64(len(text)), min(size, limit-len(text)))
		before, _, ended := bytes.Cut(piece, []byte{0})
		if ended && text == nil {
			return string(before)
		}
		if text = append(text, before...); ended || len(piece) == 0 {
			break
		}
	}
	return string(text)
}

// argv reads an exec's arguments. cut reports that they exceed sensor.MaxArgv.
func (m *memory) argv(addr uint64) (argv []string, cut bool) {
	for room := sensor.MaxArgv; addr != 0; addr += uint64(m.wordSize()) {
		pointer := m.words(addr, 1)[0]
		if pointer == 0 {
			break
		}
		arg := m.cString(pointer, room)
		argv = append(argv, arg)
		if room -= len(arg) + 1; room < 0 {
			return argv, true
		}
	}
	return argv, false
}

// sockaddr reads a struct sockaddr.
func (m *memory) sockaddr(addr, size uint64) sensor.Address {
	if addr == 0 {
		return sensor.Address{}
	}
	return sensor.ParseAddress(m.read(addr, int(min(uint32(size), unix.SizeofSockaddrAny))))
}

// iovecs reads an array of struct iovec.
func (m *memory) iovecs(addr, count uint64) []unix.RemoteIovec {
	const maxIovecs = 1024 // the kernel's UIO_MAXIOV
	words := m.words(addr, 2*int(min(count, maxIovecs)))
	vectors := make([]unix.RemoteIovec, len(words)/2)
	for i := range vectors {
		vectors[i] = unix.RemoteIovec{Base: uintptr(words[2*i]), Len: int(words[2*i+1])}
	}
	return vectors
}
