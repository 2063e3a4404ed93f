//go:build linux

package recorder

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

var keeperHelper = reexec.Register("keeper", keep)

// A keeper is a process that dissolves a run's cgroup if the recorder dies, so
// that the agent is never left frozen.
type keeper struct {
	cmd  *exec.Cmd
	pipe io.Closer
}

// startKeeper is called before the cgroup at path is made.
func startKeeper(path string) (*keeper, error) {
	cmd := keeperHelper.Command(path)
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	pipe, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start keeper: %w", err)
	}
	return &keeper{cmd, pipe}, nil
}

// dismiss ends a keeper whose cgroup the recorder has dissolved itself.
func (k *keeper) dismiss() {
	_ = k.cmd.Process.Kill()
	_ = k.cmd.Wait() // reports the kill
}

func keep(args []string) error {
	// Whatever asks the recorder to stop must not take its keeper first.
	signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	_, _ = io.Copy(io.Discard, os.Stdin) // ends with the recorder
	return cgroup.Dissolve(args[0])
}
