//go:build linux

package ptrace

import (
	"os"
	"testing"

	"tattle/internal/capture/sensor/sensortest"
	"tattle/internal/event"
	"tattle/internal/sys/execgate"
	"tattle/internal/sys/reexec"
)

func TestMain(m *testing.M) {
	reexec.Dispatch()
	os.Exit(m.Run())
}

func sensorWith(o Options) sensortest.StartSensor {
	return func(t *testing.T, pid int) (event.Source, []execgate.Step) {
		if err := Probe(); err != nil {
			t.Fatal(err)
		}
		o.PID = pid
		s, err := New(o)
		if err != nil {
			t.Fatal(err)
		}
		return s, []execgate.Step{s.Step()}
	}
}

func TestSuite(t *testing.T) { sensortest.Run(t, sensorWith(Options{})) }

func TestBubblewrap(t *testing.T) { sensortest.RunBubblewrap(t, sensorWith(Options{})) }
