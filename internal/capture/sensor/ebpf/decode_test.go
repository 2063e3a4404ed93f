//go:build linux

package ebpf

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"tattle/internal/event"
)

// A testField is one field of a record that a test builds.
type testField struct {
	tag  bpfTag
	aux  uint32
	data string
}

func encode(h bpfHeader, fields ...testField) []byte {
	raw, _ := binary.Append(nil, binary.NativeEndian, h) // its size is fixed
	for _, p := range fields {
		raw, _ = binary.Append(raw, binary.NativeEndian, bpfField{Size: uint16(len(p.data)), Tag: uint8(p.tag), Aux: p.aux})
		raw = append(raw, p.data...)
	}
	return raw
}

func testDecoder(t testing.TB) *decoder {
	v, err := newPathResolver(os.Getpid())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(v.close)
	return newDecoder(v, initialPIDNamespace)
}

func FuzzDecode(f *testing.F) {
	for action := range uint8(bpfACTION_SPLICE) {
		h := bpfHeader{Action: action, Pid: 7, Extra: 1, Stage: action % 4}
		f.Add(
			encode(h, testField{bpfTAG_NAME, 0, "../x"}, testField{bpfTAG_PATH, uint32(bpfFLAG_BASE), "b\x00a\x00"}, testField{bpfTAG_FS_PATH, 9, "c\x00"}),
			encode(h, testField{bpfTAG_BYTES, 0, "\x00\x02ab"}, testField{bpfTAG_ADDRESS, 0, "\x01\x00/s"}, testField{bpfTAG_SOCKET, 0, strings.Repeat("\x01", 56)}))
	}
	v := testDecoder(f).paths
	f.Fuzz(func(t *testing.T, first, second []byte) {
		d := newDecoder(v, initialPIDNamespace)
		d.decode(first)
		d.decode(second)
		for _, e := range d.events {
			if !slices.Contains(event.Ops[e.Kind], e.Op) {
				t.Errorf("got %+v, want an op that is valid for its kind", e)
			}
		}
	})
}

func TestDamagedRecordIsAGap(t *testing.T) {
	d := testDecoder(t)
	whole := encode(bpfHeader{Action: uint8(bpfACTION_OPEN)}, testField{bpfTAG_PATH, 0, "a\x00"})
	d.decode(whole[:len(whole)-1])
	if len(d.events) != 1 || d.events[0].Op != event.Lost {
		t.Errorf("got %+v, want one lost gap", d.events)
	}
}

func TestSignalledProcessThatExitsFirstKeepsItsOuterPID(t *testing.T) {
	const ns = 77
	d := testDecoder(t)
	for inner := range uint32(2 * maxExitedPIDs) {
		outer := 100_000 + inner
		d.decode(encode(bpfHeader{Action: uint8(bpfACTION_FORK), Pid: outer, Values: [3]uint32{9, ns, inner}}))
		d.decode(encode(bpfHeader{Action: uint8(bpfACTION_EXIT), Pid: outer}))
		d.decode(encode(bpfHeader{Action: uint8(bpfACTION_SIGNAL), Pid: 9, Values: [3]uint32{inner, uint32(unix.SIGKILL), ns}}))
		if got := d.events[len(d.events)-1].Target; got != fmt.Sprint(outer) {
			t.Fatalf("the signal's target: got %s, want %d", got, outer)
		}
	}
	remembered := func() int { return len(d.innerPIDs.live) + d.innerPIDs.exited.Len() }
	if got := remembered(); got > maxExitedPIDs {
		t.Errorf("got %d remembered processes, want at most %d", got, maxExitedPIDs)
	}
	d.decode(encode(bpfHeader{Action: uint8(bpfACTION_FORK), Pid: 10, Values: [3]uint32{9, ns, 1}}))
	if got := remembered(); got != 1 {
		t.Errorf("after a new namespace reused the number: got %d remembered processes, want 1", got)
	}
}

func TestLostArgumentsCutTheExec(t *testing.T) {
	d := testDecoder(t)
	d.decode(encode(bpfHeader{Action: uint8(bpfACTION_ARGUMENTS)}, testField{bpfTAG_BYTES, 0, "rm\x00"}))
	d.decode(encode(bpfHeader{Action: uint8(bpfACTION_ARGUMENTS), Values: [3]uint32{7}}, testField{bpfTAG_BYTES, 0, "x\x00"}))
	d.decode(encode(bpfHeader{Action: uint8(bpfACTION_EXEC), Values: [3]uint32{0, 9}}))
	if e := d.events[0]; !e.Cut || !slices.Equal(e.Argv, []string{"rm"}) {
		t.Errorf("got %+v, want a cut exec with the one argument rm", e)
	}
}

