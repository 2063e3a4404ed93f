//go:build linux

package proxy

import (
	"encoding/binary"
	"net/netip"

	"golang.org/x/sys/unix"
)

// socketInode returns the inode of the IPv4 TCP socket with the given addresses, from the
// kernel's sock_diag interface. It returns 0 if that fails.
func (s *server) socketInode(local, remote netip.AddrPort) int64 {
	if s.ownNamespace {
		s.diagMu.Lock()
		defer s.diagMu.Unlock()
		return querySockDiag(namespaceDiagFD, local, remote)
	}
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return 0
	}
	defer unix.Close(fd)
	return querySockDiag(fd, local, remote)
}

func querySockDiag(fd int, local, remote netip.AddrPort) int64 {
	// These are inet_diag_sockid, inet_diag_req_v2 and inet_diag_msg of linux/inet_diag.h.
	type socketID struct {
		Ports     [4]byte
		Src, Dst  [16]byte
		Interface uint32
		Cookie    uint64
	}
	request := struct {
		unix.NlMsghdr
		Family, Protocol, _, _ uint8
		States                 uint32
		ID                     socketID
	}{Family: unix.AF_INET, Protocol: unix.IPPROTO_TCP, States: 1<<32 - 1, ID: socketID{Cookie: 1<<64 - 1}}
	var reply struct {
		unix.NlMsghdr
		_     [4]uint8
		_     socketID
		_     [4]uint32
		Inode uint32
	}
	request.NlMsghdr = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	binary.BigEndian.PutUint32(request.ID.Ports[:], uint32(local.Port())<<16|uint32(remote.Port()))
	copy(request.ID.Src[:], local.Addr().AsSlice())
	copy(request.ID.Dst[:], remote.Addr().AsSlice())
	buf, _ := binary.Append(make([]byte, 0, 1024), binary.NativeEndian, request)
	if _, err := unix.Write(fd, buf); err != nil {
		return 0
	}
	n, err := unix.Read(fd, buf[:cap(buf)])
	if err != nil {
		return 0
	}
	if _, err := binary.Decode(buf[:n], binary.NativeEndian, &reply); err != nil || reply.Type != unix.SOCK_DIAG_BY_FAMILY {
		return 0
	}
	return int64(reply.Inode)
}
