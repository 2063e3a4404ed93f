//go:build linux

package ebpf

import (
	"encoding/binary"
	"unsafe"
)

// A record is one message from the BPF programs, as bpf/record.h lays it out. Its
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

// An operand is a file that a call acted on. It holds the caller's name for the
// file, and the kernel's path of either the file or, with bpfFLAG_BASE, the
// directory that the name is relative to.
type operand struct {
	name       []byte
	prefixLen  int  // the length of the prefix of name that path replaces
	unreadable bool // the name could not be read from the caller's memory

	known  bool   // the record has a path or a pseudo-file
	path   []byte // components from the leaf up
	flags  bpfFlag
	fsPath []byte // the path within its file system, for one under a foreign mount
	device uint32 // of that file system; 0 if there is no fsPath

	magic uint32 // of a pseudo-file's file system; path is then its name
	inode uint64
}

func (o *operand) has(flag bpfFlag) bool { return o.flags&flag != 0 }

// take copies the start of data into a struct that has no pointers, and returns
// the rest.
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
	return ok && int(r.Call) < len(callTable())
}

func (r *record) add(f bpfField, data []byte) (ok bool) {
	o := &r.operands[f.Operand]
	switch bpfTag(f.Tag) {
	case bpfTAG_NAME:
		o.name, o.prefixLen = data, min(int(f.Aux), len(data))
	case bpfTAG_UNREADABLE:
		o.unreadable = true
	case bpfTAG_PATH:
		o.known, o.path, o.flags = true, data, bpfFlag(f.Aux)
	case bpfTAG_FS_PATH:
		o.fsPath, o.device = data, f.Aux
	case bpfTAG_PSEUDO:
		if len(data) < 8 {
			return false
		}
		o.known, o.inode, o.path, o.magic = true, binary.NativeEndian.Uint64(data), data[8:], f.Aux
	case bpfTAG_BYTES:
		r.bytes, r.bytesCut = data, bpfFlag(f.Aux) == bpfFLAG_CUT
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

func (r *record) call() *call { return &callTable()[r.Call] }

// id returns Values[i] as a user or group id, widened from 16 bits if necessary.
// All ones means "unchanged".
func (r *record) id(i int) uint32 {
	if r.call().layout != bpfLAYOUT_UID16 {
		return r.Values[i]
	}
	if id := uint16(r.Values[i]); id != 0xffff {
		return uint32(id)
	}
	return ^uint32(0)
}
