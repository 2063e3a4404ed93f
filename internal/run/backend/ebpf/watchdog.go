//go:build linux

package ebpf

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"tattle/internal/sys/cgroup"
	"tattle/internal/sys/reexec"
)

var watchdogHelper = reexec.Register("watchdog", runWatchdog)

// A watchdog is a process that thaws and removes a run's cgroup if the recorder dies, so
// that the agent is never left frozen.
type watchdog struct {
	cmd  *exec.Cmd
	pipe io.Closer // its standard input, which closes when the recorder exits
}

// startWatchdog must be called before the cgroup at path is created.
func startWatchdog(path string) (*watchdog, error) {
	cmd := watchdogHelper.Command(path)
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	pipe, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start watchdog: %w", err)
	}
	return &watchdog{cmd, pipe}, nil
}

// stop ends the watchdog without any cleanup.
func (w *watchdog) stop() {
	_ = w.cmd.Process.Kill()
	_ = w.cmd.Wait() // reports the kill
}

func runWatchdog(args []string) error {
	// A signal that stops the recorder must not stop the watchdog first.
	signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	_, _ = io.Copy(io.Discard, os.Stdin) // returns when the recorder exits
	return cgroup.Teardown(args[0])
}
