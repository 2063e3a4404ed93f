//go:build linux

package launcher

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"tattle/internal/sys/proc"
)

// An invoker is the user who typed `sudo tattle run`.
type invoker struct {
	uid, gid int
	groups   []int
	account  *user.User // nil if the user is not in /etc/passwd
}

// sudoInvoker returns nil unless another user made this process root with sudo.
func sudoInvoker() (*invoker, error) {
	text := os.Getenv("SUDO_UID")
	if os.Geteuid() != 0 || text == "" || text == "0" {
		return nil, nil
	}
	uid, err := strconv.ParseUint(text, 10, 31)
	gid, gidErr := strconv.ParseUint(os.Getenv("SUDO_GID"), 10, 31)
	if err != nil || gidErr != nil {
		return nil, errors.New("SUDO_UID and SUDO_GID must both be numbers: unset them to run the command as root")
	}
	v := &invoker{uid: int(uid), gid: int(gid), groups: []int{int(gid)}}
	if v.account, _ = user.LookupId(text); v.account != nil {
		ids, _ := v.account.GroupIds() // fewer groups grant less
		for _, id := range ids {
			if group, err := strconv.Atoi(id); err == nil && group != v.gid {
				v.groups = append(v.groups, group)
			}
		}
	}
	return v, nil
}

// RestoreEnvironment undoes what sudo did to the environment of `sudo tattle
// run`, so that the command, the config and the store are the invoking user's.
// It does nothing in any other case.
func RestoreEnvironment() {
	v, _ := sudoInvoker() // Start reports a fault
	if v == nil {
		return
	}
	if v.account != nil {
		os.Setenv("HOME", v.account.HomeDir)
		os.Setenv("USER", v.account.Username)
		os.Setenv("LOGNAME", v.account.Username)
	}
	os.Unsetenv("MAIL")
	// sudo itself still has the environment that it was called with.
	if parent, err := proc.StatusOf(os.Getppid()); err == nil && parent.Name == "sudo" {
		reset := []string{"HOME", "USER", "LOGNAME", "SHELL", "PATH"}
		for _, variable := range proc.Strings(os.Getppid(), "environ") {
			name, value, _ := strings.Cut(variable, "=")
			if _, kept := os.LookupEnv(name); !kept || slices.Contains(reset, name) {
				os.Setenv(name, value)
			}
		}
	}
}

// LeaveSudo makes this process, for good, the user who called sudo, if one did.
func LeaveSudo() error {
	v, err := sudoInvoker()
	if v == nil {
		return err
	}
	if err := errors.Join(syscall.Setgroups(v.groups), syscall.Setresgid(v.gid, v.gid, v.gid), syscall.Setresuid(v.uid, v.uid, v.uid)); err != nil {
		return fmt.Errorf("leave root: %w", err)
	}
	return nil
}

// spawnFor starts a recorder as root, and then becomes the invoker for good. To
// the recorder, this is a caller like any other.
func spawnFor(v *invoker) (*link, error) {
	become := func(saved int) error {
		if err := syscall.Setresuid(v.uid, v.uid, saved); err != nil {
			return fmt.Errorf("become user %d: %w", v.uid, err)
		}
		return nil
	}
	if err := errors.Join(syscall.Setgroups(v.groups), syscall.Setresgid(v.gid, v.gid, v.gid), become(0)); err != nil {
		return nil, fmt.Errorf("leave root: %w", err)
	}
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	if err := errors.Join(syscall.Setresuid(0, 0, 0), syscall.Setresgid(0, 0, 0)); err != nil {
		return nil, fmt.Errorf("return to root: %w", err)
	}
	l, err := spawn(ours, theirs)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(syscall.Setresgid(v.gid, v.gid, v.gid), become(v.uid)); err != nil {
		l.close()
		return nil, fmt.Errorf("leave root: %w", err)
	}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); slices.Contains(sudoVariables, name) {
			os.Unsetenv(name)
		}
	}
	return l, nil
}

var sudoVariables = []string{"SUDO_UID", "SUDO_GID", "SUDO_USER", "SUDO_COMMAND", "SUDO_HOME", "SUDO_TTY"}
