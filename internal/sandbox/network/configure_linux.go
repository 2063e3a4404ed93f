package network

import (
	"fmt"
	"net"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Configure runs in the guest. It brings up loopback, and gives the named
// interface the Guest address and a default route through the Gateway.
func Configure(name string) error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("configure %s: %w", name, err)
	}
	defer unix.Close(fd)
	up := func(r *unix.Ifreq) { r.SetUint16(unix.IFF_UP) }
	address := func(ip []byte) func(*unix.Ifreq) {
		return func(r *unix.Ifreq) { _ = r.SetInet4Addr(ip) } // it has four bytes
	}
	for _, step := range []struct {
		name    string
		request uint
		fill    func(*unix.Ifreq)
	}{
		{"lo", unix.SIOCSIFFLAGS, up},
		{name, unix.SIOCSIFADDR, address(Guest.Addr().AsSlice())},
		{name, unix.SIOCSIFNETMASK, address(net.CIDRMask(Guest.Bits(), 32))},
		{name, unix.SIOCSIFFLAGS, up},
	} {
		r, err := unix.NewIfreq(step.name)
		if err == nil {
			step.fill(r)
			err = unix.IoctlIfreq(fd, step.request, r)
		}
		if err != nil {
			return fmt.Errorf("configure %s: %w", step.name, err)
		}
	}
	anywhere := unix.RawSockaddrInet4{Family: unix.AF_INET}
	route := &routeEntry{
		to: anywhere, mask: anywhere, flags: unix.RTF_UP | unix.RTF_GATEWAY,
		gateway: unix.RawSockaddrInet4{Family: unix.AF_INET, Addr: Gateway.As4()},
	}
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.SIOCADDRT, uintptr(unsafe.Pointer(route)))
	if errno != 0 {
		return fmt.Errorf("add the default route: %w", errno)
	}
	return nil
}

// routeEntry is a struct rtentry on a 64-bit machine.
type routeEntry struct {
	_                 uint64
	to, gateway, mask unix.RawSockaddrInet4
	flags             uint16
	_                 [62]byte
}
