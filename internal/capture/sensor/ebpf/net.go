//go:build linux

package ebpf

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"net/netip"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor"
	"tattle/internal/event"
)

// A conn is the decoder's state for an open connection.
type conn struct {
	target, local, proto string
	pid                  int
	sent, received       int64 // as of the last traffic record
	meter                sensor.TrafficMeter
	dns                  [2]sensor.DNSStream // for DNS over TCP: received, then sent
}

func (d *decoder) net(r *record) {
	switch r.action() {
	case bpfACTION_CLOSE:
		d.close(r)
		return
	case bpfACTION_TRAFFIC:
		if c := d.conns[r.connection.Inode]; c != nil {
			c.sent, c.received = int64(r.connection.Sent), int64(r.connection.Received)
		}
		return
	case bpfACTION_DNS:
		d.dns(r)
		return
	}
	s := &r.socket
	e := newEvent(r, event.Net, "")
	e.Socket, e.Proto, e.Local = int64(s.Inode), proto(s), endpoint(s, s.Local, s.LocalPort)
	// Prefer the kernel's peer address to the caller's, which another thread can
	// change.
	peer := endpoint(s, s.Peer, s.PeerPort)

	switch r.action() {
	case bpfACTION_CONNECT:
		e.Op, e.Target = event.Connect, peer
		if e.Error != "" || peer == "" {
			e.Target = d.address(e, r)
		}
		if len(r.address) >= 2 && binary.NativeEndian.Uint16(r.address) == unix.AF_UNSPEC && peer == "" {
			e.Target = "" // this only disconnects
		}
	case bpfACTION_ACCEPT:
		e.Op, e.Target = event.Accept, cmp.Or(peer, d.address(e, r))
	case bpfACTION_LISTEN:
		e.Op, e.Target, e.Local = event.Listen, cmp.Or(e.Local, d.address(e, r)), ""
	case bpfACTION_SEND:
		e.Op, e.Target, e.Sent = event.Send, d.address(e, r), max(int64(r.Result), 0)
	case bpfACTION_RECEIVE:
		e.Op, e.Target, e.Received = event.Receive, sensor.ParseAddress(r.address).String(), max(int64(r.Result), 0)
	default:
		return
	}
	if (e.Op == event.Connect || e.Op == event.Accept) && e.Error == "" && len(d.conns) < maxConns {
		d.conns[s.Inode] = &conn{target: e.Target, local: e.Local, proto: e.Proto, pid: e.PID}
	}
	if e.Op != event.Connect || e.Target != "" {
		d.add(e)
	}
}

// address returns the struct sockaddr of a record, or the file of its Unix socket.
func (d *decoder) address(e *event.Raw, r *record) string {
	given, file := sensor.ParseAddress(r.address), &r.operands[0]
	switch {
	case r.socket.Family == unix.AF_VSOCK && len(r.address) >= 12:
		return fmt.Sprintf("vsock:%d:%d", binary.NativeEndian.Uint32(r.address[8:]), binary.NativeEndian.Uint32(r.address[4:]))
	case !file.known:
		return cmp.Or(given.String(), "unknown")
	}
	// The path in a struct sockaddr need not end in a NUL.
	file.name = []byte(given.Path)
	file.prefixLen = min(file.prefixLen, len(file.name))
	return d.operandPath(e, r, file, true)
}

func isIP(s *bpfSocketInfo) bool { return s.Family == unix.AF_INET || s.Family == unix.AF_INET6 }

func proto(s *bpfSocketInfo) string {
	switch {
	case s.Family == unix.AF_UNIX:
		return "unix"
	case s.Family == unix.AF_VSOCK:
		return "vsock"
	case s.Family == unix.AF_PACKET:
		return "packet"
	case !isIP(s):
		return fmt.Sprintf("family-%d", s.Family)
	case s.Protocol == unix.IPPROTO_ICMP, s.Protocol == unix.IPPROTO_ICMPV6:
		return "icmp"
	case s.Type == unix.SOCK_RAW:
		return "raw"
	case s.Protocol == unix.IPPROTO_SCTP:
		return "sctp"
	case s.Type == unix.SOCK_DGRAM:
		return "udp"
	}
	return "tcp"
}

// endpoint formats one address of an IP socket, or returns "" if it has none.
func endpoint(s *bpfSocketInfo, ip [16]byte, port uint16) string {
	switch {
	case !isIP(s) || port == 0:
		return ""
	case s.Family == unix.AF_INET:
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(ip[:])), port).String()
	}
	return netip.AddrPortFrom(netip.AddrFrom16(ip).Unmap(), port).String()
}

func (d *decoder) close(r *record) {
	totals := &r.connection
	c := d.conns[totals.Inode]
	if c == nil {
		return
	}
	if delete(d.conns, totals.Inode); c.target == "" {
		return
	}
	e := newEvent(r, event.Net, event.Close)
	e.Socket, e.Target, e.Local, e.Proto = int64(totals.Inode), c.target, c.local, c.proto
	e.Sent, e.Received, e.Error = int64(totals.Sent), int64(totals.Received), sensor.Errno(-int64(totals.Error))
	if totals.Open != 0 {
		e.Detail = event.DetailStillOpen
	}
	d.add(e)
}

// reportTraffic adds the traffic events that are due.
func (d *decoder) reportTraffic(now event.MonoTime) {
	for inode, c := range d.conns {
		if c.target != "" && c.meter.Due(now, c.sent+c.received) {
			d.add(&event.Raw{
				Time: now, PID: c.pid, Kind: event.Net, Op: event.Traffic, Target: c.target,
				Socket: int64(inode), Local: c.local, Proto: c.proto, SentSoFar: c.sent, ReceivedSoFar: c.received,
			})
		}
	}
}

func (d *decoder) dns(r *record) {
	report := func(message []byte) {
		if e := sensor.Lookup(message); e != nil {
			e.Time, e.PID = event.MonoTime(r.Time), int(r.Pid)
			d.add(e)
		}
	}
	if r.socket.Type != unix.SOCK_STREAM {
		report(r.bytes)
		return
	}
	c := d.conns[r.socket.Inode]
	if c == nil {
		return
	}
	// Bytes that were not captured are fed as zeros, so that the next message is found.
	stream := &c.dns[r.Values[0]&1]
	missing := min(max(int(r.Result)-len(r.bytes), 0), 1<<16)
	stream.Feed(r.bytes, report)
	stream.Feed(make([]byte, missing), report)
}
