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

// A piece is one field of a record under construction.
type piece struct {
	tag  bpfTag
	word uint32
	data string
}

func encode(h bpfHeader, pieces ...piece) []byte {
	raw, _ := binary.Append(nil, binary.NativeEndian, h) // its size is fixed
	for _, p := range pieces {
		raw, _ = binary.Append(raw, binary.NativeEndian, bpfField{Size: uint16(len(p.data)), Tag: uint8(p.tag), Word: p.word})
		raw = append(raw, p.data...)
	}
	return raw
}

func testDecoder(t testing.TB) *decoder {
	v, err := openView(os.Getpid())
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
			encode(h, piece{bpfTAG_NAME, 0, "../x"}, piece{bpfTAG_PATH, uint32(bpfMARK_BASE), "b\x00a\x00"}, piece{bpfTAG_ORIGIN, 9, "c\x00"}),
			encode(h, piece{bpfTAG_BYTES, 0, "\x00\x02ab"}, piece{bpfTAG_ADDRESS, 0, "\x01\x00/s"}, piece{bpfTAG_SOCKET, 0, strings.Repeat("\x01", 56)}))
	}
	v := testDecoder(f).view
	f.Fuzz(func(t *testing.T, first, second []byte) {
		d := newDecoder(v, initialPIDNamespace)
		d.decode(first)
		d.decode(second)
		for _, e := range d.events {
			if !slices.Contains(event.Ops[e.Kind], e.Op) {
				t.Errorf("no such event: %+v", e)
			}
		}
	})
}

func TestDamagedRecordIsAGap(t *testing.T) {
	d := testDecoder(t)
	whole := encode(bpfHeader{Action: uint8(bpfACTION_OPEN)}, piece{bpfTAG_PATH, 0, "a\x00"})
	d.decode(whole[:len(whole)-1])
	if len(d.events) != 1 || d.events[0].Op != event.Lost {
		t.Errorf("got %+v", d.events)
	}
}

func TestAVictimThatExitsFirstKeepsItsOuterPID(t *testing.T) {
	const ns = 77
	d := testDecoder(t)
	for inner := range uint32(2 * maxDeparted) {
		outer := 100_000 + inner
		d.decode(encode(bpfHeader{Action: uint8(bpfACTION_FORK), Pid: outer, Values: [3]uint32{9, ns, inner}}))
		d.decode(encode(bpfHeader{Action: uint8(bpfACTION_EXIT), Pid: outer}))
		d.decode(encode(bpfHeader{Action: uint8(bpfACTION_SIGNAL), Pid: 9, Values: [3]uint32{inner, uint32(unix.SIGKILL), ns}}))
		if got := d.events[len(d.events)-1].Target; got != fmt.Sprint(outer) {
			t.Fatalf("signalled %s, want %d", got, outer)
		}
	}
	if len(d.aliases) > maxDeparted {
		t.Errorf("remembers %d processes", len(d.aliases))
	}
	d.decode(encode(bpfHeader{Action: uint8(bpfACTION_FORK), Pid: 10, Values: [3]uint32{9, ns, 1}}))
	if len(d.aliases) != 1 {
		t.Errorf("a new namespace with the same number starts with %d processes", len(d.aliases))
	}
}

func TestLostArgumentsCutTheExec(t *testing.T) {
	d := testDecoder(t)
	d.decode(encode(bpfHeader{Action: uint8(bpfACTION_ARGUMENTS)}, piece{bpfTAG_BYTES, 0, "rm\x00"}))
	d.decode(encode(bpfHeader{Action: uint8(bpfACTION_ARGUMENTS), Values: [3]uint32{7}}, piece{bpfTAG_BYTES, 0, "x\x00"}))
	d.decode(encode(bpfHeader{Action: uint8(bpfACTION_EXEC), Values: [3]uint32{0, 9}}))
	if e := d.events[0]; !e.Cut || !slices.Equal(e.Argv, []string{"rm"}) {
		t.Errorf("got %+v", e)
	}
}

func TestUnreadNameIsAGapIfTheCallSucceeded(t *testing.T) {
	for result, want := range map[int32][]event.Op{0: {event.Lost, event.Delete}, -int32(unix.EFAULT): {event.Delete}} {
		d := testDecoder(t)
		d.decode(encode(bpfHeader{Action: uint8(bpfACTION_DELETE), Result: result},
			piece{tag: bpfTAG_UNREAD}, piece{bpfTAG_PATH, uint32(bpfMARK_BASE), "cwd\x00"}))
		if !slices.EqualFunc(d.events, want, func(e *event.Raw, op event.Op) bool { return e.Op == op && e.Target != "/cwd" }) {
			t.Errorf("result %d: got %+v, want %v", result, d.events, want)
		}
	}
}

func TestOtherFamiliesAreNamed(t *testing.T) {
	for family, want := range map[uint16]string{unix.AF_VSOCK: "vsock vsock:7:80", unix.AF_BLUETOOTH: "family-31 unknown"} {
		d := testDecoder(t)
		socket, _ := binary.Append(nil, binary.NativeEndian, bpfSocketInfo{Family: family})
		address, _ := binary.Append(nil, binary.NativeEndian, unix.RawSockaddrVM{Family: family, Port: 80, Cid: 7})
		d.decode(encode(bpfHeader{Action: uint8(bpfACTION_CONNECT)}, piece{bpfTAG_SOCKET, 0, string(socket)}, piece{bpfTAG_ADDRESS, 0, string(address)}))
		if got := d.events[0].Proto + " " + d.events[0].Target; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestNumbersAndCallsAgree(t *testing.T) {
	unnumbered := map[string]bool{}
	for name := range calls {
		unnumbered[name] = true
	}
	taken := map[string]string{}
	for line := range strings.Lines(numbers[strings.Index(numbers, "\naccept")+1:]) {
		cells := strings.Fields(line)
		name := strings.TrimSuffix(cells[0], "16")
		if _, ok := calls[name]; !ok {
			t.Errorf("%s has a number but no recipe", name)
		}
		for column, number := range cells[1:7] {
			if number == "-" {
				continue
			}
			delete(unnumbered, name)
			place := fmt.Sprint(column, ":", number)
			if other, twice := taken[place]; twice {
				t.Errorf("%s has the number of %s", name, other)
			}
			taken[place] = name
		}
	}
	if len(unnumbered) > 0 {
		t.Errorf("without a number: %v", unnumbered)
	}
	if got := table()[unix.SYS_RENAMEAT2].name; got != "renameat2" {
		t.Errorf("renameat2 on %s is %q", runtime.GOARCH, got)
	}
}

func TestRefusalsHideTheVerifiersLog(t *testing.T) {
	for cause, want := range map[error]string{
		&ebpf.VerifierError{Cause: unix.EACCES, Log: []string{"R1 invalid mem access"}}: "report its version",
		fmt.Errorf("map create: %w", unix.EPERM):                                        "container",
		fmt.Errorf("map create: %w", unix.ENOMEM):                                       "end some runs",
		fmt.Errorf("R1: %w", ebpf.ErrNotSupported):                                      "6.1 or later",
	} {
		err := explain(cause)
		if text := err.Error(); !strings.Contains(text, want) || !strings.Contains(text, "--sensor ptrace") || strings.Contains(text, "R1") || !errors.Is(err, cause) {
			t.Errorf("%v became %q", cause, text)
		}
	}
}
