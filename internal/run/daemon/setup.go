//go:build linux

package daemon

import (
	"bytes"
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

//go:embed tattle.service
var unit string

const (
	service  = "tattle.service"
	unitPath = "/etc/systemd/system/" + service
	// A package installs the first binary, and Install the second.
	packagedBinary = "/usr/bin/tattle"
	localBinary    = "/usr/local/bin/tattle"
)

// Unit returns the systemd unit that Install would write.
func Unit() string { return strings.ReplaceAll(unit, packagedBinary, binary()) }

func binary() string {
	if self, _ := os.Executable(); self == packagedBinary {
		return packagedBinary
	}
	return localBinary
}

// Install installs this build as the machine's daemon and starts it. It calls report
// after each step, and may be repeated to upgrade.
func Install(report func(string)) error {
	if err := checkSystemd(); err != nil {
		return err
	}
	// Root must not run a file that a user could replace.
	if self, _ := os.Executable(); self != binary() {
		program, err := os.ReadFile("/proc/self/exe")
		if err == nil {
			err = replaceFile(localBinary, program, 0o755)
		}
		if err != nil {
			return fmt.Errorf("install %s: %w", localBinary, err)
		}
		report("installed " + localBinary)
	}
	if err := replaceFile(unitPath, []byte(Unit()), 0o644); err != nil {
		return fmt.Errorf("install %s: %w", unitPath, err)
	}
	report("installed " + unitPath)
	for _, args := range [][]string{{"daemon-reload"}, {"enable", service}, {"restart", service}} {
		if err := systemctl(args...); err != nil {
			return err
		}
	}
	report("started " + service)
	return nil
}

// Uninstall stops the daemon and removes its unit. The runs and the binary stay.
func Uninstall(report func(string)) error {
	if err := checkSystemd(); err != nil {
		return err
	}
	if _, err := os.Stat(unitPath); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is nothing to remove: %s does not exist", unitPath)
	}
	if err := systemctl("disable", "--now", service); err != nil {
		return err
	}
	if err := os.Remove(unitPath); err != nil {
		return err
	}
	report("stopped " + service + " and removed " + unitPath)
	return systemctl("daemon-reload")
}

func checkSystemd() error {
	if os.Geteuid() != 0 {
		// sudo has a PATH of its own, without the directory that go install uses.
		self, _ := os.Executable()
		return fmt.Errorf("this needs root: run it again with `sudo %s` in place of `tattle`", cmp.Or(self, "tattle"))
	}
	// This is the test that sd_booted(3) makes.
	if _, err := os.Stat("/run/systemd/system"); err != nil {
		return errors.New("systemd is not running here: have your init system run `tattle daemon` as root, or use `tattle run --sudo`")
	}
	return nil
}

func systemctl(args ...string) error {
	if out, err := exec.Command("systemctl", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("systemctl %s: %w\n%s", strings.Join(args, " "), err, bytes.TrimSpace(out))
	}
	return nil
}

// replaceFile writes a file atomically. It works even for a binary that is running.
func replaceFile(path string, data []byte, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	f, err := os.CreateTemp(filepath.Dir(path), ".tattle")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.Write(data)
	if err := errors.Join(err, f.Chmod(mode), f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}
