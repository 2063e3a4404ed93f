//go:build linux && kernel

package ebpf

import (
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/cilium/ebpf"

	"tattle/internal/capture/sensor/sensortest"
	"tattle/internal/event"
	"tattle/internal/sys/cgroup"
	"tattle/internal/sys/execgate"
	"tattle/internal/sys/reexec"
)

func TestMain(m *testing.M) {
	reexec.Dispatch()
	m.Run()
}

func TestSuite(t *testing.T) { sensortest.Run(t, inCgroup(Options{})) }

func TestSuiteWithoutCasts(t *testing.T) { sensortest.Run(t, inCgroup(Options{noCasts: true})) }

// If the verifier rejected the casts, the program would load without them and only
// be slower, so no other test would notice.
func TestCastsAreUsedWhereTheKernelHasThem(t *testing.T) {
	tag := func(noCasts bool) string {
		held, _ := startAtGate(t, "/")
		s := newSensor(t, Options{PID: held.PID(), noCasts: noCasts})
		defer s.Close()
		info, err := s.objects.Programs["on_syscall"].Info()
		if err != nil {
			t.Fatal(err)
		}
		return info.Tag
	}
	types, err := kernelTypes().Kernel()
	if err != nil {
		t.Fatal(err)
	}
	_, missing := types.AnyTypeByName(castFunction)
	if used := tag(false) != tag(true); used != (missing == nil) {
		t.Errorf("casts are used: got %v, want %v (looking up %s gave %v)", used, !used, castFunction, missing)
	}
}

func TestBubblewrap(t *testing.T) { sensortest.RunBubblewrap(t, inCgroup(Options{})) }

// inCgroup records a process in a cgroup of its own, as `tattle run` does.
func inCgroup(o Options) sensortest.StartSensor {
	return func(t *testing.T, pid int) (event.Source, []execgate.Step) {
		o := o
		o.PID, o.Cgroup = pid, newCgroup(t, pid)
		return newSensor(t, o), nil
	}
}

func newSensor(t testing.TB, o Options) *Sensor {
	t.Helper()
	s, err := New(o)
	if log, ok := errors.AsType[*ebpf.VerifierError](err); ok {
		t.Fatalf("%v\n%-40v", errors.Unwrap(err), log)
	} else if err != nil {
		t.Fatalf("%v\n%v", err, errors.Unwrap(err))
	}
	return s
}

func newCgroup(t testing.TB, pid int) *cgroup.Group {
	t.Helper()
	group, err := cgroup.Create(fmt.Sprintf("tattle-test-%d-%d", os.Getpid(), event.Monotonic()), pid)
	if err == nil {
		err = group.Add(pid)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		err := os.WriteFile(group.Path+"/cgroup.kill", []byte("1"), 0)
		for try := 0; err == nil && os.Remove(group.Path) != nil && try < 1000; try++ {
			time.Sleep(10 * time.Millisecond)
		}
	})
	return group
}
