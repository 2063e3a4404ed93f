// Package harness runs the built tattle in end-to-end tests: on a real agent or
// any other command, against the scripted model, cut off from the network.
//
// The function Tattle needs no privilege, and a Box needs root. Run such tests with -count=1, as
// the test cache cannot see that the binary changed.
package harness

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
)

// Tattle returns the path of the tattle binary, which every user may run. It is
// built once, unless TATTLE_BIN names one.
func Tattle(t testing.TB) string {
	t.Helper()
	bin, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return bin
}

var build = sync.OnceValues(func() (string, error) {
	if bin := os.Getenv("TATTLE_BIN"); bin != "" {
		return filepath.Abs(bin)
	}
	out, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("find the module: %w", err)
	}
	// The path is the same each time, so that go build can skip the link.
	root := filepath.Dir(strings.TrimSpace(string(out)))
	dir := filepath.Join(os.TempDir(), fmt.Sprintf("tattle-test-%d-%.4x", os.Getuid(), sha256.Sum256([]byte(root))))
	bin := filepath.Join(dir, "tattle")
	return bin, inLockedDir(dir, func() error {
		cmd := exec.Command("go", "build", "-C", root, "-buildvcs=false", "-o", bin, "./cmd/tattle")
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
		return runCommand(cmd)
	})
})

// inLockedDir makes dir and runs f while no other test process works in it. As
// programs are run from there, it refuses a directory that another user made.
func inLockedDir(dir string, f func() error) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	var stat unix.Stat_t
	if err := unix.Fstat(int(lock.Fd()), &stat); err != nil {
		return err
	}
	if stat.Uid != 0 && int(stat.Uid) != os.Getuid() {
		return fmt.Errorf("%s belongs to another user: remove it", dir)
	}
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); err != nil {
		return fmt.Errorf("lock %s: %w", dir, err)
	}
	return f()
}

func runCommand(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}
