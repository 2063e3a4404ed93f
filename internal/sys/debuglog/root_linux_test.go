//go:build kernel

package debuglog_test

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestRootDoesNotOpenACallersFile(t *testing.T) {
	for name, caller := range map[string]string{"sudo": "SUDO_UID=1000", "doas": "DOAS_USER=alice"} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			got := run(t, parent, dir, "TATTLE_DEBUG="+filepath.Join(dir, "debug.log"), caller)
			checkRoles(t, "standard error", got, "parent", "child")
			checkEmpty(t, dir)
			if n := strings.Count(got, "the debug log goes to standard error"); n != 1 {
				t.Errorf("got %d notices, want 1, in:\n%s", n, got)
			}
		})
	}
}

func TestRootOpensItsOwnFile(t *testing.T) {
	name := filepath.Join(t.TempDir(), "debug.log")
	run(t, parent, "/", "TATTLE_DEBUG="+name, "SUDO_UID=0")
	checkRoles(t, name, read(t, name), "parent", "child")
}
