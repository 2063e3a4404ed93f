package sandbox

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/sys/proc"
)

// identity maps ids to themselves: all of them for root, and else the one that a user may.
func identity(own int, table string) (ranges []syscall.SysProcIDMap) {
	if os.Getuid() != 0 {
		return []syscall.SysProcIDMap{{ContainerID: own, HostID: own, Size: 1}}
	}
	text, _ := os.ReadFile(table) // without it there are no user namespaces, as the clone will say
	for line := range strings.Lines(string(text)) {
		var first, outside, size int
		if _, err := fmt.Sscan(line, &first, &outside, &size); err == nil {
			ranges = append(ranges, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: size})
		}
	}
	return ranges
}

// restriction names the setting that keeps this user from using namespaces, or returns "".
func restriction() string {
	for _, s := range []struct {
		name, value, remedy string
		rootToo             bool
	}{
		{"user.max_user_namespaces", "0", "raise it with sysctl", true},
		{"user.max_mnt_namespaces", "0", "raise it with sysctl", true},
		{"user.max_net_namespaces", "0", "raise it with sysctl", true},
		{"kernel.unprivileged_userns_clone", "0", "set it to 1 with sysctl", false},
		{"kernel.apparmor_restrict_unprivileged_userns", "1", "give tattle the AppArmor profile in docs/enforcement.md", false},
	} {
		value, _ := os.ReadFile("/proc/sys/" + strings.ReplaceAll(s.name, ".", "/"))
		if strings.TrimSpace(string(value)) == s.value && (s.rootToo || os.Getuid() != 0) {
			return fmt.Sprintf("%s is %s: %s", s.name, s.value, s.remedy)
		}
	}
	return ""
}

// End ends every process of the run, whoever its parent has become. It allows
// them grace between SIGTERM and SIGKILL.
func (g *Guard) End(grace time.Duration) {
	const pause, patience = 10 * time.Millisecond, 5 * time.Second
	if grace > 0 {
		g.signal(unix.SIGTERM)
	}
	for deadline := time.Now().Add(grace); time.Now().Before(deadline) && g.signal(0) > 0; {
		time.Sleep(5 * pause)
	}
	// Each round also catches what the last one's victims forked.
	for deadline := time.Now().Add(patience); g.signal(unix.SIGKILL) > 0 && time.Now().Before(deadline); {
		time.Sleep(pause)
	}
}

// signal returns how many living processes it reached.
func (g *Guard) signal(sig unix.Signal) (count int) {
	if g.userns == nil {
		return 0
	}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || !g.holds(pid) {
			continue
		}
		p, _ := os.FindProcess(pid) // from here on the pid cannot come to mean another
		if g.holds(pid) && proc.Alive(pid) && !errors.Is(p.Signal(sig), os.ErrProcessDone) {
			count++
		}
		_ = p.Release()
	}
	return count
}

// holds reports whether a process is in the run's user namespace, or in one
// below it. No process can leave those.
func (g *Guard) holds(pid int) bool {
	var ours, theirs unix.Stat_t
	if unix.Fstat(int(g.userns.Fd()), &ours) != nil {
		return false
	}
	fd, err := unix.Open("/proc/"+strconv.Itoa(pid)+"/ns/user", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	for err == nil {
		child := fd
		found := unix.Fstat(child, &theirs) == nil && theirs.Ino == ours.Ino && theirs.Dev == ours.Dev
		if !found {
			fd, err = unix.IoctlRetInt(child, unix.NS_GET_PARENT)
		}
		if unix.Close(child); found {
			return true
		}
	}
	return false
}
