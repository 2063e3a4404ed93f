//go:build kernel

package cli

import (
	"archive/zip"
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"tattle/internal/event"
	"tattle/test/harness"
	"tattle/test/sample"
)

// The list's cache of a protected run is read only while root alone can write it.
func TestListOfProtectedRuns(t *testing.T) {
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
	store, home := filepath.Join(top, "store"), filepath.Join(top, "home")
	run := sample.BeginAs(t, store, event.Event{Time: event.At(sample.Start), UID: user})
	run.Prompt("honest")
	run.End("")
	must(exec.Command("chmod", "-R", "a+rX", top).Run())
	must(os.Mkdir(home, 0o700))
	must(os.Chown(home, user, user))
	list := func(uid uint32, prompt string) {
		t.Helper()
		cmd := exec.Command(harness.Tattle(t), "runs", "--json", "--store", store)
		cmd.Env, cmd.Dir = []string{"HOME=" + home}, top
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}
		if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), `"protected":true`) || !strings.Contains(string(out), `"prompt":"`+prompt+`"`) {
			t.Fatalf("runs as user %d: got %s and the error %v, want a protected run with the prompt %q", uid, out, err, prompt)
		}
	}
	list(user, "honest")
	if left, _ := os.ReadDir(home); len(left) > 0 {
		t.Errorf("a protected run left %v in its user's home, want nothing", left)
	}

	list(0, "honest")
	cache := filepath.Join(run.Dir, "list.zip")
	honest, err := zip.OpenReader(cache)
	must(err)
	defer honest.Close()
	var forged bytes.Buffer
	archive := zip.NewWriter(&forged)
	row, err := archive.Create("row")
	must(err)
	_, err = row.Write([]byte(`{"prompt":"forged"}`))
	must(errors.Join(err, archive.SetComment(honest.Comment), archive.Close(), os.WriteFile(cache, forged.Bytes(), 0)))
	list(user, "forged")
	must(os.Chown(cache, user, user))
	list(user, "honest")
}
