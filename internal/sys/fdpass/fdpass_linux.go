// Package fdpass passes file descriptors over a Unix socket.
package fdpass

import (
	"cmp"
	"errors"
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Send sends one message with copies of fds. A nil message is sent as one byte, because a stream
// cannot carry descriptors alone.
func Send(socket syscall.Conn, message []byte, fds ...int) error {
	var control []byte
	if len(fds) > 0 {
		control = unix.UnixRights(fds...)
	}
	if message == nil {
		message = []byte{0}
	}
	return retry(socket, syscall.RawConn.Write, func(fd int) error {
		return os.NewSyscallError("sendmsg", unix.Sendmsg(fd, message, control, nil, unix.MSG_NOSIGNAL))
	})
}

// Receive reads one message into buffer, which may be nil if the sender's message was. It returns
// the message's size and up to limit descriptors, which are close-on-exec. The error is io.EOF if
// the peer has gone.
func Receive(socket syscall.Conn, buffer []byte, limit int) (size int, fds []int, err error) {
	if buffer == nil {
		buffer = make([]byte, 1)
	}
	control, controlSize := make([]byte, unix.CmsgLen(4*limit)), 0 // the kernel closes those that do not fit
	err = retry(socket, syscall.RawConn.Read, func(fd int) (err error) {
		size, controlSize, _, _, err = unix.Recvmsg(fd, buffer, control, unix.MSG_CMSG_CLOEXEC)
		return os.NewSyscallError("recvmsg", err)
	})
	if err != nil || size == 0 {
		return 0, nil, cmp.Or(err, io.EOF)
	}
	if messages, _ := unix.ParseSocketControlMessage(control[:controlSize]); len(messages) > 0 {
		fds, _ = unix.ParseUnixRights(&messages[0]) // any other kind of message has none
	}
	return size, fds, nil
}

// retry repeats a call until it is neither interrupted nor would block, within the socket's deadline.
func retry(socket syscall.Conn, whenReady func(syscall.RawConn, func(uintptr) bool) error, call func(fd int) error) error {
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	waitErr := whenReady(raw, func(fd uintptr) bool {
		for err = call(int(fd)); errors.Is(err, unix.EINTR); {
			err = call(int(fd))
		}
		return !errors.Is(err, unix.EAGAIN)
	})
	return cmp.Or(waitErr, err)
}

// A Socket is a blocking socket's descriptor as a syscall.Conn. Unlike an os.File it never closes it.
type Socket int

// SyscallConn implements syscall.Conn.
func (s Socket) SyscallConn() (syscall.RawConn, error) { return rawSocket(s), nil }

type rawSocket uintptr

func (s rawSocket) Control(f func(uintptr)) error    { f(uintptr(s)); return nil }
func (s rawSocket) Read(f func(uintptr) bool) error  { f(uintptr(s)); return nil }
func (s rawSocket) Write(f func(uintptr) bool) error { return s.Read(f) }