func TestUnreadableNameIsAGapIfTheCallSucceeded(t *testing.T) {
	for _, c := range []struct {
		name   string
		result int32
		want   []event.Op
	}{
		{"success", 0, []event.Op{event.Lost, event.Delete}},
		{"failure", -int32(unix.EFAULT), []event.Op{event.Delete}},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := testDecoder(t)
			d.decode(encode(bpfHeader{Action: uint8(bpfACTION_DELETE), Result: c.result},
				testField{tag: bpfTAG_UNREADABLE}, testField{bpfTAG_PATH, uint32(bpfFLAG_BASE), "cwd\x00"}))
			if !slices.EqualFunc(d.events, c.want, func(e *event.Raw, op event.Op) bool { return e.Op == op && e.Target != "/cwd" }) {
				t.Errorf("got %+v, want %v with no target of /cwd", d.events, c.want)
			}
		})
	}
}

func TestOtherFamiliesAreNamed(t *testing.T) {
	for _, c := range []struct {
		name   string
		family uint16
		want   string
	}{
		{"vsock", unix.AF_VSOCK, "vsock vsock:7:80"},
		{"bluetooth", unix.AF_BLUETOOTH, "family-31 unknown"},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := testDecoder(t)
			socket, _ := binary.Append(nil, binary.NativeEndian, bpfSocketInfo{Family: c.family})
			address, _ := binary.Append(nil, binary.NativeEndian, unix.RawSockaddrVM{Family: c.family, Port: 80, Cid: 7})
			d.decode(encode(bpfHeader{Action: uint8(bpfACTION_CONNECT)}, testField{bpfTAG_SOCKET, 0, string(socket)}, testField{bpfTAG_ADDRESS, 0, string(address)}))
			if got := d.events[0].Proto + " " + d.events[0].Target; got != c.want {
				t.Errorf("protocol and target: got %q, want %q", got, c.want)
			}
		})
	}
}

func TestNumbersAndCallsAgree(t *testing.T) {
	calls, unnumbered := callsByName(), map[string]bool{}
	for name := range calls {
		unnumbered[name] = true
	}
	taken := map[string]string{}
	for line := range strings.Lines(numbers[strings.Index(numbers, "\naccept")+1:]) {
		cells := strings.Fields(line)
		name := strings.TrimSuffix(cells[0], "16")
		if _, ok := calls[name]; !ok {
			t.Errorf("%s is in numbers.txt, but not in callsByName", name)
		}
		for column, number := range cells[1:7] {
			if number == "-" {
				continue
			}
			delete(unnumbered, name)
			place := fmt.Sprint(column, ":", number)
			if other, twice := taken[place]; twice {
				t.Errorf("%s has the same number as %s", name, other)
			}
			taken[place] = name
		}
	}
	if len(unnumbered) > 0 {
		t.Errorf("calls with no number in numbers.txt: got %v, want none", unnumbered)
	}
	if got := callTable()[unix.SYS_RENAMEAT2].name; got != "renameat2" {
		t.Errorf("the call with renameat2's number on %s: got %q, want renameat2", runtime.GOARCH, got)
	}
}

func TestLoadErrorsHideTheVerifierLog(t *testing.T) {
	for _, c := range []struct {
		name  string
		cause error
		want  string
	}{
		{"verifier", &ebpf.VerifierError{Cause: unix.EACCES, Log: []string{"R1 invalid mem access"}}, "report its version"},
		{"not permitted", fmt.Errorf("map create: %w", unix.EPERM), "container"},
		{"out of memory", fmt.Errorf("map create: %w", unix.ENOMEM), "end some runs"},
		{"old kernel", fmt.Errorf("R1: %w", ebpf.ErrNotSupported), "6.1 or later"},
	} {
		t.Run(c.name, func(t *testing.T) {
			err := explain(c.cause)
			if text := err.Error(); !strings.Contains(text, c.want) || !strings.Contains(text, "--sensor ptrace") || strings.Contains(text, "R1") || !errors.Is(err, c.cause) {
				t.Errorf("explain(%v): got %q, want an error that wraps it, mentions %q and --sensor ptrace, and omits the log", c.cause, text, c.want)
			}
		})
	}
}
