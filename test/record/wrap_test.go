//go:build full

package record

import (
	"strings"
	"testing"

	"tattle/internal/event"
	"tattle/internal/run/protocol"
)

const shimsOnPath = `eval "$(tattle shell-init bash)"; `

func TestAWrappedCommandUsesTheDaemon(t *testing.T) {
	m := newMachine(t)
	m.StartDaemon()
	m.OK(alice, "sh", "-c", shimsOnPath+`tattle wrap env touch && env touch made`)
	run := m.LastOf(alice)
	if runs := len(m.Runs(alice)); runs != 1 || !run.Protected || run.Start.Sensor != protocol.EBPF {
		t.Errorf("got %d runs, protected = %t and the sensor %s, want one protected eBPF run", runs, run.Protected, run.Start.Sensor)
	}
	m.WantEvent(run, event.Write, "/made")
}

func TestAWrappedCommandIsToldHowToAllow(t *testing.T) {
	m := newMachine(t)
	m.configure(alice, "run: {enforce: true}")
	out := m.RunAs(alice, "sh", "-c", shimsOnPath+`tattle wrap tee && tee notes </dev/null`)
	m.Expect(out, 1, "name one in the config's policy.files.allow")
	m.Expect(out, 1, "start it with `tattle run`")
}

func TestSudoWrapsAndRunsForItsCaller(t *testing.T) {
	m := newMachine(t)
	out := m.OK(alice, "sh", "-c", shimsOnPath+`set -e; sudo $0 wrap id >&2
		stat -c %U "$(command -v id)"; sudo $0 run -q id -un; sudo $0 status | grep ^wrapped; sudo $0 unwrap`, m.Bin)
	if !strings.HasPrefix(out.Stdout, "alice\nalice\nwrapped id → /usr/bin/id\nUnwrapped id.") || len(m.Runs(alice)) != 1 {
		t.Errorf("got %+v and %d runs, want alice's shim, and one run as alice", out, len(m.Runs(alice)))
	}
}

func TestALeftoverOfPtraceStartsAWrappedCommand(t *testing.T) {
	m := newMachine(t)
	m.OK(alice, "tattle", "wrap", "id")
	m.OK(alice, "sh", "-c", shimsOnPath+`tattle run -q sh -c "$0"`, `(`+hold+`id -un; echo "status $?") >out 2>&1 &`)
	m.Release(alice)
	out := m.OK(alice, "sh", "-c", `until grep -q status out; do sleep 0.05; done; cat out`).Stdout
	if !strings.Contains(out, "id is not being recorded") || !strings.HasSuffix(out, "\nalice\nstatus 0\n") || len(m.Runs(alice)) != 1 {
		t.Errorf("got %d runs and:\n%s\nwant no new run, a notice and the command's output", len(m.Runs(alice)), out)
	}
}
