//go:build linux

package syscalls

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"tattle/internal/journal"
)

func sample() []byte {
	var b bytes.Buffer
	add := func(r record, texts string) {
		_ = binary.Write(&b, binary.LittleEndian, r)
		b.WriteString(texts)
	}
	add(record{Flags: clockOffset, Result: 1e9}, "")
	add(record{Number: unix.SYS_FUTEX}, "")
	add(record{Number: unix.SYS_EXECVE}, "")
	add(record{Time: 5, PID: 7, TID: 8, Number: unix.SYS_LINKAT, Flags: returned, Result: -2, Args: [6]uint64{255}, Lengths: [2]uint32{0, 2}}, "b\xff")
	add(record{Number: unix.SYS_EXIT_GROUP}, "")
	add(record{Number: 1, Flags: compat | returned}, "")
	add(record{Flags: lostCount, Result: 40}, "")
	return b.Bytes()
}

func TestStoreAndExport(t *testing.T) {
	run := &journal.Run{Dir: t.TempDir()}
	var stored, out bytes.Buffer
	missed, err := Store(bytes.NewReader(sample()), &stored, 1<<20, strings.ToUpper)
	if missed != 40 || err != nil {
		t.Fatalf("Store: got %d missed, %v, want 40", missed, err)
	}
	if err := os.WriteFile(filepath.Join(run.Dir, File), stored.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := Export(&out, run); err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(out.String(), "\n")
	for i, wants := range [][]string{
		{`"name":"execve"`},
		{`01.000000005Z","pid":7,"tid":8,"name":"linkat"`, `"args":["0xff",`, "\"paths\":[\"\",\"B\uFFFDFF\"],\"result\":-2,\"error\":\"ENOENT\""},
		{`"name":"exit_group"`, `"0x0"]}`},
		{`"tid":0,"number":1,"compat":true`, `"result":0}`},
	} {
		for _, want := range wants {
			if !strings.Contains(lines[i], want) {
				t.Errorf("line %d: got %s, want it to contain %s", i, lines[i], want)
			}
		}
	}
	if missed, err := Store(bytes.NewReader(sample()), io.Discard, 1, strings.ToUpper); missed != 43 || err != nil {
		t.Errorf("Store with a limit of 1 byte: got %d missed, %v, want 43", missed, err)
	}
}

func FuzzStore(f *testing.F) {
	f.Add(sample())
	f.Fuzz(func(t *testing.T, stream []byte) {
		if missed, _ := Store(bytes.NewReader(stream), io.Discard, 1<<10, strings.ToUpper); missed < 0 {
			t.Errorf("Store: got %d missed, want at least 0", missed)
		}
	})
}
