package harness

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Unpack fetches a Debian package into a directory of AGENT_CACHE, unless it is there
// already, and returns the root of its files. Installing it could start a service.
func Unpack(t testing.TB, name string) string {
	t.Helper()
	dir := filepath.Join(cmp.Or(os.Getenv("AGENT_CACHE"), "/var/tmp/tattle-agents"), name)
	root := filepath.Join(dir, "root")
	err := inLockedDir(dir, func() error {
		if _, err := os.Stat(root); err == nil {
			return nil
		}
		cmd := exec.Command("sh", "-ec", `rm -f ./*.deb; apt-get -q download "$0"; dpkg -x ./*.deb part; mv part root`, name)
		cmd.Dir = dir
		return runCommand(cmd)
	})
	if err != nil {
		t.Fatal(err)
	}
	return root
}
