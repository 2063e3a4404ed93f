//go:build linux

package launcher

import (
	"log/slog"
	"os/exec"
	"syscall"
)

// clearSudoCache makes sudo forget the user's password, with which the agent could become
// root and alter its record. It does so for every terminal, because the one on which
// the password was typed need not be the command's: sudo can make a new one.
func clearSudoCache() {
	err := exec.Command("sudo", "-K").Run() // where sudo cannot run, the agent has no use of it either
	slog.Debug("cleared sudo's cached password", "error", err)
}

// afterSudo follows a start through sudo. It clears the cached password, and reports
// whether the agent could still use sudo to alter a record that would count as protected.
func afterSudo(o *Options) (passwordless bool) {
	clearSudoCache()
	// An enforced run cannot gain privileges.
	if o.Store != "" || o.Enforce || exec.Command("sudo", "-n", "--", "true").Run() != nil {
		return false
	}
	o.Notice("the run is not protected: sudo would make the command root without a password")
	return true
}

// needsNoPassword reports whether sudo makes u root with neither a password nor a cached one.
// The caller must be root.
func (u *sudoUser) needsNoPassword() bool {
	cmd := exec.Command("sudo", "-k", "-n", "--", "true")
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: u.credential()}
	return cmd.Run() == nil
}
