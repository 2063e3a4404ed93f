//go:build linux

package guest

import (
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"tattle/internal/run/launcher"
	"tattle/internal/run/microvm/channel"
	"tattle/internal/run/microvm/syscalls"
	"tattle/internal/run/protocol"
	"tattle/internal/run/recorder"
)

// record runs the launcher and a recorder for it, and waits for both.
func (s *supervisor) record() (status unix.WaitStatus, err error) {
	socket := launcher.Socket()
	if err := cmp.Or(os.Mkdir(launcherGroup, 0o755), os.MkdirAll(filepath.Dir(socket), 0o755)); err != nil {
		return 0, err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	if err := cmp.Or(err, os.Chmod(socket, 0o666)); err != nil {
		return 0, err
	}
	if s.plan.Syscalls {
		stop, failure := syscalls.Trace(launcherGroup, s.conn.Stream(channel.Syscalls))
		if failure != nil {
			return 0, failure
		}
		defer func() { err = errors.Join(err, stop()) }()
	}
	launcher, err := s.startLauncher()
	if err != nil {
		return 0, fmt.Errorf("start the launcher in %s: %w", s.plan.Dir, err)
	}
	_ = exemptFromOOMKiller(os.Getpid()) // only now, or the launcher and the agent would inherit it
	recorded := make(chan error, 1)
	go func() { recorded <- s.serveRecorder(listener, launcher.Pid) }()
	status = s.wait(launcher.Pid)
	killCgroup(launcherGroup)
	listener.Close()
	return status, <-recorded
}

func (s *supervisor) startLauncher() (*os.Process, error) {
	group, err := os.Open(launcherGroup)
	if err != nil {
		return nil, err
	}
	defer group.Close()
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer w.Close()
	cmd := s.asAgent(launcherHelper.Command())
	cmd.Stdin, cmd.Stdout, cmd.Stderr = s.streams.childEnds[0], s.streams.childEnds[1], s.streams.childEnds[2]
	cmd.ExtraFiles = []*os.File{r}
	if s.plan.Debug {
		cmd.Args, cmd.ExtraFiles = append(cmd.Args, "debug"), append(cmd.ExtraFiles, os.Stderr)
	}
	attr := cmd.SysProcAttr
	attr.Setpgid, attr.UseCgroupFD, attr.CgroupFD = true, true, int(group.Fd())
	if tty := s.streams.tty; tty != nil {
		attr.Foreground, attr.Ctty = true, int(tty.Fd())
	}
	err = cmd.Start()
	r.Close()
	if err != nil {
		return nil, err
	}
	s.job.Store(cmd.Process)
	return cmd.Process, gob.NewEncoder(w).Encode(s.plan.Launcher)
}

// serveRecorder does the daemon's job for one launcher: it starts a recorder, and sends its
// events to the host.
func (s *supervisor) serveRecorder(listener *net.UnixListener, launcher int) error {
	caller := acceptFrom(listener, launcher)
	if caller == nil {
		return nil // the launcher exited without connecting, and has printed why
	}
	listener.Close()
	socket, err := caller.File()
	caller.Close()
	if err != nil {
		return err
	}
	events, sink, err := os.Pipe()
	if err != nil {
		return err
	}
	cmd, err := recorder.SpawnStreaming(socket, os.Stderr, sink)
	socket.Close()
	sink.Close()
	if err != nil {
		return err
	}
	_, err = io.Copy(s.conn.Stream(channel.Events), events)
	_ = cmd.Wait() // the host checks that it got the end event
	return err
}

// acceptFrom returns the connection from pid, or nil once the listener is closed. It rejects
// other processes, which a set-up command may have left running.
func acceptFrom(listener *net.UnixListener, pid int) *net.UnixConn {
	for {
		caller, err := listener.AcceptUnix()
		if err != nil {
			return nil
		}
		if peer, err := protocol.PeerOf(caller); err == nil && peer.PID == pid {
			return caller
		}
		caller.Close()
	}
}

// wait returns how the launcher ended.
func (s *supervisor) wait(pid int) unix.WaitStatus {
	for {
		var status unix.WaitStatus
		switch _, err := unix.Wait4(pid, &status, unix.WUNTRACED, nil); {
		case errors.Is(err, unix.EINTR):
		case status.Stopped():
			_ = s.conn.Send(channel.Suspended, nil) // if the host has died, so will QEMU
		default:
			return status
		}
	}
}
