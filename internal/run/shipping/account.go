//go:build linux

package shipping

import (
	"fmt"
	"log/slog"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"tattle/internal/journal"
	"tattle/internal/sys/proc"
)

// accountName is the shipper's account, if the administrator has created it.
const accountName = "tattle-shipper"

// Without that account, the shipper's uid and gid is an unused one of these. They lie
// above the ranges from which useradd and systemd allocate, below the 65532 and 65534
// that containers and daemons share, and within the 65536 ids that a container has.
const firstID, lastID = 65520, 65531

// chooseAccount returns the credentials for the shipper, which have no supplementary
// groups. No file belongs to them, so they may differ at each start. root is the
// directory of the protected stores.
func chooseAccount(root string) (syscall.Credential, error) {
	// A user who records runs has agents, and those could signal a shipper of the same uid.
	recording := journal.SystemUIDs(root)
	if account, err := user.Lookup(accountName); err == nil {
		uid, _ := strconv.Atoi(account.Uid) // 0 on an error, which is refused below
		gid, _ := strconv.Atoi(account.Gid)
		if uid == 0 || gid == 0 || slices.Contains(recording, uid) {
			return syscall.Credential{}, fmt.Errorf("the account %s must not have root's uid or gid, or record runs of its own", accountName)
		}
		slog.Debug("the shipper has a named account", "name", accountName)
		return syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, nil
	}
	running := runningUIDs()
	subUIDs, _ := os.ReadFile("/etc/subuid") // without the file, no user has any
	subGIDs, _ := os.ReadFile("/etc/subgid")
	for id := firstID; id <= lastID; id++ {
		_, noUser := user.LookupId(strconv.Itoa(id))
		_, noGroup := user.LookupGroupId(strconv.Itoa(id))
		taken := noUser == nil || noGroup == nil || running[id] || slices.Contains(recording, id) ||
			isSubordinate(string(subUIDs), id) || isSubordinate(string(subGIDs), id)
		if !taken {
			return syscall.Credential{Uid: uint32(id), Gid: uint32(id)}, nil
		}
		slog.Debug("an id for the shipper is in use", "id", id)
	}
	return syscall.Credential{}, fmt.Errorf("the ids %d to %d are all in use: create an account with `useradd --system %s`", firstID, lastID, accountName)
}

// runningUIDs returns the uids of all processes. It finds users that /etc/passwd does
// not list, such as those of containers and of a directory service.
func runningUIDs() map[int]bool {
	uids := map[int]bool{}
	entries, _ := os.ReadDir("/proc") // without /proc, the shipper cannot start anyway
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			status, _ := proc.StatusOf(pid) // the process may have exited
			for _, uid := range status.UIDs {
				uids[uid] = true
			}
		}
	}
	return uids
}

// isSubordinate reports whether the text of a subuid(5) or subgid(5) file lets some user
// run processes with id, in a user namespace.
func isSubordinate(text string, id int) bool {
	for line := range strings.Lines(text) {
		if fields := strings.Split(strings.TrimSpace(line), ":"); len(fields) == 3 {
			first, firstErr := strconv.ParseUint(fields[1], 0, 32)
			count, countErr := strconv.ParseUint(fields[2], 0, 32)
			if firstErr == nil && countErr == nil && first <= uint64(id) && uint64(id) < first+count {
				return true
			}
		}
	}
	return false
}
