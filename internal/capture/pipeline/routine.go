package pipeline

import (
	"strings"

	"tattle/internal/event"
)

// Folders whose files come with installed software, and so tell nothing of the user.
var (
	systemDirs  = []string{"/usr/lib", "/usr/lib32", "/usr/lib64", "/usr/libexec", "/usr/bin", "/usr/sbin", "/usr/share", "/usr/include", "/usr/local/lib", "/usr/local/include", "/usr/local/go", "/lib", "/lib32", "/lib64", "/bin", "/sbin", "/sys/devices", "/nix/store", "/etc/ld.so.cache", "/dev/null", "/dev/urandom"}
	packageDirs = []string{"/node_modules/", "/site-packages/", "/dist-packages/", "/__pycache__/", "/go/pkg/mod/"}
)

// routine reports whether e only reads installed software. A hidden name below
// such a folder is not routine, nor is a refusal or a home or workspace there.
func routine(e *event.Event, home, workspace string) bool {
	if e.Kind != event.File || e.Op != event.Read && e.Op != event.List || e.Blocked || e.Error != "" && e.Error != "ENOENT" {
		return false
	}
	for _, dir := range packageDirs {
		if i := strings.LastIndex(e.Target, dir); i >= 0 {
			return !strings.Contains(e.Target[i:], "/.")
		}
	}
	if within(e.Target, home) || within(e.Target, workspace) {
		return false
	}
	for _, dir := range systemDirs {
		if within(e.Target, dir) {
			return !strings.Contains(e.Target, "/.")
		}
	}
	return false
}

func within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && dir != "" && (rest == "" || rest[0] == '/')
}
