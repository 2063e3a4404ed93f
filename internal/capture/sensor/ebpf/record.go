//go:build linux

package ebpf

import (
	"encoding/binary"
	"unsafe"
)

// A record is one message from the programs, as bpf/record.h lays it out. Its
// slices point into the bytes that it was parsed from.
type record struct {
	bpfHeader
	operands   [bpfOPERAND_COUNT]operand
	bytes      []byte
	bytesCut   bool
	address    []byte
	socket     bpfSocketInfo
	connection bpfConnection
}

// An operand is a file that a call acted on: the caller's name for it, and the
// kernel's path of either the file or the directory at which the name starts.
type operand struct {
	name    []byte
	covered int  // how much of name the path stands for
	unread  bool // the name was not in memory

	known  bool   // the kernel had a path or a pseudo-file
	path   []byte // components from the leaf up
	marks  bpfMark
	origin []byte // the path within its file system, for one under a foreign mount
	device uint32 // of that file system; 0 without an origin

	magic uint32 // of a pseudo-file's file system; path is then its name
	inode uint64
}

func (o *operand) has(mark bpfMark) bool { return o.marks&mark != 0 }

// take copies the front of data into a struct without pointers, and returns the rest.
func take[T any](into *T, data []byte) (rest []byte, ok bool) {
	size := int(unsafe.Sizeof(*into))
	if len(data) < size {
		return nil, false
	}
	copy(unsafe.Slice((*byte)(unsafe.Pointer(into)), size), data)
	return data[size:], true
}

// parse fills r from raw, and reports whether that was well formed.
func (r *record) parse(raw []byte) bool {
	*r = record{}
	raw, ok := take(&r.bpfHeader, raw)
	for ok && len(raw) > 0 {
		var f bpfField
		raw, ok = take(&f, raw)
		if !ok || int(f.Size) > len(raw) || int(f.Operand) >= len(r.operands) {
			return false
		}
		ok = r.add(f, raw[:f.Size])
		raw = raw[f.Size:]
	}
	return ok && int(r.Call) < len(table())
}

func (r *record) add(f bpfField, data []byte) (ok bool) {
	o := &r.operands[f.Operand]
	switch bpfTag(f.Tag) {
	case bpfTAG_NAME:
		o.name, o.covered = data, min(int(f.Word), len(data))
	case bpfTAG_UNREAD:
		o.unread = true
	case bpfTAG_PATH:
		o.known, o.path, o.marks = true, data, bpfMark(f.Word)
	case bpfTAG_ORIGIN:
		o.origin, o.device = data, f.Word
	case bpfTAG_PSEUDO:
		if len(data) < 8 {
			return false
		}
		o.known, o.inode, o.path, o.magic = true, binary.NativeEndian.Uint64(data), data[8:], f.Word
	case bpfTAG_BYTES:
		r.bytes, r.bytesCut = data, bpfMark(f.Word) == bpfMARK_CUT
	case bpfTAG_ADDRESS:
		r.address = data
	case bpfTAG_SOCKET:
		_, ok = take(&r.socket, data)
		return ok
	case bpfTAG_CONNECTION:
		_, ok = take(&r.connection, data)
		return ok
	default:
		return false
	}
	return true
}

func (r *record) action() bpfAction { return bpfAction(r.Action) }

func (r *record) call() *call { return &table()[r.Call] }

// id returns a value that is a user or group id, where all ones means "unchanged".
func (r *record) id(i int) uint32 {
	if r.call().layout != bpfLAYOUT_NARROW {
		return r.Values[i]
	}
	if id := uint16(r.Values[i]); id != 0xffff {
		return uint32(id)
	}
	return ^uint32(0)
}
