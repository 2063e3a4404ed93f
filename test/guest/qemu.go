//go:build linux

package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
)

// A machine is how QEMU emulates one architecture.
type machine struct{ program, machineType, cpu, cmdline string }

var machines = map[string]machine{
	// Calibrating an emulated TSC can hang the kernel, so the frequency is given.
	"amd64": {"qemu-system-x86_64", "q35", "max", "console=ttyS0 tsc_early_khz=2000000 no_timer_check"},
	// This processor also runs 32-bit programs, and is quicker to emulate than "max".
	"arm64": {"qemu-system-aarch64", "virt", "cortex-a72", "console=ttyAMA0"},
}

// exitLine matches the line in which init reports the command's exit status.
var exitLine = regexp.MustCompile(`\nguest: exit (-?\d+)\r?\n`)

// Run boots a kernel and runs a command in it, as root. It adds its own init to
// files, and copies the console to live. It returns all that the console showed,
// and an error unless the command succeeded.
func Run(ctx context.Context, k Kernel, files *Initramfs, live io.Writer, argv ...string) (string, error) {
	image, err := k.Image()
	if err != nil {
		return "", err
	}
	if err := files.AddGo("/init", k.Arch, "build", "tattle/test/guest/init"); err != nil {
		return "", err
	}
	files.Add("/argv", []byte(strings.Join(argv, "\x00")))

	dir, err := os.MkdirTemp("", "guest")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	initrd := filepath.Join(dir, "initrd")
	if err := os.WriteFile(initrd, files.Bytes(), 0o600); err != nil {
		return "", err
	}

	m := machines[k.Arch]
	// One processor: on a busy machine, several spend their time waiting for each other.
	qemu := exec.CommandContext(ctx, m.program,
		"-machine", m.machineType, "-cpu", m.cpu, "-accel", "tcg", "-smp", "1", "-m", "2048",
		"-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-serial", "stdio",
		"-kernel", image, "-initrd", initrd, "-append", m.cmdline+" quiet panic=-1 cryptomgr.notests")
	var console strings.Builder
	qemu.Stdout = io.MultiWriter(&console, live)
	qemu.Stderr = qemu.Stdout
	qemu.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	err = qemu.Run()
	return console.String(), cmp.Or(err, commandError(console.String()))
}

// commandError returns an error unless the console shows that the command succeeded.
func commandError(console string) error {
	switch found := exitLine.FindStringSubmatch(console); {
	case found == nil:
		return errors.New("the guest stopped before its command had ended")
	case found[1] != "0":
		return fmt.Errorf("the guest's command exited with %s", found[1])
	}
	return nil
}
