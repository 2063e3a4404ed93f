//go:build linux

package proxy

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// A client is the other end of a connection to the proxy. The fields other than addr are
// zero if they could not be found.
type client struct {
	addr    string
	socket  int64  // its inode
	pid     int    // set if a descendant of the launcher holds the socket
	program string // that process's executable
}

// findClient identifies the socket and the process that connected from addr.
func (s *server) findClient(addr, proxyAddr string) client {
	c := client{addr: addr, socket: s.socketInode(netip.MustParseAddrPort(addr), netip.MustParseAddrPort(proxyAddr))}
	if c.socket == 0 {
		return c
	}
	if c.pid = descendantWithFile(s.launcher, fmt.Sprintf("socket:[%d]", c.socket)); c.pid != 0 {
		c.program, _ = os.Readlink(fmt.Sprintf("/proc/%d/exe", c.pid))
	}
	return c
}

// descendantWithFile returns the first descendant of pid that has file open, or 0. file is
// the target of a link in /proc/PID/fd.
func descendantWithFile(pid int, file string) int {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for field := range strings.FieldsSeq(string(children)) {
			child, _ := strconv.Atoi(field)
			if hasOpen(child, file) {
				return child
			}
			if found := descendantWithFile(child, file); found != 0 {
				return found
			}
		}
	}
	return 0
}

func hasOpen(pid int, file string) bool {
	dir := fmt.Sprintf("/proc/%d/fd", pid)
	fds, _ := os.ReadDir(dir)
	for _, fd := range fds {
		if target, _ := os.Readlink(filepath.Join(dir, fd.Name())); target == file {
			return true
		}
	}
	return false
}
