//go:build linux

package ebpf

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/hold"
	"tattle/internal/sys/cgroup"
	"tattle/internal/sys/debuglog"
	"tattle/internal/sys/reexec"
)

var watchdogHelper = reexec.Register("watchdog", runWatchdog)

// A watchdog is a process that keeps the agent from being left frozen or held. It thaws a run's
// cgroup if the recorder is stopped, and also removes it if the recorder dies. It is also the
// standby for held calls.
type watchdog struct {
	cmd     *exec.Cmd
	pipe    io.Closer
	standby *hold.Standby
	holder  *hold.Holder // has taken over standby, if it is set
}

// standbyFD is the watchdog's descriptor for hold.RunStandby.
const standbyFD = 3

// startWatchdog must be called before the cgroup at path is created. The recorder counts
// as stopped once it has sent no heartbeat for maxStall.
func startWatchdog(path string, maxStall time.Duration) (*watchdog, error) {
	standby, socket, err := hold.NewStandby()
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	cmd := watchdogHelper.Command(path, maxStall.String())
	cmd.Stderr, cmd.ExtraFiles = os.Stderr, []*os.File{socket}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	pipe, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start watchdog: %w", err), standby.Close())
	}
	go sendHeartbeats(pipe, maxStall/4)
	return &watchdog{cmd: cmd, pipe: pipe, standby: standby}, nil
}

// sendHeartbeats writes a byte at each interval, until the watchdog has ended.
func sendHeartbeats(pipe io.Writer, interval time.Duration) {
	for range time.Tick(interval) {
		if _, err := pipe.Write([]byte{0}); err != nil {
			return
		}
	}
}

// stop ends the watchdog without any cleanup. If processes are left that have the hold filter, the
// watchdog stays until they have exited.
func (w *watchdog) stop() {
	switch {
	case w.cmd.ProcessState != nil: // it has been stopped already
		return
	case w.holder == nil:
		w.standby.Close()
	case w.holder.InUse():
		w.pipe.Close()
		go func() { _ = w.cmd.Wait() }()
		return
	}
	_ = w.cmd.Process.Kill()
	_ = w.cmd.Wait() // reports the kill
}

func runWatchdog(args []string) error {
	// A signal that stops the recorder must not stop the watchdog first.
	signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGPIPE)
	maxStall, err := time.ParseDuration(args[1])
	if err != nil {
		return err
	}
	standby := make(chan error)
	go func() { standby <- hold.RunStandby(standbyFD, maxStall) }()
	if err := watchCgroup(args[0], maxStall); err != nil {
		fmt.Fprintln(os.Stderr, "tattle: watchdog:", err)
	}
	// The standby may go on for days, and whoever reads standard error must not wait for it.
	debuglog.Stop()
	os.Stderr.Close()
	return <-standby
}

// watchCgroup returns once the recorder has ended, and the cgroup at path has been removed.
func watchCgroup(path string, maxStall time.Duration) error {
	var heartbeats [64]byte
	for {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(unix.Stdin), Events: unix.POLLIN}}, int(maxStall.Milliseconds()))
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if ready == 0 {
			_ = cgroup.Thaw(path) // it may not have been created yet
		} else if _, err := os.Stdin.Read(heartbeats[:]); err != nil { // the recorder has exited
			return cgroup.Teardown(path)
		}
	}
}
