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

	"tattle/internal/sys/cgroup"
	"tattle/internal/sys/reexec"
)

var watchdogHelper = reexec.Register("watchdog", runWatchdog)

// A watchdog is a process that keeps the agent from being left frozen. It thaws a run's
// cgroup if the recorder is stopped, and also removes it if the recorder dies.
type watchdog struct {
	cmd *exec.Cmd
}

// startWatchdog must be called before the cgroup at path is created. The recorder counts
// as stopped once it has sent no heartbeat for maxStall.
func startWatchdog(path string, maxStall time.Duration) (*watchdog, error) {
	cmd := watchdogHelper.Command(path, maxStall.String())
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	pipe, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start watchdog: %w", err)
	}
	go sendHeartbeats(pipe, maxStall/4)
	return &watchdog{cmd}, nil
}

// sendHeartbeats writes a byte at each interval, until the watchdog has ended.
func sendHeartbeats(pipe io.Writer, interval time.Duration) {
	for range time.Tick(interval) {
		if _, err := pipe.Write([]byte{0}); err != nil {
			return
		}
	}
}

// stop ends the watchdog without any cleanup.
func (w *watchdog) stop() {
	_ = w.cmd.Process.Kill()
	_ = w.cmd.Wait() // reports the kill
}

func runWatchdog(args []string) error {
	// A signal that stops the recorder must not stop the watchdog first.
	signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	path := args[0]
	maxStall, err := time.ParseDuration(args[1])
	if err != nil {
		return err
	}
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
