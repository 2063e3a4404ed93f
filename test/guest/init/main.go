//go:build linux

// Init is a guest's first process. It sets up mounts and loopback, runs the command
// in /argv, and powers off.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/sys/unix"
)

func main() {
	if os.Getpid() != 1 {
		fmt.Fprintln(os.Stderr, "init: this runs only as a guest's first process")
		os.Exit(2)
	}
	if err := run(); err != nil {
		fmt.Println("init:", err)
	}
	_ = unix.IoctlSetInt(1, unix.TCSBRK, 1) // waits for the console to drain, if it can
	fmt.Println("init:", unix.Reboot(unix.LINUX_REBOOT_CMD_POWER_OFF))
}

func run() error {
	if err := errors.Join(leaveRootfs(), mountAll(), bringUpLoopback()); err != nil {
		return err
	}
	words, err := os.ReadFile("/argv")
	if err != nil {
		return err
	}
	argv := strings.Split(string(words), "\x00")
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = []string{"PATH=/bin", "HOME=/tmp"}
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stdout
	if err := cmd.Start(); err != nil {
		return err
	}
	// init must also reap orphans.
	var status unix.WaitStatus
	for pid := 0; pid != cmd.Process.Pid; {
		pid, _ = unix.Wait4(-1, &status, 0, nil) // only a signal interrupts it
	}
	fmt.Printf("\nguest: exit %d\n", status.ExitStatus())
	return nil
}

// leaveRootfs mounts the root over itself, as a sandbox cannot pivot away from
// the kernel's very first mount.
func leaveRootfs() error {
	return errors.Join(
		os.MkdirAll("/root", 0o700), unix.Mount("/", "/root", "", unix.MS_BIND, ""),
		unix.Chdir("/root"), unix.Mount(".", "/", "", unix.MS_MOVE, ""), unix.Chroot("."))
}

func mountAll() error {
	for _, m := range [][2]string{
		{"proc", "/proc"}, {"sysfs", "/sys"}, {"cgroup2", "/sys/fs/cgroup"}, {"devtmpfs", "/dev"},
		{"devpts", "/dev/pts"}, {"tmpfs", "/tmp"}, {"tmpfs", "/var/tmp"}, {"tmpfs", "/mnt"},
	} {
		if err := errors.Join(os.MkdirAll(m[1], 0o755), unix.Mount(m[0], m[1], m[0], 0, "")); err != nil {
			return fmt.Errorf("mount %s: %w", m[1], err)
		}
	}
	return nil
}

func bringUpLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	lo, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	lo.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, lo)
}
