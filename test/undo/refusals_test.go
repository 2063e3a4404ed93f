//go:build kernel

package undo

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tattle/test/harness"
)

func TestUndoRefusesWhatItCannotTrust(t *testing.T) {
	inModes(t, []mode{rootless}, func(_ *testing.T, u *user) {
		u.sh("echo mine >notes; mkdir sub")
		live := u.startRun("rm notes; touch ../began; until [ -e ../end ]; do sleep 0.05; done")
		u.Until("the run has begun", func() bool { _, err := os.Stat(u.home + "/began"); return err == nil })
		u.Expect(u.tattle("undo", "--yes"), 1, "it is live")
		u.sh("touch ../end")
		u.Expect(live.Result(), 0, "")
		run := u.LastOf(u.account)
		store := strings.TrimSuffix(run.Dir, "/runs/"+run.ID)

		u.Expect(u.tattle("undo"), 1, "there is no terminal to ask on")
		u.Expect(u.tattle("undo", "--dry-run"), 0, "")
		u.Expect(u.tattle("redo", "--yes"), 1, "no undo to take back")
		u.Expect(u.RunAs(u.account, "env", "-C", "project/sub", u.Bin, "undo", "--yes"), 1, "not in this directory")
		u.Expect(u.tattle("export", "-o", u.temp+"/run.jsonl"), 0, "")
		u.Expect(u.tattle("undo", u.temp+"/run.jsonl", "--yes"), 1, "an exported run")
		u.Expect(u.RunAs(harness.Root, u.Bin, "--store", store, "undo", run.ID, "--yes"), 1, "another user's")
		u.Expect(u.RunAs(harness.Root, "unshare", "--uts", "sh", "-c", `hostname elsewhere; exec "$@"`, "sh", u.Bin, "--store", store, "undo", run.ID, "--yes"), 1, "another machine")
		u.sh("cp -a " + store + " " + u.temp + "/copy; cd " + u.temp + "/copy/runs/*; chmod u+w ./*; for f in *.zst; do echo forged | dd of=$f bs=1 seek=$(($(wc -c <$f) * 3 / 4)) conv=notrunc; done")
		u.Expect(u.tattle("--store", u.temp+"/copy", "undo", "--yes"), 1, "its record is damaged")
		u.sh("test ! -e notes")

		// Under sudo, undo has the user's rights and no more.
		u.OK(harness.Root, "chown", "root", u.home+"/project")
		u.Expect(u.RunAs(u.account, inProject("sudo", u.Bin, "undo", "--yes")...), 1, "was left")
		u.sh("test ! -e notes")
		u.OK(harness.Root, "chown", "--reference", u.home, u.home+"/project")
		u.Expect(u.RunAs(u.account, inProject("sudo", u.Bin, "undo", "--yes")...), 0, "")
		u.sh("test -O notes")
	})
}

func TestRootRestoresOwnersButOnlyFromItsOwnStore(t *testing.T) {
	inModes(t, []mode{asRoot}, func(t *testing.T, u *user) {
		const owners = "stat -c '%n %u:%g %a' d d/f d/l e"
		want := u.sh("mkdir d; echo f >d/f; ln -s f d/l; echo e >e; chown -Rh 1234:5678 d e; chmod 4755 d/f; " + owners)
		u.record("rm -r d; echo more >>e")
		run := u.LastOf(u.account)
		u.Must(os.Chown(run.Dir, 1234, 0))
		u.Expect(u.tattle("undo", "--yes"), 1, "could have forged it")
		u.Must(os.Chown(run.Dir, 0, 0))
		u.Expect(u.tattle("undo", "--yes"), 0, "")
		if got := u.sh(owners); got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	})
}

func TestLastIsTheRunOfAWorkspaceThatIsGone(t *testing.T) {
	inModes(t, []mode{rootless}, func(_ *testing.T, u *user) {
		u.sh("T=" + u.Bin + `; mkdir real other; ln -s real link; echo mine >real/notes; cd link
			$T run -- rm -r "$(pwd -P)"
			env -C "$OLDPWD/other" $T run -- touch later
			$T undo --yes
			test -e "$OLDPWD/real/notes"`)
	})
}

func TestUndoAmongMounts(t *testing.T) {
	inModes(t, []mode{asRoot}, func(t *testing.T, u *user) {
		u.sh("mkdir disk d; mount -t tmpfs -o size=256k x disk; echo 1 | tee d/moved bound ../real; mount --bind ../real bound")
		u.sh("seq 9000 >disk/linked; ln disk/linked disk/link")
		u.record("mv d disk; echo 2 >bound; echo 2 >disk/linked")
		u.sh("echo mine >>disk/d/moved; ! cat /dev/zero >disk/filler")
		u.Expect(u.tattle("undo", "--yes", "--path", "disk/linked"), 1, "no space left")
		u.sh(`test "$(cat disk/linked)" = 2; rm disk/filler`)
		u.Expect(u.tattle("undo", "--yes"), 0, "")
		if got, want := u.sh("cat d/moved bound; ls -A disk; wc -l <disk/link"), "1\nmine\n1\nlink\nlinked\n9000\n"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestUndoNamesConflictsAndWhatItCannotUndo(t *testing.T) {
	inModes(t, []mode{rootless}, func(t *testing.T, u *user) {
		server := u.Listen("127.0.0.1:5432")
		defer server.Close()
		u.sh("echo 1 >a; echo 1 >b")
		u.record("echo 2 >a; rm b; bash -c 'echo DROP >/dev/tcp/127.0.0.1/5432'")
		u.sh("echo mine >a")
		out := u.Expect(u.tattle("undo", "--dry-run"), 1, "--force").Stdout
		for _, want := range []string{"restore   b\n", "conflict  a: it was changed since", "handed to another process: 127.0.0.1:5432\n"} {
			if !strings.Contains(out, want) {
				t.Errorf("got\n%s\nwant %q in it", out, want)
			}
		}
		type result struct {
			Applied bool
			Changes []struct{ Path, Action string }
		}
		var got result
		u.Must(json.Unmarshal([]byte(u.Expect(u.tattle("undo", "--force", "--yes", "--json"), 0, "").Stdout), &got))
		want := result{true, []struct{ Path, Action string }{{u.home + "/project/a", "overwrite"}, {u.home + "/project/b", "restore"}}}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("--json mismatch (-want +got):\n%s", diff)
		}
		u.Expect(u.tattle("redo", "--yes"), 0, "")
		u.sh(`test "$(cat a)" = mine; test ! -e b`)
	})
}
