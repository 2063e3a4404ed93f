//go:build linux

// Package daemon records for users who are not root, and installs itself as a service.
// The daemon only accepts connections. Each caller gets a recorder process of its own,
// so runs share no memory and outlive a restart of the daemon. If a fleet is configured,
// the daemon also supervises an unprivileged shipper; see package shipping.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/config"
	"tattle/internal/run/protocol"
	"tattle/internal/run/recorder"
	"tattle/internal/run/shipping"
)

// Options configures the daemon.
type Options struct {
	Socket  string
	MaxRuns int    // at once, for one user
	Metrics string // where to serve Prometheus metrics, if anywhere
	Log     *slog.Logger
	// Release is this build's version. A launcher of another release is refused.
	Release string
	// NewShipper prepares the shipper, if root's config names a fleet.
	NewShipper func(config.Fleet) (shipping.Service, error)
}

type daemon struct {
	Options
	mu      sync.Mutex
	runs    map[int]int // by uid
	metrics metrics
}

// Serve accepts callers until ctx ends. Runs that are in progress then go on.
func Serve(ctx context.Context, o Options) error {
	if os.Geteuid() != 0 {
		return errors.New("the daemon needs root: install it with `sudo tattle setup`")
	}
	system, err := config.LoadFrom(recorder.SystemConfigDir, nil)
	if err != nil {
		return err
	}
	listener, unlock, err := listen(o.Socket)
	if err != nil {
		return fmt.Errorf("listen at %s: %w", o.Socket, err)
	}
	defer unlock()
	defer listener.Close()
	defer context.AfterFunc(ctx, func() { _ = listener.SetDeadline(time.Now()) })()

	slog.Debug("daemon configured", "release", o.Release, "max_runs", o.MaxRuns, "fleet", system.Fleet.URL != "")
	d := &daemon{Options: o, runs: map[int]int{}}
	if system.Fleet.URL != "" {
		stop, err := d.startShipper(ctx, system.Fleet)
		if err != nil {
			return fmt.Errorf("ship: %w", err)
		}
		defer stop()
	}
	if o.Metrics != "" {
		stop, err := d.metrics.serve(o.Metrics)
		if err != nil {
			return fmt.Errorf("serve metrics: %w", err)
		}
		defer stop()
	}
	o.Log.Info("listening", "socket", o.Socket)
	for {
		socket, err := listener.AcceptUnix()
		switch {
		case err == nil:
			go d.handle(socket)
		case ctx.Err() != nil:
			return nil
		default: // a temporary error, such as too many open files
			o.Log.Error("accept", "error", err)
			time.Sleep(100 * time.Millisecond)
		}
	}
}

// listen creates the socket. It replaces a dead daemon's socket, and a lock file keeps
// it from replacing a live one's.
func listen(path string) (_ *net.UnixListener, unlock func(), err error) {
	defer unix.Umask(unix.Umask(0o022))
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, nil, err
	}
	lock, err := os.OpenFile(path+".lock", os.O_CREATE|os.O_RDWR|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, nil, err
	}
	defer func() {
		if err != nil {
			lock.Close()
		}
	}()
	if unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil {
		return nil, nil, errors.New("another daemon is there")
	}
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		os.Remove(path)
	}
	unix.Umask(0o111) // any user may connect
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	return listener, func() { lock.Close() }, err
}

// handle starts a recorder for one caller, and waits for it to exit.
func (d *daemon) handle(socket *net.UnixConn) {
	defer socket.Close()
	peer, err := protocol.PeerOf(socket)
	if err != nil {
		d.Log.Error("identify caller", "error", err)
		return
	}
	log := d.Log.With("uid", peer.UID, "pid", peer.PID)
	refuse := func(err error) {
		log.Warn("refused", "error", err)
		d.metrics.refused.Add(1)
		_ = protocol.NewConn(socket).Send(protocol.Result(err)) // the caller may have gone
	}
	defer d.addRuns(peer.UID, -1)
	if d.addRuns(peer.UID, +1) > d.MaxRuns {
		refuse(fmt.Errorf("the daemon records at most %d runs at once for one user: wait for one to end, or use --sensor ptrace", d.MaxRuns))
		return
	}
	file, err := socket.File()
	if err != nil {
		refuse(err)
		return
	}
	stats, theirs, _ := os.Pipe() // on an error the run is only missing from the metrics
	defer stats.Close()
	child, err := recorder.Spawn(file, recorder.Options{Stderr: os.Stderr, Stats: theirs, Release: d.Release})
	file.Close()
	theirs.Close()
	if err != nil {
		refuse(err)
		return
	}
	socket.Close() // so that the caller gets EOF when the recorder exits
	log = log.With("recorder", child.Process.Pid)
	log.Info("serving")
	d.metrics.follow(stats)
	if err := child.Wait(); err != nil {
		d.metrics.failed.Add(1)
		log.Error("recorder failed", "error", err)
	}
}

// addRuns changes the number of a user's runs, and returns the new number.
func (d *daemon) addRuns(uid, change int) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.runs[uid] += change; d.runs[uid] == 0 {
		delete(d.runs, uid)
	}
	return d.runs[uid]
}
