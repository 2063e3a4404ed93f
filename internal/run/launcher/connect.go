//go:build linux

package launcher

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"

	"tattle/internal/run/protocol"
	"tattle/internal/run/recorder"
)

// Socket returns the path at which the daemon listens.
func Socket() string {
	if path := os.Getenv("TATTLE_SOCKET"); path != "" {
		return path
	}
	return "/run/tattle/daemon.sock"
}

// A link is a launcher's connection to its recorder.
type link struct {
	*protocol.Conn
	child *exec.Cmd // the recorder, if this process started it
}

// connect finds or starts the most privileged recorder on offer. Under sudo, it
// leaves this process with the rights of the user who called sudo.
func connect(o *Options) (*link, error) {
	invoker, err := sudoInvoker()
	switch {
	case err != nil:
		return nil, err
	case invoker != nil:
		return spawnFor(invoker)
	case os.Geteuid() == 0:
	case o.Sudo:
		return spawnBySudo()
	case o.Sensor != protocol.Ptrace:
		socket, err := dialDaemon()
		if err == nil {
			return &link{Conn: protocol.NewConn(socket)}, nil
		}
		if !errors.Is(err, os.ErrNotExist) {
			o.Notice(err.Error())
		}
	}
	return spawnOwn()
}

// spawnOwn starts a recorder with this process's own rights.
func spawnOwn() (*link, error) {
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	return spawn(ours, theirs)
}

// dialDaemon connects to the daemon. The error wraps os.ErrNotExist if none is installed.
func dialDaemon() (*net.UnixConn, error) {
	path := Socket()
	socket, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: path})
	if err != nil {
		return nil, fmt.Errorf("the daemon does not answer at %s: %w", path, errors.Unwrap(err))
	}
	// It is about to be sent the environment.
	switch peer, peerErr := protocol.PeerOf(socket); {
	case peerErr != nil || peer.UID != 0:
		err = fmt.Errorf("what listens at %s is not root, so it is not the daemon", path)
	case peer.PID == 0:
		err = fmt.Errorf("the daemon at %s is outside this pid namespace, and cannot record in it", path)
	default:
		return socket, nil
	}
	socket.Close()
	return nil, err
}

// socketPair's ends both have this process's present credentials as their peer's.
func socketPair() (ours, theirs *os.File, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, fmt.Errorf("connect to recorder: %w", err)
	}
	return os.NewFile(uintptr(fds[0]), "recorder"), os.NewFile(uintptr(fds[1]), "launcher"), nil
}

func spawn(ours, theirs *os.File) (*link, error) {
	defer theirs.Close()
	child, err := recorder.Spawn(theirs, os.Stderr, nil)
	if err != nil {
		ours.Close()
		return nil, err
	}
	return &link{protocol.NewConn(ours), child}, nil
}

// request sends a message that Started answers.
func (l *link) request(message any) (protocol.Started, error) {
	var started protocol.Started
	// A refusal may come, and the socket close, before the message is sent.
	err := cmp.Or(l.Send(message), l.Receive(&started))
	if started.Error != "" {
		return started, errors.New(started.Error)
	}
	if err != nil {
		return started, fmt.Errorf("the recorder did not answer: %w", err)
	}
	return started, nil
}

// close hangs up, and waits for the recorder to exit.
func (l *link) close() {
	l.Close()
	if l.child != nil {
		_ = l.child.Wait() // it has said what went wrong, or could not
	}
}
