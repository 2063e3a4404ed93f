//go:build linux

package guest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/changes/overlay"
	"tattle/internal/run/microvm/channel"
	"tattle/internal/sys/reexec"
)

const (
	// launcherGroup holds the launcher, and below it the run's own cgroup.
	launcherGroup = "/sys/fs/cgroup/launcher"
	// stopGrace is how long a command has between SIGTERM and SIGKILL.
	stopGrace = 5 * time.Second
)

var supervisorHelper = reexec.Register("vm-supervisor", func([]string) error {
	port, err := openPort()
	if err != nil {
		return err
	}
	s := &supervisor{conn: channel.New(port)}
	go func() {
		for s.conn.Send(channel.Heartbeat, nil) == nil {
			time.Sleep(time.Second)
		}
	}()
	status, err := s.serve()
	if err != nil {
		err = s.conn.Send(channel.Failed, []byte(err.Error()))
	} else {
		err = s.conn.SendNumber(channel.Exited, int(status))
	}
	time.Sleep(time.Hour) // the host kills QEMU once it has read everything
	return err
})

// A supervisor runs the guest for the host: it follows the plan, and relays streams and signals.
type supervisor struct {
	conn    *channel.Conn
	plan    *channel.Plan
	streams *streams
	job     atomic.Pointer[os.Process] // the launcher, which leads a process group
}

// serve runs the plan to its end, and returns how the command ended.
func (s *supervisor) serve() (status unix.WaitStatus, err error) {
	if s.plan, err = s.conn.ReceivePlan(); err != nil {
		return 0, err
	}
	overlays, err := setUpRoot(s.plan)
	if err != nil {
		return 0, err
	}
	slog.Debug("root is set up", "shares", len(s.plan.Shares), "overlays", len(overlays))
	if s.streams, err = openStreams(s.conn, s.plan.Terminal, s.plan.User); err != nil {
		return 0, err
	}
	go s.handleFrames()
	setupErr := s.runSetupCommands()
	if setupErr == nil {
		ctx, cancel := context.WithCancel(context.Background())
		go s.sendCheckpoints(ctx, overlays)
		status, err = s.record()
		cancel()
	}
	_ = unix.Kill(-1, unix.SIGKILL) // all but init and this process; there may be none
	s.streams.drain()
	if setupErr != nil || len(overlays) == 0 {
		return status, cmp.Or(setupErr, err)
	}
	// The agent's work is sent even if the recording failed.
	return status, errors.Join(err, overlay.Send(s.conn.Stream(channel.Changes), overlays))
}

// handleFrames acts on the host's frames until the port closes.
func (s *supervisor) handleFrames() {
	for {
		kind, payload, err := s.conn.Receive()
		if err != nil {
			return
		}
		switch number := channel.Number(payload); kind {
		case channel.Stdin:
			go s.streams.writeInput(s.conn, bytes.Clone(payload))
		case channel.Resize:
			s.streams.resize(number)
		case channel.CloseOutput:
			s.streams.outputs[channel.Kind(number)].Close() // its writers get SIGPIPE; a terminal's get SIGHUP from the host
		case channel.Signal:
			s.signal(unix.Signal(number))
		case channel.Stop:
			s.signal(unix.SIGTERM)
			time.AfterFunc(stopGrace, func() {
				groups, _ := filepath.Glob(launcherGroup + "/tattle-*") // the pattern is valid
				for _, group := range groups {
					killCgroup(group)
				}
				time.AfterFunc(stopGrace, func() { killCgroup(launcherGroup) })
			})
		}
	}
}

func (s *supervisor) signal(sig unix.Signal) {
	job := s.job.Load()
	if job == nil {
		return
	}
	fromKey := sig == unix.SIGINT || sig == unix.SIGQUIT || sig == unix.SIGTSTP
	switch { // each fails if the job has exited
	case fromKey && s.streams.master != nil:
		// Have the terminal send it, as if the key were pressed: once, to its foreground group.
		_ = unix.IoctlSetInt(int(s.streams.master.Fd()), unix.TIOCSIG, int(sig))
	case sig == unix.SIGCONT:
		_ = unix.Kill(-job.Pid, sig)
	default:
		_ = job.Signal(sig)
	}
}

func killCgroup(group string) {
	_ = os.WriteFile(group+"/cgroup.kill", []byte("1"), 0) // the cgroup may have been removed
}

// asAgent gives cmd the agent's working directory, environment and credentials.
func (s *supervisor) asAgent(cmd *exec.Cmd) *exec.Cmd {
	u := s.plan.User
	cmd.Dir, cmd.Env = s.plan.Dir, s.plan.Env
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(u.UID), Gid: uint32(u.GID)}}
	return cmd
}

func (s *supervisor) runSetupCommands() error {
	for _, step := range s.plan.Setup {
		cmd := s.asAgent(exec.Command("/bin/sh", "-c", step.Run))
		cmd.Stdout, cmd.Stderr = s.streams.childEnds[2], s.streams.childEnds[2]
		if step.Root {
			cmd.SysProcAttr = nil
		}
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("the set-up command %q failed: %w", step.Run, err)
		}
	}
	return nil
}
