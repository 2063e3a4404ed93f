package uprobe

import (
	"encoding/binary"
	"net/netip"
	"unsafe"
)

// A record is one message from the kernel; bpf/tap.h explains its fields.
type record struct {
	streamsRecord
	data []byte // valid until the next record is read
}

func decode(raw []byte) record {
	head := *(*streamsRecord)(unsafe.Pointer(unsafe.SliceData(raw)))
	return record{head, raw[unsafe.Sizeof(head):][:head.Size]}
}

func (r *record) has(flag streamsFlag) bool { return r.Flags&uint8(flag) != 0 }

// endpoints reads the data of a record that opens a connection.
func (r *record) endpoints() (local, remote string) {
	var e streamsEndpoints
	_, _ = binary.Decode(r.data, binary.NativeEndian, &e) // the kernel sends exactly this
	return netip.AddrPortFrom(netip.AddrFrom16(e.Local).Unmap(), e.LocalPort).String(),
		netip.AddrPortFrom(netip.AddrFrom16(e.Remote).Unmap(), e.RemotePort).String()
}
