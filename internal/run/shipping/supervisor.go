//go:build linux

package shipping

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/journal"
	"tattle/internal/run/checkpoint"
	"tattle/internal/sys/debuglog"
	"tattle/internal/sys/fdpass"
)

const (
	// hangTimeout is how long a shipper may send nothing. It reports each second.
	hangTimeout = 30 * time.Second
	// stopTimeout is how long a shipper has between SIGTERM and SIGKILL.
	stopTimeout = 2 * time.Second
	// The delay before a restart doubles while the shipper keeps failing early.
	minRestartDelay, maxRestartDelay = time.Second, time.Minute
)

// A Supervisor keeps a shipper running, and serves its requests. It needs root.
type Supervisor struct {
	Service
	Root string // the directory of the protected stores
	Log  *slog.Logger

	mu    sync.Mutex
	total Counters
}

// Counters returns the totals of all the shippers that s has started. It is safe to call
// while Run runs.
func (s *Supervisor) Counters() Counters {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.total
}

// Run runs the shipper until ctx ends, and returns once it has exited. Run must have a
// goroutine of its own, because it never unlocks that goroutine's thread.
func (s *Supervisor) Run(ctx context.Context) {
	// The shipper inherits no_new_privs from the thread that starts it, and gets its
	// parent-death signal when that thread exits. No recorder may start from this thread.
	runtime.LockOSThread()
	for delay := minRestartDelay; ; delay = min(2*delay, maxRestartDelay) {
		began := time.Now()
		err := s.runShipper(ctx)
		if ctx.Err() != nil {
			return
		}
		if time.Since(began) > maxRestartDelay {
			delay = minRestartDelay
		}
		s.mu.Lock()
		s.total.Failures++
		s.mu.Unlock()
		s.Log.Error("shipper failed", "error", err, "restart_in", delay)
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		}
	}
}

// runShipper starts one shipper and serves it until it has exited.
func (s *Supervisor) runShipper(ctx context.Context) error {
	account, err := chooseAccount(s.Root)
	if err != nil {
		return err
	}
	conn, theirs, err := socketPair()
	if err != nil {
		return err
	}
	defer conn.Close()
	cmd, err := s.start(account, theirs)
	theirs.Close()
	if err != nil {
		return fmt.Errorf("run tattle as uid %d: %w", account.Uid, err)
	}
	s.Log.Info("shipping", "to", s.Database, "shipper", cmd.Process.Pid, "uid", account.Uid)
	defer context.AfterFunc(ctx, func() {
		_ = cmd.Process.Signal(unix.SIGTERM) // it may have exited
		time.AfterFunc(stopTimeout, func() { conn.Close() })
	})()
	err = s.serve(conn)
	_ = cmd.Process.Kill() // it may have exited
	return cmp.Or(err, cmd.Wait(), errors.New("it exited"))
}

func socketPair() (ours *net.UnixConn, theirs *os.File, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, fmt.Errorf("create the shipper's socket: %w", err)
	}
	if ours, err = socketConn(fds[0]); err != nil {
		unix.Close(fds[1])
		return nil, nil, err
	}
	return ours, os.NewFile(uintptr(fds[1]), "daemon"), nil
}

// socketConn takes over the descriptor of a Unix socket.
func socketConn(fd int) (*net.UnixConn, error) {
	file := os.NewFile(uintptr(fd), "socket")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	if socket, ok := conn.(*net.UnixConn); ok {
		return socket, nil
	}
	conn.Close()
	return nil, fmt.Errorf("descriptor %d is not a Unix socket", fd)
}

func (s *Supervisor) start(account syscall.Credential, socket *os.File) (*exec.Cmd, error) {
	// Without this, a binary with file capabilities would pass them to the shipper.
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return nil, fmt.Errorf("set no_new_privs: %w", err)
	}
	cmd := s.Helper.Command()
	cmd.Dir, cmd.Env, cmd.ExtraFiles = "/", environment(), []*os.File{socket}
	cmd.Stdin = bytes.NewReader(s.Settings)
	// The wrapper makes package exec use a pipe, so that the shipper never holds root's
	// terminal or log file.
	cmd.Stderr = struct{ io.Writer }{os.Stderr}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &account, Setsid: true, Pdeathsig: unix.SIGKILL}
	cmd.WaitDelay = stopTimeout
	return cmd, cmd.Start()
}

// environment returns the daemon's variables that Go's HTTP client and runtime read.
func environment() []string {
	env := debuglog.StderrEnv()
	for _, name := range []string{
		"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy",
		"SSL_CERT_FILE", "SSL_CERT_DIR", "GODEBUG", "GOGC", "GOMAXPROCS", "GOMEMLIMIT", "TZ",
	} {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// serve answers the shipper's requests. It returns nil when the shipper has closed its
// socket, and an error if it hangs or sends an invalid request.
func (s *Supervisor) serve(conn *net.UnixConn) error {
	var reported Counters
	packet := make([]byte, maxPacketSize)
	for {
		_ = conn.SetReadDeadline(time.Now().Add(hangTimeout)) // Read reports a closed socket
		n, err := conn.Read(packet)
		var req request
		switch {
		case errors.Is(err, io.EOF), errors.Is(err, unix.ECONNRESET):
			return nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			return fmt.Errorf("it has sent nothing for %v", hangTimeout)
		case err != nil:
			return err
		case json.Unmarshal(packet[:n], &req) != nil:
			return errors.New("it sent a malformed request")
		case req.ListStores:
			err = s.sendStores(conn)
		case req.Save != nil:
			store := journal.SystemStore(s.Root, req.Save.UID)
			err = respond(conn, response{Error: errorText(checkpoint.SaveIn(store, req.Save.Run, req.Save.Checkpoint))}, nil)
		case req.Counters != nil:
			s.addCounters(reported, *req.Counters)
			reported = *req.Counters
		}
		if err != nil {
			return err
		}
	}
}

func (s *Supervisor) sendStores(conn *net.UnixConn) error {
	for _, uid := range journal.SystemUIDs(s.Root) {
		store := journal.SystemStore(s.Root, uid)
		var runs *os.File
		err := checkpoint.MarkShipped(store)
		if err == nil {
			runs, err = os.OpenFile(store.RunsDir(), unix.O_PATH|unix.O_DIRECTORY, 0)
		}
		if errors.Is(err, fs.ErrNotExist) {
			continue // its first run is only starting
		}
		err = respond(conn, response{More: true, UID: uid, RootOnly: store.RootOnly(), Error: errorText(err)}, runs)
		runs.Close() // does nothing if it is nil
		if err != nil {
			return err
		}
	}
	return respond(conn, response{}, nil)
}

// respond sends a response, with a descriptor of file unless that is nil.
func respond(conn *net.UnixConn, r response, file *os.File) error {
	var fds []int
	if file != nil {
		fds = []int{int(file.Fd())}
	}
	packet, _ := json.Marshal(r)                           // strings and numbers always encode
	_ = conn.SetWriteDeadline(time.Now().Add(hangTimeout)) // the write reports a closed socket
	return fdpass.Send(conn, packet, fds...)
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// addCounters adds what a shipper has done between two reports.
func (s *Supervisor) addCounters(before, now Counters) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.total.Events += now.Events - before.Events
	s.total.Runs += now.Runs - before.Runs
	s.total.Failures += now.Failures - before.Failures
	s.total.Waiting, s.total.Confirmed = now.Waiting, max(s.total.Confirmed, now.Confirmed)
}
