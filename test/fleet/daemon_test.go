//go:build full

package fleet

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"tattle/test/harness"
	"tattle/test/sample"
	"tattle/test/servers"
)

func TestTheDaemonShipsByItself(t *testing.T) {
	box := harness.New(t, nil)
	dir := func(name string) string {
		must(t, os.MkdirAll(filepath.Join(box.Dir, name), 0o755))
		return filepath.Join(box.Dir, name)
	}
	server := servers.Old(t, box, 1)[0]
	box.Bind(dir("run"), "/run")
	box.Bind(dir("lib"), "/var/lib")
	box.Write(dir("etc/tattle")+"/password", servers.User+":"+servers.Password)
	box.Write(dir("etc/tattle")+"/fleet.yaml", fmt.Sprintf("fleet: {url: %q, ca: %q, interval: 1s, credentials: /etc/tattle/password}", server.TLSURL, server.CA))
	box.Inside(func() error {
		return unix.Mount("overlay", "/etc", "overlay", 0, fmt.Sprintf("lowerdir=/etc,upperdir=%s,workdir=%s", dir("etc"), dir("etc-work")))
	})
	tattle := harness.Tattle(t)
	daemon := box.Command(tattle, "daemon", "--metrics", "127.0.0.1:9464")
	box.Start(daemon)
	metric := func(line string) func() bool {
		return func() bool {
			return strings.Contains(box.Run("curl", "-s", "127.0.0.1:9464/metrics").Stdout, "\ntattle_"+line)
		}
	}
	until(t, "the daemon", metric("shipped_events_total 0\n"))

	// Two users' stores appear, while the database does not exist yet.
	var events int64
	for _, uid := range []string{"61001", "61002"} {
		// The store appears complete, with the modes that a root recorder gives it.
		events += sample.Begin(t, dir("new"), uid, time.Now()).End("done").End().Seq
		must(t, exec.Command("chmod", "-R", "a+rX", dir("new")+"/runs").Run())
		must(t, os.Chmod(dir("new"), 0o700))
		must(t, os.Rename(dir("new"), dir("lib/tattle")+"/"+uid))
	}
	until(t, "a failure", func() bool { return metric("ship_runs_waiting 2\n")() && !metric("ship_failures_total 0\n")() })
	checkEqual(t, "init", box.Run(tattle, "fleet", "init", server.URL).Stderr, "")
	for _, line := range []string{"shipped_runs_total 2\n", "ship_runs_waiting 0\n", fmt.Sprintln("shipped_events_total", events)} {
		until(t, line, metric(line))
	}
	checkEqual(t, "runs", jsonFields(t, box.Run(tattle, "runs", "--json", "--fleet", server.URL).Stdout, "name"), []string{"61002", "61001"})
	must(t, daemon.Process.Signal(syscall.SIGTERM))
	must(t, daemon.Wait())
}
