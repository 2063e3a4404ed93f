//go:build linux

package recorder

import (
	"os"
	"os/user"
	"strconv"
)

// hasSudoCache reports whether sudo has a file of time stamps for a user, and so may
// remember their password. Only root can look.
func hasSudoCache(uid int) bool {
	for _, dir := range []string{"/run/sudo/ts", "/run/sudo-rs/ts", "/var/db/sudo/ts", "/var/lib/sudo/ts"} {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			// The file has the user's id or, in older versions of sudo, their name.
			id := entry.Name()
			if account, err := user.Lookup(id); err == nil {
				id = account.Uid
			}
			if id == strconv.Itoa(uid) {
				return true
			}
		}
	}
	return false
}
