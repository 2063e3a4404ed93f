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

// addresses returns a socket's local address and its peer's.
func (d *socketDecoder) addresses(fd int, f *watchedFile) (local, peer sensor.Address) {
	copied, err := copyFD(d.events.process.pid, fd)
	if err != nil {
		// Container runtimes forbid pidfd_getfd. The tables in /proc/net are
		// slower, but always available.
		return procNetAddresses(d.tracee.ProcDir+"net/", f.proto, f.inode)
	}
	defer unix.Close(copied)
	return socketName(unix.SYS_GETSOCKNAME, copied), socketName(unix.SYS_GETPEERNAME, copied)
}

// copyFD duplicates another process's descriptor into this one.
func copyFD(pid, fd int) (int, error) {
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

// procNetAddresses finds a socket's addresses in the tables of a /proc/net
// directory.
func procNetAddresses(dir, proto string, inode int64) (local, peer sensor.Address) {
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
				return parseProcNetAddress(f[1]), parseProcNetAddress(f[2])
			}
		}
	}
	return local, peer
}

// parseProcNetAddress parses "0100007F:1F90". Each 32 bits of the IP address are
// in native byte order.
func parseProcNetAddress(text string) sensor.Address {
	host, portText, _ := strings.Cut(text, ":")
	raw, _ := hex.DecodeString(host)
	for i := 0; i+4 <= len(raw); i += 4 {
		binary.NativeEndian.PutUint32(raw[i:], binary.BigEndian.Uint32(raw[i:]))
	}
	ip, _ := netip.AddrFromSlice(raw)
	port, _ := strconv.ParseUint(portText, 16, 16)
	return sensor.Address{IP: netip.AddrPortFrom(ip.Unmap(), uint16(port))}
}
