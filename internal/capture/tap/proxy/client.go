//go:build linux

package proxy

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A client is the other end of a connection to the proxy. Only addr is sure to be set.
type client struct {
	addr    string
	socket  int64 // its inode
	pid     int   // set if a descendant of the launcher holds the socket
	program string
}

func (s *server) findClient(addr, proxyAddr string) client {
	c := client{addr: addr, socket: s.socketInode(netip.MustParseAddrPort(addr), netip.MustParseAddrPort(proxyAddr))}
	if c.socket == 0 {
		return c
	}
	if c.pid = holder(s.launcher, fmt.Sprintf("socket:[%d]", c.socket)); c.pid != 0 {
		c.program, _ = os.Readlink(fmt.Sprintf("/proc/%d/exe", c.pid))
	}
	return c
}

// socketInode asks sock_diag for one TCP socket. It returns 0 if that fails.
func (s *server) socketInode(local, remote netip.AddrPort) int64 {
	if s.inside {
		s.diagMu.Lock()
		defer s.diagMu.Unlock()
		return askDiag(insideDiag, local, remote)
	}
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return 0
	}
	defer unix.Close(fd)
	return askDiag(fd, local, remote)
}

func askDiag(fd int, local, remote netip.AddrPort) int64 {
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

// holder returns the first descendant of pid that has the file open, or 0.
func holder(pid int, file string) int {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for field := range strings.FieldsSeq(string(children)) {
			child, _ := strconv.Atoi(field)
			if holds(child, file) {
				return child
			}
			if found := holder(child, file); found != 0 {
				return found
			}
		}
	}
	return 0
}

func holds(pid int, file string) bool {
	dir := fmt.Sprintf("/proc/%d/fd", pid)
	fds, _ := os.ReadDir(dir)
	for _, fd := range fds {
		if target, _ := os.Readlink(filepath.Join(dir, fd.Name())); target == file {
			return true
		}
	}
	return false
}
