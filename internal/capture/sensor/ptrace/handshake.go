//go:build linux

package ptrace

import (
	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor"
)

// A handshake is the tracer's copy of a socket whose connect returned before the peer
// answered. It tells the outcome even if the program never asks for it, or is killed.
// The copy keeps the socket open, so it is released as soon as the handshake is known to
// have succeeded, and before the program's last close runs. The methods of a nil
// handshake do nothing.
type handshake struct{ fd int }

// maxHandshakeFD keeps a port scan from taking the descriptors that the tracer needs for files.
const maxHandshakeFD = 512

// watchHandshake copies a process's socket. It returns nil if that is forbidden, or if there
// are too many copies.
func watchHandshake(pid, fd int) *handshake {
	copied, err := copyFD(pid, fd)
	if err != nil {
		return nil
	}
	if copied > maxHandshakeFD {
		_ = unix.Close(copied) // nothing was written to it
		return nil
	}
	return &handshake{copied}
}

// state returns the socket's TCP state, or 0.
func (h *handshake) state() uint8 {
	if h == nil {
		return 0
	}
	info, err := unix.GetsockoptTCPInfo(h.fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil {
		return 0
	}
	return info.State
}

func (h *handshake) succeeded() bool {
	state := h.state()
	return state != unix.BPF_TCP_SYN_SENT && state != unix.BPF_TCP_CLOSE
}

// failure returns the name of the handshake's error, or "" if it succeeded. Reading a
// socket's error clears it, so this is only for a socket that the program has let go of.
func (h *handshake) failure() string {
	switch h.state() {
	case unix.BPF_TCP_SYN_SENT:
		return sensor.Errno(-int64(unix.ECANCELED))
	case unix.BPF_TCP_CLOSE:
		if errno, err := unix.GetsockoptInt(h.fd, unix.SOL_SOCKET, unix.SO_ERROR); err == nil && isHandshakeError(unix.Errno(errno)) {
			return sensor.Errno(-int64(errno))
		}
	}
	return ""
}

func isHandshakeError(errno unix.Errno) bool {
	return errno == unix.ECONNREFUSED || errno == unix.ETIMEDOUT || errno == unix.EHOSTUNREACH || errno == unix.ENETUNREACH
}

// releaseHandshake closes the tracer's copy of the socket, if it has one.
func (c *connection) releaseHandshake() {
	if c.handshake != nil {
		_ = unix.Close(c.handshake.fd) // nothing was written to it
		c.handshake = nil
	}
}
