//go:build linux

// Package recorder is the half of a run that watches and writes. It is a process
// of its own, one for each run, whether a launcher, sudo or the daemon starts it:
// out of the terminal's reach, and with whatever privilege its starter had. It
// trusts nothing that its launcher says, and lends that privilege to nobody.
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

	"tattle/internal/sys/reexec"
)

var helper = reexec.Register("recorder", run)

// Spawn starts a recorder that serves the launcher at the other end of socket.
// The caller still closes socket, and waits for the process. tallies, if not nil,
// gets a Tally as JSON each second.
func Spawn(socket, stderr, tallies *os.File) (*exec.Cmd, error) {
	cmd := helper.Command()
	if tallies != nil {
		cmd.Stdout = tallies
	}
	return spawn(cmd, stderr, socket)
}

// SpawnStreaming starts a recorder that keeps no journal: it writes the run's
// events to stream, as JSON Lines, for a microVM's host to number and keep.
func SpawnStreaming(socket, stderr, stream *os.File) (*exec.Cmd, error) {
	return spawn(helper.Command("streaming"), stderr, socket, stream)
}

func spawn(cmd *exec.Cmd, stderr *os.File, files ...*os.File) (*exec.Cmd, error) {
	cmd.Dir, cmd.Env, cmd.ExtraFiles = "/", []string{}, files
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
	// The first thread stands for the process, so it must not be one that takes
	// on the caller's rights.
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
	// A reader of our errors may go before we do.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	defer stop()
	var stream io.Writer
	if len(args) > 0 {
		syscall.CloseOnExec(4)
		stream = os.NewFile(4, "stream")
	}
	return serve(ctx, socket, stream)
}

// growFileTable makes room for descriptors before they are needed. In a process
// with threads, each doubling of the table waits some 20 ms for every processor.
func growFileTable() {
	if fd, err := unix.FcntlInt(0, unix.F_DUPFD_CLOEXEC, 255); err == nil {
		unix.Close(fd)
	}
}
