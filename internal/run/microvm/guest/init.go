//go:build linux

// Package guest is tattle in the guest. It is three processes, besides the usual
// recorder: init, which only reaps; the steward, which furnishes the machine and
// talks to the host; and the launcher, which has the agent's rights.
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

// runInit ends with the steward, at which the kernel panics and QEMU exits. The
// steward cannot be init itself: init's children get no job control.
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
	cmd := stewardHelper.Command()
	cmd.Stderr, cmd.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	for pid := 0; pid != cmd.Process.Pid; {
		pid, _ = unix.Wait4(-1, nil, 0, nil) // only a signal interrupts it
	}
	return errors.New("the steward has ended")
}

// await retries while a driver is still finding its device.
func await(try func() error) (err error) {
	for range 1000 {
		if err = try(); !errors.Is(err, os.ErrNotExist) {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	return err
}

func openPort() (port *os.File, err error) {
	err = await(func() error {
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

// spare keeps the kernel from killing a process, or its later children, for memory.
func spare(pid int) error {
	return os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", pid), []byte("-1000"), 0)
}
