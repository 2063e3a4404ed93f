//go:build kernel

package journal

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"tattle/internal/event"
)

func TestPrivilegedStoreIsReadOnlyAndPrivate(t *testing.T) {
	const user, other = 61001, 61002
	root, err := os.MkdirTemp("", "tattle")
	check(t, err)
	defer os.RemoveAll(root)
	check(t, os.Chmod(root, 0o755))
	s := SystemStore(root, user)
	check(t, s.Grant(user))
	r := finish(t, begin(t, s, event.Event{UID: user}))
	journal := filepath.Join(r.Dir, sealedFile)
	for _, c := range []struct {
		name    string
		uid     uint32
		script  string
		allowed bool
	}{
		{"the user reads the journal", user, "cat " + journal, true},
		{"another user reads it", other, "cat " + journal, false},
		{"the user reads the key", user, "cat " + filepath.Join(s.Dir, keyFile), false},
		{"the user appends", user, "echo >>" + journal, false},
		{"the user renames or changes the mode", user, "mv " + r.Dir + " " + r.Dir + "x || mv " + s.Dir + " " + s.Dir + "x || chmod 700 " + s.Dir, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			cmd := exec.Command("sh", "-c", c.script)
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: c.uid, Gid: 100}}
			if err := cmd.Run(); (err == nil) != c.allowed {
				t.Errorf("%s: got error %v, want allowed = %v", c.script, err, c.allowed)
			}
		})
	}

	own := OpenStore(t.TempDir())
	check(t, os.Chown(finish(t, begin(t, own, event.Event{ID: r.ID, UID: user, Time: 5})).Dir, user, user))
	if found, err := (Set{own, s}).Find("last"); err != nil || !found.Protected {
		t.Errorf("Find(last) beside a forgery with the same id: got %+v, %v, want the protected run", found, err)
	}
}
