//go:build linux

package ptrace

import (
	"os"
	"strconv"
	"strings"
)

// procField returns the value of a "Name: value" line in /proc/TID/FILE, or "".
func procField(tid int, file, name string) string {
	text, _ := os.ReadFile("/proc/" + strconv.Itoa(tid) + "/" + file) // the thread may have exited
	_, rest, _ := strings.Cut(string(text), "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}
