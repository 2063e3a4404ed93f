//go:build linux

// Package guest is the side of a microVM run that runs inside the guest. Besides the usual
// recorder, it has three processes:
//
//   - init loads the kernel modules, and then only reaps orphans;
//   - the supervisor sets up the root file system, and talks to the host;
//   - the launcher runs the command, with the agent's credentials.
package guest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/run/microvm/channel"
	"tattle/internal/sys/reexec"
)

// Init is the guest's first process.
var Init = reexec.Register("vm-init", runInit)

// runInit returns when the supervisor exits. The kernel then panics, and QEMU exits. The
// supervisor cannot be init itself, because the process group of a child of init counts as
// orphaned, and so gets no job control.
func runInit([]string) error {
	if os.Getpid() != 1 {
		return errors.New("this runs only as a guest's first process")
	}
	if err := mountAll("/", kernelMounts); err != nil {
		return err
	}
	modules, _ := filepath.Glob(channel.ModulesDir + "/*") // the pattern is valid
	for _, module := range modules {
		image, err := os.ReadFile(module)
		if err == nil {
			err = unix.InitModule(image, "")
		}
		if err != nil {
			return fmt.Errorf("load %s, which must be this kernel's own: %w", module, err)
		}
	}
	cmd := supervisorHelper.Command()
	cmd.Stderr, cmd.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	for pid := 0; pid != cmd.Process.Pid; {
		pid, _ = unix.Wait4(-1, nil, 0, nil) // only a signal interrupts it
	}
	return errors.New("the supervisor has exited")
}

// retryUntilExists retries try for 10 s while it fails with ErrNotExist, as it does until a
// driver has found its device.
func retryUntilExists(try func() error) (err error) {
	for range 1000 {
		if err = try(); !errors.Is(err, os.ErrNotExist) {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	return err
}

func openPort() (port *os.File, err error) {
	err = retryUntilExists(func() error {
		ports, _ := filepath.Glob("/dev/vport*p1") // the pattern is valid
		if len(ports) == 0 {
			return os.ErrNotExist
		}
		port, err = os.OpenFile(ports[0], os.O_RDWR, 0)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("open the port to the host, which needs virtio_mmio and virtio_console (see vm.modules): %w", err)
	}
	return port, nil
}

// exemptFromOOMKiller protects a process, and the children that it starts later, from the OOM killer.
func exemptFromOOMKiller(pid int) error {
	return os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", pid), []byte("-1000"), 0)
}
