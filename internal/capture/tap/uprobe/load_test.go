//go:build kernel

package uprobe

import (
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"testing"

	sensor "tattle/internal/capture/sensor/ebpf"
	"tattle/internal/sys/cgroup"
	"tattle/internal/sys/execgate"
)

// This test runs no other program, so it can check the BPF programs against the verifier
// of any guest kernel.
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
	defer func() { _ = os.Remove(group.Path) }()
	defer held.Abort()
	var scope sensor.Scope
	ebpfSensor, err := sensor.New(sensor.Options{PID: held.PID(), Cgroup: group, LoadAlongside: func(s sensor.Scope) { scope = s }})
	if err != nil {
		t.Fatal(err)
	}
	defer ebpfSensor.Close()
	tap, err := Load(Options{Scope: scope, Cgroup: group, UID: 1000})
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(tap.Start(), tap.attacher.load(), tap.Close()); err != nil {
		t.Fatal(err)
	}
	t.Log("multi-uprobe links:", tap.attacher.multi)
}
