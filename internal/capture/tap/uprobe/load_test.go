//go:build kernel

package uprobe

import (
	"crypto/rand"
	"errors"
	"os/exec"
	"testing"

	sensor "tattle/internal/capture/sensor/ebpf"
	"tattle/internal/sys/cgroup"
	"tattle/internal/sys/execgate"
)

// This needs no other program, so that it can face any kernel's verifier in a guest.
func TestProgramsLoad(t *testing.T) {
	held, err := execgate.Start(func(*exec.Cmd) {})
	if err != nil {
		t.Fatal(err)
	}
	group, err := cgroup.Create("tattle-test-"+rand.Text(), held.PID())
	if err == nil {
		err = group.Add(held.PID())
	}
	if err != nil {
		held.Abort()
		t.Fatal(err)
	}
	defer func() { _ = group.Remove() }()
	defer held.Abort()
	var scope sensor.Scope
	watcher, err := sensor.New(sensor.Options{PID: held.PID(), Cgroup: group, Beside: func(s sensor.Scope) { scope = s }})
	if err != nil {
		t.Fatal(err)
	}
	defer watcher.Close()
	tap, err := Load(Options{Scope: scope, Cgroup: group, UID: 1000})
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(tap.Start(), tap.hooker.load(), tap.Close()); err != nil {
		t.Fatal(err)
	}
	t.Log("multi-uprobe links:", tap.hooker.multi)
}
