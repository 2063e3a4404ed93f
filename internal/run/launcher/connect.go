//go:build linux

package launcher

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/run/protocol"
	"tattle/internal/run/recorder"
	"tattle/internal/sys/execgate"
)

// Socket returns the path at which the daemon listens.
func Socket() string {
	if path := os.Getenv("TATTLE_SOCKET"); path != "" {
		return path
	}
	return "/run/tattle/daemon.sock"
}

// A recorderConn is a launcher's connection to its recorder.
type recorderConn struct {
	*protocol.Conn
	child    *exec.Cmd // the recorder, if this process started it
	isDaemon bool
	bySudo   bool // sudo started the recorder, or this process
	// awaitStderr waits until what the child wrote to standard error has been passed on.
	awaitStderr func()
}

// A versionError says that the recorder is another version of tattle, and has started
// nothing.
type versionError struct {
	release string // the recorder's, if it named one
}

func (e *versionError) Error() string {
	version := "another version of tattle"
	if e.release != "" {
		version += " (" + e.release + ")"
	}
	return "the daemon is " + version + ": run `sudo tattle setup` to replace it with this one"
}

// connect connects to or starts the most privileged recorder that is available. Under
// sudo, it drops root for the user who called sudo.
func connect(o *Options) (*recorderConn, error) {
	user, err := findSudoUser()
	switch {
	case err != nil:
		return nil, err
	case user != nil:
		slog.Debug("starting a root recorder, and dropping root", "uid", user.uid)
		return spawnFor(user)
	case os.Geteuid() == 0:
	case o.Sudo:
		slog.Debug("starting a recorder through sudo")
		return spawnBySudo()
	case o.Sensor != protocol.Ptrace:
		socket, err := dialDaemon()
		if err == nil {
			slog.Debug("connected to the daemon", "socket", Socket())
			return &recorderConn{Conn: protocol.NewConn(socket), isDaemon: true}, nil
		}
		slog.Debug("not using the daemon", "error", err)
		if !errors.Is(err, os.ErrNotExist) {
			o.Notice(err.Error())
		}
	}
	return spawnOwn()
}

// MayProtect reports whether a run could go to the protected store, if no option chose another
// sensor or a microVM. It connects to nothing.
func MayProtect(o *Options) bool {
	user, _ := findSudoUser() // after an error no run starts
	_, err := os.Stat(Socket())
	return o.Store == "" && (user != nil || os.Geteuid() != 0 && (o.Sudo || err == nil))
}

// spawnOwn starts a recorder with this process's own privileges.
func spawnOwn() (*recorderConn, error) {
	slog.Debug("starting a recorder with the launcher's own privileges")
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	return spawn(ours, theirs)
}

// replaceWithOwn disconnects, and connects to a recorder from spawnOwn instead.
func (conn *recorderConn) replaceWithOwn() error {
	own, err := spawnOwn()
	if err != nil {
		return err
	}
	conn.close()
	*conn = *own
	return nil
}

// dialDaemon connects to the daemon. The error wraps os.ErrNotExist if none is installed.
func dialDaemon() (*net.UnixConn, error) {
	path := Socket()
	socket, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: path})
	if err != nil {
		return nil, fmt.Errorf("the daemon does not answer at %s: %w", path, errors.Unwrap(err))
	}
	// The request holds the command's environment, so check who will get it.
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

// socketPair returns a connected pair of sockets. The peer credentials of both are this
// process's present ones.
func socketPair() (ours, theirs *os.File, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, fmt.Errorf("connect to recorder: %w", err)
	}
	return os.NewFile(uintptr(fds[0]), "recorder"), os.NewFile(uintptr(fds[1]), "launcher"), nil
}

func spawn(ours, theirs *os.File) (*recorderConn, error) {
	defer theirs.Close()
	stderr, awaitStderr := relayStderr()
	child, err := recorder.Spawn(theirs, recorder.Options{Stderr: stderr})
	if err != nil {
		awaitStderr()
		ours.Close()
		return nil, err
	}
	return &recorderConn{Conn: protocol.NewConn(ours), child: child, awaitStderr: awaitStderr}, nil
}

// request sends a Request for the held process, which may be nil, and has that perform the
// calls that the recorder asks for. The error is a *versionError if the recorder is another
// version of tattle.
func (conn *recorderConn) request(req protocol.Request, held *execgate.Held) (protocol.Started, error) {
	started, err := conn.exchange(req)
	for err == nil && started.Call != nil && held != nil {
		value, failure := held.Call(execgate.Call(*started.Call))
		errno, _ := errors.AsType[unix.Errno](failure)
		started, err = conn.exchange(protocol.CallResult{Value: value, Errno: int(errno), Exited: errors.Is(failure, execgate.ErrExited)})
	}
	return started, err
}

// exchange sends a message that Started answers.
func (conn *recorderConn) exchange(message any) (protocol.Started, error) {
	var started protocol.Started
	// The daemon may refuse, and close the socket, before the message is sent.
	sendErr, receiveErr := conn.Send(message), conn.Receive(&started)
	switch {
	case receiveErr == nil && (started.Version != protocol.Version || started.WrongVersion):
		slog.Debug("the recorder is another version", "protocol", started.Version, "release", started.Release)
		return started, &versionError{started.Release}
	case started.Error != "":
		return started, errors.New(started.Error)
	case sendErr != nil || receiveErr != nil:
		return started, fmt.Errorf("the recorder did not answer: %w", cmp.Or(sendErr, receiveErr))
	}
	return started, nil
}

// exitTimeout bounds the wait for a recorder's exit, which a thread that is stuck in a
// hung file system would prevent.
const exitTimeout = 3 * time.Second

// close disconnects, and waits for the recorder to exit if it is a child.
func (conn *recorderConn) close() {
	conn.Close()
	if conn.child == nil {
		return
	}
	child, exited := conn.child, make(chan struct{})
	go func() {
		defer close(exited)
		_ = child.Wait() // the recorder reports its own errors
	}()
	select {
	case <-exited:
	case <-time.After(exitTimeout):
	}
	conn.awaitStderr()
}
