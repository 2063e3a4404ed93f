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

	"tattle/internal/sys/debuglog"
	"tattle/internal/sys/proc"
)

// A sudoUser is the user who ran `sudo tattle run`.
type sudoUser struct {
	uid, gid int
	groups   []int
	account  *user.User // nil if the user is not in /etc/passwd
}

var sudoIgnored bool

// IgnoreSudo makes this process run its command as root, even if sudo started it.
func IgnoreSudo() { sudoIgnored = true }

// findSudoUser returns nil unless another user made this process root with sudo.
func findSudoUser() (*sudoUser, error) {
	text := os.Getenv("SUDO_UID")
	if sudoIgnored || os.Geteuid() != 0 || text == "" || text == "0" {
		return nil, nil
	}
	uid, err := strconv.ParseUint(text, 10, 31)
	gid, gidErr := strconv.ParseUint(os.Getenv("SUDO_GID"), 10, 31)
	if err != nil || gidErr != nil {
		return nil, errors.New("SUDO_UID and SUDO_GID must both be numbers: unset them to run the command as root")
	}
	u := &sudoUser{uid: int(uid), gid: int(gid), groups: []int{int(gid)}}
	if u.account, _ = user.LookupId(text); u.account != nil {
		ids, _ := u.account.GroupIds() // on an error, fewer groups only grant less access
		for _, id := range ids {
			if group, err := strconv.Atoi(id); err == nil && group != u.gid {
				u.groups = append(u.groups, group)
			}
		}
	}
	return u, nil
}

// credential returns what starts a child of root as u.
func (u *sudoUser) credential() *syscall.Credential {
	credential := &syscall.Credential{Uid: uint32(u.uid), Gid: uint32(u.gid)}
	for _, group := range u.groups {
		credential.Groups = append(credential.Groups, uint32(group))
	}
	return credential
}

// ParentIsSudo tells `sudo tattle` from a tattle in a shell that sudo started.
func ParentIsSudo() bool {
	parent, err := proc.StatusOf(os.Getppid())
	return err == nil && parent.Name == "sudo"
}

// RestoreEnvironment undoes what sudo did to the environment of `sudo tattle
// run`, so that the command, the config and the store are the invoking user's.
// It does nothing in any other case.
func RestoreEnvironment() {
	u, _ := findSudoUser() // Start reports the error
	if u == nil {
		return
	}
	if u.account != nil {
		os.Setenv("HOME", u.account.HomeDir)
		os.Setenv("USER", u.account.Username)
		os.Setenv("LOGNAME", u.account.Username)
	}
	os.Unsetenv("MAIL")
	// sudo itself still has the environment that it was called with.
	if ParentIsSudo() {
		reset := []string{"HOME", "USER", "LOGNAME", "SHELL", "PATH"}
		for _, variable := range proc.Strings(os.Getppid(), "environ") {
			name, value, _ := strings.Cut(variable, "=")
			if _, kept := os.LookupEnv(name); !kept || slices.Contains(reset, name) {
				os.Setenv(name, value)
			}
		}
		// That may have restored TATTLE_DEBUG, which the command must not inherit.
		debuglog.Start("main")
	}
}

// DropSudo permanently drops root for the user who called sudo, if there is one.
func DropSudo() error {
	u, err := findSudoUser()
	if u == nil {
		return err
	}
	if err := errors.Join(syscall.Setgroups(u.groups), syscall.Setresgid(u.gid, u.gid, u.gid), syscall.Setresuid(u.uid, u.uid, u.uid)); err != nil {
		return fmt.Errorf("leave root: %w", err)
	}
	unsetSudoVariables()
	return nil
}

// spawnFor starts a recorder as root, and then permanently drops root for u. The socket
// is created with u's credentials, so the recorder treats the launcher like any other
// caller.
func spawnFor(u *sudoUser) (*recorderConn, error) {
	become := func(saved int) error {
		if err := syscall.Setresuid(u.uid, u.uid, saved); err != nil {
			return fmt.Errorf("become user %d: %w", u.uid, err)
		}
		return nil
	}
	if err := errors.Join(syscall.Setgroups(u.groups), syscall.Setresgid(u.gid, u.gid, u.gid), become(0)); err != nil {
		return nil, fmt.Errorf("leave root: %w", err)
	}
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	if err := errors.Join(syscall.Setresuid(0, 0, 0), syscall.Setresgid(0, 0, 0)); err != nil {
		return nil, fmt.Errorf("return to root: %w", err)
	}
	conn, err := spawn(ours, theirs)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(syscall.Setresgid(u.gid, u.gid, u.gid), become(u.uid)); err != nil {
		conn.close()
		return nil, fmt.Errorf("leave root: %w", err)
	}
	unsetSudoVariables()
	conn.bySudo = true
	return conn, nil
}

func unsetSudoVariables() {
	for _, name := range []string{"SUDO_UID", "SUDO_GID", "SUDO_USER", "SUDO_COMMAND", "SUDO_HOME", "SUDO_TTY"} {
		os.Unsetenv(name)
	}
}
