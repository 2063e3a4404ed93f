package fdpass

import (
	"errors"
	"io"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestSendAndReceive(t *testing.T) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		t.Fatal(err)
	}
	sender, receiver := Socket(pair[0]), os.NewFile(uintptr(pair[1]), "receiver")
	defer receiver.Close()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	if err := errors.Join(Send(sender, []byte("hello"), int(w.Fd()), int(w.Fd())), w.Close()); err != nil {
		t.Fatal(err)
	}

	buffer := make([]byte, 16)
	size, fds, err := Receive(receiver, buffer, 1)
	if string(buffer[:size]) != "hello" || len(fds) != 1 || err != nil {
		t.Fatalf("Receive() = %q, %v, %v; want hello and one descriptor", buffer[:size], fds, err)
	}
	if flags, _ := unix.FcntlInt(uintptr(fds[0]), unix.F_GETFD, 0); flags != unix.FD_CLOEXEC {
		t.Error("the descriptor is not close-on-exec")
	}
	_, err = unix.Write(fds[0], []byte("through"))
	unix.Close(fds[0])
	if got, _ := io.ReadAll(r); string(got) != "through" { // it ends only if the extra descriptor was closed
		t.Errorf("the pipe got %q (%v), want through", got, err)
	}

	_ = receiver.SetReadDeadline(time.Now().Add(time.Millisecond))
	if _, _, err := Receive(receiver, nil, 1); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("without a message: %v, want the deadline", err)
	}
	_ = receiver.SetReadDeadline(time.Time{})
	unix.Close(pair[0])
	if _, _, err := Receive(receiver, nil, 1); !errors.Is(err, io.EOF) {
		t.Errorf("without a peer: %v, want io.EOF", err)
	}
}
