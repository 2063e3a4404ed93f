package debuglog

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"

	"tattle/internal/sys/fdpass"
)

// SendPipe lets a privileged process's helper log for the unprivileged peer of
// socket, which calls ReceivePipe. It is for a process that sudo started, which has
// neither the peer's environment nor its descriptors. It sends the peer the read end
// of a new pipe, and returns the write end, which the caller makes the helper's
// standard error. From then on, Env tells helpers to log to standard error.
//
// So the privileged side writes only to a pipe that it made itself, and the peer
// writes the log with its own rights.
func SendPipe(socket *net.UnixConn) (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf("send the debug log's pipe: %w", err)
	}
	defer r.Close()
	if err := fdpass.Send(socket, nil, int(r.Fd())); err != nil {
		w.Close()
		return nil, fmt.Errorf("send the debug log's pipe: %w", err)
	}
	current = destination{stderr{}, toStderr}
	return w, nil
}

// ReceivePipe reads the one byte that SendPipe wrote to socket, and starts to copy
// the pipe that came with it to this process's log, which must be on. What is written
// to the pipe after this process exits is lost.
func ReceivePipe(socket *net.UnixConn) error {
	_, fds, err := fdpass.Receive(socket, nil, 1)
	if err != nil {
		return fmt.Errorf("receive the debug log's pipe: %w", err)
	}
	if len(fds) == 0 {
		return errors.New("receive the debug log's pipe: the peer sent no descriptor")
	}
	pipe, output := os.NewFile(uintptr(fds[0]), "debug log"), current.Writer
	go func() {
		defer pipe.Close()
		_, _ = io.Copy(output, pipe) // a broken log must not stop the run
	}()
	return nil
}
