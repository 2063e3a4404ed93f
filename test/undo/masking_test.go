//go:build kernel

package undo

import (
	"strings"
	"testing"
)

func TestUndoMasksASecretInAFileName(t *testing.T) {
	inModes(t, eachTransport, func(t *testing.T, u *user) {
		token := "ghp_" + "aB3dE5gH7jK9mN1pQ3sT5vW7yZ9bC1eF3hJ5"
		u.sh("echo kept >" + token)
		u.record("rm ghp_*")
		wantMasked := func(args ...string) {
			out := u.tattle(args...)
			if strings.Contains(out.Stdout+out.Stderr, token) || !strings.Contains(out.Stdout, "[secret:github-token:") {
				t.Errorf("%v does not mask the name:\n%s%s", args, out.Stdout, out.Stderr)
			}
		}
		wantMasked("undo", "--dry-run")
		wantMasked("undo", "--yes", "--json")
		u.sh("grep -q kept " + token)
		wantMasked("redo", "--dry-run")
		u.sh("echo later >" + token)
		wantMasked("redo", "--yes") // it names a conflict
	})
}
