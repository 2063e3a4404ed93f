//go:build linux

package ptrace

import (
	"encoding/binary"
	"encoding/hex"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor"
)

// ends returns a socket's own address and its peer's.
func (t *thread) ends(fd int, c *channel) (local, peer sensor.Address) {
	borrowed, err := borrow(t.process.pid, fd)
	if err != nil {
		// Container runtimes forbid pidfd_getfd. The tables are slower, but always there.
		return listedEnds(t.dir+"net/", c.proto, c.inode)
	}
	defer unix.Close(borrowed)
	return socketName(unix.SYS_GETSOCKNAME, borrowed), socketName(unix.SYS_GETPEERNAME, borrowed)
}

// borrow copies another process's descriptor.
func borrow(pid, fd int) (int, error) {
	pidfd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(pidfd)
	return unix.PidfdGetfd(pidfd, fd, 0)
}

func socketName(call uintptr, fd int) sensor.Address {
	var raw [unix.SizeofSockaddrAny]byte
	size := uint32(len(raw))
	if _, _, errno := unix.RawSyscall(call, uintptr(fd), uintptr(unsafe.Pointer(&raw)), uintptr(unsafe.Pointer(&size))); errno != 0 {
		return sensor.Address{}
	}
	return sensor.ParseAddress(raw[:min(int(size), len(raw))])
}

// listedEnds finds a socket in the tables of a /proc/net folder.
func listedEnds(dir, proto string, inode int64) (local, peer sensor.Address) {
	number := strconv.FormatInt(inode, 10)
	for _, file := range []string{proto, proto + "6"} {
		table, _ := os.ReadFile(dir + file) // not every protocol has both
		for line := range strings.Lines(string(table)) {
			if !strings.Contains(line, number) {
				continue
			}
			switch f := strings.Fields(line); {
			case proto == "unix" && len(f) > 7 && f[6] == number:
				return sensor.Address{Path: strings.Join(f[7:], " ")}, peer
			case proto != "unix" && len(f) > 9 && f[9] == number:
				return listedAddress(f[1]), listedAddress(f[2])
			}
		}
	}
	return local, peer
}

// listedAddress reads "0100007F:1F90", where each 32 bits of the address are in the machine's order.
func listedAddress(text string) sensor.Address {
	host, portText, _ := strings.Cut(text, ":")
	raw, _ := hex.DecodeString(host)
	for i := 0; i+4 <= len(raw); i += 4 {
		binary.NativeEndian.PutUint32(raw[i:], binary.BigEndian.Uint32(raw[i:]))
	}
	ip, _ := netip.AddrFromSlice(raw)
	port, _ := strconv.ParseUint(portText, 16, 16)
	return sensor.Address{IP: netip.AddrPortFrom(ip.Unmap(), uint16(port))}
}
