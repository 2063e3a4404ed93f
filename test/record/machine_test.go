//go:build kernel || full

package record

import (
	"encoding/json"
	"testing"

	"tattle/test/harness"
)

// A machine is a harness.Machine, with the helpers of these tests.
type machine struct{ *harness.Machine }

type account = harness.Account

var root, alice, bob = harness.Root, harness.Alice, harness.Bob

const hold = harness.Hold

func newMachine(t *testing.T) *machine { return &machine{harness.NewMachine(t)} }

// in returns the same machine, which reports its failures to a subtest.
func (m *machine) in(t *testing.T) *machine { return &machine{m.In(t)} }

// eachSensor runs a test as root with eBPF, and as an ordinary user with ptrace.
func eachSensor(t *testing.T, test func(t *testing.T, m *machine, a account)) {
	t.Parallel()
	t.Run("ebpf", func(t *testing.T) { test(t, newMachine(t), root) })
	t.Run("ptrace", func(t *testing.T) { test(t, newMachine(t), alice) })
}

// eachPrivilege runs a test with each way in which alice gets a root recorder.
func eachPrivilege(t *testing.T, test func(t *testing.T, m *machine, run []string)) {
	t.Parallel()
	t.Run("daemon", func(t *testing.T) {
		m := newMachine(t)
		m.StartDaemon()
		test(t, m, []string{"tattle", "run"})
	})
	t.Run("--sudo", func(t *testing.T) { test(t, newMachine(t), []string{"tattle", "run", "--sudo"}) })
	t.Run("sudo", func(t *testing.T) {
		m := newMachine(t)
		test(t, m, []string{"sudo", m.Bin, "run"})
	})
}

type view struct {
	Sensor              string
	Protected, Complete bool
	Lost                int64
	Exit                *int
}

// view returns what `tattle view` shows a of their last run.
func (m *machine) view(a account, args ...string) (v view) {
	m.T.Helper()
	m.Must(json.Unmarshal([]byte(m.OK(a, append([]string{"tattle", "view", "--json"}, args...)...).Stdout), &v))
	return v
}
