//go:build kernel

package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/test/harness"
)

func TestProtectedRunUsesOnlyRootsIndex(t *testing.T) {
	const user = 54321
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	top, err := os.MkdirTemp("", "tattle-protected")
	must(err)
	defer os.RemoveAll(top)
	home := filepath.Join(top, "home")
	store := journal.SystemStore(top, user)
	w, err := store.Create(event.AssertRedacted(&event.Event{Time: event.At(time.Now()), Kind: event.Run, Op: event.Start, Target: "honest", UID: user}))
	must(err)
	must(w.Seal())
	must(os.Mkdir(home, 0o700))
	must(os.Chown(home, user, user))
	must(os.Chmod(top, 0o755))
	must(os.Chmod(store.Dir, 0o755))
	view := func(uid uint32, want string) {
		t.Helper()
		cmd := exec.Command(harness.Tattle(t), "view", "--json", "--store", store.Dir)
		cmd.Env, cmd.Dir = []string{"HOME=" + home}, top
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}
		out, err := cmd.CombinedOutput()
		if err != nil || !strings.Contains(string(out), `"command":"`+want+`"`) || !strings.Contains(string(out), `"protected":true`) {
			t.Fatalf("view as user %d: got %s and the error %v, want a protected run with the command %q", uid, out, err, want)
		}
	}

	view(user, "honest")
	if left, _ := os.ReadDir(home); len(left) > 0 {
		t.Errorf("a protected run left %v in its user's home, want nothing", left)
	}

	// Altering the index shows whether it is read. It must be, but only while root alone
	// can write it.
	view(0, "honest")
	index := filepath.Join(w.Run().Dir, "index.db")
	data, err := os.ReadFile(index)
	must(err)
	must(os.WriteFile(index, []byte(strings.ReplaceAll(string(data), "honest", "forged")), 0))
	view(user, "forged")
	must(os.Chown(index, user, user))
	view(user, "honest")
}
