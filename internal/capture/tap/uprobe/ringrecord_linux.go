package uprobe

import (
	"encoding/binary"
	"net/netip"
	"unsafe"

	"tattle/internal/event"
)

// A ringRecord is one record from the BPF ring buffer. bpf/tap.h documents its fields.
type ringRecord struct {
	streamsRecord
	data []byte // valid until the next record is read
}

func decodeRecord(raw []byte) ringRecord {
	head := *(*streamsRecord)(unsafe.Pointer(unsafe.SliceData(raw)))
	return ringRecord{head, raw[unsafe.Sizeof(head):][:head.Size]}
}

func (r *ringRecord) has(flag streamsFlag) bool { return r.Flags&uint8(flag) != 0 }

// endpoints returns the addresses in a record that opens a connection.
func (r *ringRecord) endpoints() (local, remote string) {
	var e streamsEndpoints
	_, _ = binary.Decode(r.data, binary.NativeEndian, &e) // such a record always holds exactly this struct
	return netip.AddrPortFrom(netip.AddrFrom16(e.Local).Unmap(), e.LocalPort).String(),
		netip.AddrPortFrom(netip.AddrFrom16(e.Remote).Unmap(), e.RemotePort).String()
}

// stream returns the stream of the connection that r opens, and its remote address.
func (r *ringRecord) stream(via event.Via) (s stream, remote string) {
	s.PID, s.Socket, s.Via = int(r.Pid), int64(r.Id), via
	s.Local, remote = r.endpoints()
	return s, remote
}
