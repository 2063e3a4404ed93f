//go:build linux

// Package recorder observes a run and writes its journal. Each run has its own recorder
// process, started by the launcher, by sudo or by the daemon. It runs in its own
// session, where the terminal's signals do not reach it, and has the privileges of the
// process that started it. It treats all that the launcher sends as hostile, and never
// lets the launcher use those privileges.
package recorder

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"tattle/internal/sys/debuglog"
	"tattle/internal/sys/reexec"
)

// The recorder's arguments are its output, and Options.Release. Descriptor 3 is the
// launcher's socket, and for toStream descriptor 4 is the stream.
var helper = reexec.Register("recorder", run)

// The outputs.
const toJournal, toStream = "journal", "stream"

// Options configures a recorder process. All fields are optional.
type Options struct {
	Stderr *os.File
	// Stats gets the run's Stats each second, as JSON.
	Stats *os.File
	// Release is the only release of the launcher that the recorder serves. The daemon
	// sets it, because only the daemon's binary can differ from the launcher's.
	Release string
}

// Spawn starts a recorder that serves the launcher at the other end of socket. The
// caller must still close socket, and wait for the process.
func Spawn(socket *os.File, o Options) (*exec.Cmd, error) {
	cmd := helper.Command(toJournal, o.Release)
	if o.Stats != nil {
		cmd.Stdout = o.Stats
	}
	return spawn(cmd, o.Stderr, socket)
}

// SpawnStreaming starts a recorder that has no journal. It writes the run's events to
// stream, as JSON Lines, for a microVM's host to number and store.
func SpawnStreaming(socket, stderr, stream *os.File) (*exec.Cmd, error) {
	return spawn(helper.Command(toStream, ""), stderr, socket, stream)
}

func spawn(cmd *exec.Cmd, stderr *os.File, files ...*os.File) (*exec.Cmd, error) {
	cmd.Dir, cmd.Env, cmd.ExtraFiles = "/", debuglog.Env(), files
	if stderr != nil {
		cmd.Stderr = stderr
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start recorder: %w", err)
	}
	return cmd, nil
}

func run(args []string) error {
	if len(args) != 2 {
		return errors.New("want an output and a release")
	}
	// The kernel takes the main thread's credentials as the process's, so keep that
	// thread from being one that impersonates the caller.
	runtime.LockOSThread()
	go growFileTable()
	file := os.NewFile(3, "launcher")
	conn, err := net.FileConn(file)
	file.Close()
	if err != nil {
		return err
	}
	socket, ok := conn.(*net.UnixConn)
	if !ok {
		return errors.New("the launcher is not on a Unix socket")
	}
	// The reader of standard error may exit before the recorder does.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	defer stop()
	var stream io.Writer
	if args[0] == toStream {
		syscall.CloseOnExec(4)
		stream = os.NewFile(4, "stream")
	}
	return serve(ctx, socket, args[1], stream)
}

// growFileTable enlarges the descriptor table ahead of need. In a process with threads,
// each doubling of the table waits for an RCU grace period, about 20 ms.
func growFileTable() {
	if fd, err := unix.FcntlInt(0, unix.F_DUPFD_CLOEXEC, 255); err == nil {
		unix.Close(fd)
	}
}
