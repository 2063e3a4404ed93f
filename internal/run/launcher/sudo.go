//go:build linux

package launcher

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"time"

	"tattle/internal/run/protocol"
	"tattle/internal/run/recorder"
	"tattle/internal/sys/debuglog"
	"tattle/internal/sys/reexec"
)

// The starter is the helper that sudo runs. sudo closes inherited descriptors, so the
// starter connects back to the launcher. It hands that socket to a recorder and exits:
// sudo must be gone before the command starts, or it would stay between the command and
// the terminal. Its arguments are the launcher's address, and whether the launcher has
// the debug log on.
var starter = reexec.Register("starter", func(args []string) error {
	if len(args) != 2 {
		return errors.New("want the launcher's address, and whether to log")
	}
	socket, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: args[0]})
	if err != nil {
		return err
	}
	var options recorder.Options
	if args[1] == strconv.FormatBool(true) {
		if options.Stderr, err = debuglog.SendPipe(socket); err != nil {
			return err
		}
	}
	file, err := socket.File()
	if err != nil {
		return err
	}
	_, err = recorder.Spawn(file, options)
	return err
})

// spawnBySudo starts a root recorder through sudo, for --sudo.
func spawnBySudo() (*recorderConn, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	addr := &net.UnixAddr{Name: "@tattle-" + rand.Text()}
	listener, err := net.ListenUnix("unix", addr)
	if err != nil {
		return nil, fmt.Errorf("connect to recorder: %w", err)
	}
	defer listener.Close()
	if err := sudo(append([]string{self}, starter.Args(addr.Name, strconv.FormatBool(debuglog.Enabled()))...)); err != nil {
		return nil, err
	}
	// The starter has connected already, but anyone else may have too.
	_ = listener.SetDeadline(time.Now().Add(10 * time.Second))
	for {
		socket, err := listener.AcceptUnix()
		if err != nil {
			return nil, fmt.Errorf("sudo started no recorder as root: %w", err)
		}
		if peer, err := protocol.PeerOf(socket); err == nil && peer.UID == 0 {
			if debuglog.Enabled() {
				if err := debuglog.ReceivePipe(socket); err != nil {
					socket.Close()
					return nil, err
				}
			}
			return &recorderConn{Conn: protocol.NewConn(socket), bySudo: true}, nil
		}
		socket.Close()
	}
}

// sudo runs a command as root without leaving a cached password behind, which
// the agent, on the same terminal, could use.
func sudo(argv []string) error {
	path, err := exec.LookPath("sudo")
	if err != nil {
		return errors.New("--sudo needs sudo, which is not installed: run without it to use ptrace")
	}
	// -N uses a cached password without renewing it. Where there is none, or sudo
	// is too old for -N, -k asks for one and does not keep it.
	if exec.Command(path, append([]string{"-n", "-N", "--"}, argv...)...).Run() == nil {
		return nil
	}
	var stderr bytes.Buffer
	cmd := exec.Command(path, append([]string{"-k", "-p", "[sudo] password for %p, to start tattle's recorder: ", "--"}, argv...)...)
	cmd.Stderr = &stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("start the recorder with sudo: %w\n%sRun without --sudo to use ptrace", err, stderr.Bytes())
	}
	return nil
}
