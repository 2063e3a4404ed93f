//go:build kernel

package record

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestARunThatMayUseDockerIsNotProtected(t *testing.T) {
	m := newMachine(t)
	m.StartDaemon()
	// This is the machine's own /run. Nothing listens on the socket, and alice is in its group.
	socket := m.Dir + "/run/docker.sock"
	m.Must(unix.Mknod(socket, unix.S_IFSOCK, 0))
	m.Must(os.Chmod(socket, 0o660))
	trust := m.Write(m.Dir+"/trust.yaml", "policy: {trust: {sockets: [/run/docker.sock]}}")
	for _, c := range []struct {
		name      string
		user      account
		owner     uint32
		flags     string
		protected bool
	}{
		{"in the group", alice, root.UID, "", false},
		{"with --sudo", alice, root.UID, "--sudo", false},
		{"not in the group", bob, root.UID, "", true},
		{"a rootless engine", alice, alice.UID, "", true},
		{"hidden by the sandbox", alice, root.UID, "--enforce", true},
		{"trusted by the policy", alice, root.UID, "--enforce --config " + trust, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := m.in(t)
			m.Must(os.Chown(socket, int(c.owner), int(alice.Groups[1])))
			out := m.OK(c.user, strings.Fields("tattle run "+c.flags+" true")...)
			if v := m.view(c.user); v.Protected != c.protected || strings.Contains(out.Stderr, "root through /run/docker.sock") == c.protected {
				t.Errorf("got %+v and %q, want protected = %v", v, out.Stderr, c.protected)
			}
		})
	}
}
