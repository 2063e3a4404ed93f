//go:build linux

package guest

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/changes"
	"tattle/internal/run/launcher"
	"tattle/internal/run/microvm/channel"
	"tattle/internal/run/microvm/syscalls"
	"tattle/internal/run/protocol"
	"tattle/internal/run/recorder"
	"tattle/internal/sys/reexec"
)

const (
	// launcherGroup holds the launcher, and below it the run's own cgroup.
	launcherGroup = "/sys/fs/cgroup/launcher"
	// stopGrace is how long a command has between SIGTERM and SIGKILL.
	stopGrace = 5 * time.Second
)

var stewardHelper = reexec.Register("vm-steward", func([]string) error {
	port, err := openPort()
	if err != nil {
		return err
	}
	s := &steward{conn: channel.New(port)}
	go func() {
		for s.conn.Send(channel.Alive, nil) == nil {
			time.Sleep(time.Second)
		}
	}()
	status, err := s.serve()
	if err != nil {
		err = s.conn.Send(channel.Failed, []byte(err.Error()))
	} else {
		err = s.conn.SendNumber(channel.Exited, status)
	}
	time.Sleep(time.Hour) // the host switches off once it has read everything
	return err
})

type steward struct {
	conn    *channel.Conn
	plan    *channel.Plan
	streams *streams
	job     atomic.Pointer[os.Process] // the launcher, which leads a process group
}

func (s *steward) serve() (status int, err error) {
	if s.plan, err = s.conn.ReceivePlan(); err != nil {
		return 0, err
	}
	overlays, err := furnish(s.plan)
	if err != nil {
		return 0, err
	}
	if s.streams, err = openStreams(s.conn, s.plan.Terminal, s.plan.User); err != nil {
		return 0, err
	}
	go s.obey()
	if err = s.setUp(); err == nil {
		status, err = s.record()
	}
	_ = unix.Kill(-1, unix.SIGKILL) // all but init and this process; there may be none
	s.streams.drain()
	if err != nil || len(overlays) == 0 {
		return status, err
	}
	return status, changes.Send(s.conn.Stream(channel.Changes), overlays)
}

func (s *steward) obey() {
	for {
		kind, payload, err := s.conn.Receive()
		if err != nil {
			return
		}
		switch number := channel.Number(payload); kind {
		case channel.Stdin:
			go s.streams.feed(s.conn, bytes.Clone(payload))
		case channel.Resize:
			s.streams.resize(number)
		case channel.Unread:
			s.streams.outputs[channel.Kind(number)].Close() // its writers get SIGPIPE; a terminal's get SIGHUP from the host
		case channel.Signal:
			s.signal(unix.Signal(number))
		case channel.Stop:
			s.signal(unix.SIGTERM)
			time.AfterFunc(stopGrace, func() {
				groups, _ := filepath.Glob(launcherGroup + "/tattle-*") // the pattern is valid
				for _, group := range groups {
					kill(group)
				}
				time.AfterFunc(stopGrace, func() { kill(launcherGroup) })
			})
		}
	}
}

func (s *steward) signal(sig unix.Signal) {
	job := s.job.Load()
	if job == nil {
		return
	}
	keyed := sig == unix.SIGINT || sig == unix.SIGQUIT || sig == unix.SIGTSTP
	switch { // each fails if the job has exited
	case keyed && s.streams.terminal != nil:
		// The terminal sends it, as for the key: once, to all in its foreground.
		_ = unix.IoctlSetInt(int(s.streams.terminal.Fd()), unix.TIOCSIG, int(sig))
	case sig == unix.SIGCONT:
		_ = unix.Kill(-job.Pid, sig)
	default:
		_ = job.Signal(sig)
	}
}

func kill(group string) {
	_ = os.WriteFile(group+"/cgroup.kill", []byte("1"), 0) // it may have gone
}

// prepare gives a command the agent's surroundings and rights.
func (s *steward) prepare(cmd *exec.Cmd) *exec.Cmd {
	u := s.plan.User
	cmd.Dir, cmd.Env = s.plan.Dir, s.plan.Env
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(u.UID), Gid: uint32(u.GID)}}
	return cmd
}

func (s *steward) setUp() error {
	for _, step := range s.plan.Setup {
		cmd := s.prepare(exec.Command("/bin/sh", "-c", step.Run))
		cmd.Stdout, cmd.Stderr = s.streams.theirs[2], s.streams.theirs[2]
		if step.Root {
			cmd.SysProcAttr = nil
		}
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("the set-up command %q failed: %w", step.Run, err)
		}
	}
	return nil
}

// record runs the launcher, and a recorder for it, to their ends.
func (s *steward) record() (status int, err error) {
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
	launcher, err := s.launch()
	if err != nil {
		return 0, fmt.Errorf("start the launcher in %s: %w", s.plan.Dir, err)
	}
	_ = spare(os.Getpid()) // only now, as it is inherited
	recorded := make(chan error, 1)
	go func() { recorded <- s.serveRecorder(listener, launcher.Pid) }()
	status = s.wait(launcher.Pid)
	kill(launcherGroup)
	listener.Close()
	return status, <-recorded
}

func (s *steward) launch() (*os.Process, error) {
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
	cmd := s.prepare(launcherHelper.Command())
	cmd.Stdin, cmd.Stdout, cmd.Stderr = s.streams.theirs[0], s.streams.theirs[1], s.streams.theirs[2]
	cmd.ExtraFiles = []*os.File{r}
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
	return cmd.Process, gob.NewEncoder(w).Encode(s.plan.Launch)
}

// serveRecorder stands in for the daemon, once.
func (s *steward) serveRecorder(listener *net.UnixListener, launcher int) error {
	caller := accept(listener, launcher)
	if caller == nil {
		return nil // the launcher gave up first, and has said why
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
	_ = cmd.Wait() // the host sees for itself whether the record has its end
	return err
}

// accept turns away all but one process, as a set-up command may have left others.
func accept(listener *net.UnixListener, pid int) *net.UnixConn {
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

// wait returns the launcher's status as a shell would give it.
func (s *steward) wait(pid int) int {
	for {
		var status unix.WaitStatus
		switch _, err := unix.Wait4(pid, &status, unix.WUNTRACED, nil); {
		case errors.Is(err, unix.EINTR):
		case status.Stopped():
			_ = s.conn.Send(channel.Stopped, nil) // a host that has gone takes the guest with it
		case status.Signaled():
			return 128 + int(status.Signal())
		default:
			return status.ExitStatus()
		}
	}
}
