//go:build linux

package ptrace

import (
	"encoding/binary"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor"
	"tattle/internal/capture/sensor/caller"
)

// memory reads the structures that system calls take from a tracee's memory. Its methods
// return no errors: they return as much as could be read.
type memory struct {
	*caller.Thread
	tracee *tracee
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
	raw := m.Read(addr, n*size)
	for i := range len(raw) / size {
		var word [8]byte
		copy(word[:size], raw[i*size:])
		words[i] = binary.LittleEndian.Uint64(word[:])
	}
	return words
}

// argv reads an exec's arguments. cut reports that they exceed sensor.MaxArgv.
func (m *memory) argv(addr uint64) (argv []string, cut bool) {
	for room := sensor.MaxArgv; addr != 0; addr += uint64(m.wordSize()) {
		pointer := m.words(addr, 1)[0]
		if pointer == 0 {
			break
		}
		arg := m.CString(pointer, room)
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
	return sensor.ParseAddress(m.Read(addr, int(min(uint32(size), unix.SizeofSockaddrAny))))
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
