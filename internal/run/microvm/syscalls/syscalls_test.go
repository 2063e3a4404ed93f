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
	add(record{Flags: anchor, Result: 1e9}, "")
	add(record{Number: unix.SYS_FUTEX}, "")
	add(record{Number: unix.SYS_EXECVE}, "")
	add(record{Time: 5, PID: 7, TID: 8, Number: unix.SYS_LINKAT, Flags: returned, Result: -2, Args: [6]uint64{255}, Lengths: [2]uint32{0, 2}}, "b\xff")
	add(record{Number: unix.SYS_EXIT_GROUP}, "")
	add(record{Number: 1, Flags: compat | returned}, "")
	add(record{Flags: tally, Result: 40}, "")
	return b.Bytes()
}

func TestKeepAndExport(t *testing.T) {
	run := &journal.Run{Dir: t.TempDir()}
	var kept, out bytes.Buffer
	missed, err := Keep(bytes.NewReader(sample()), &kept, 1<<20)
	if missed != 40 || err != nil {
		t.Fatalf("missed %d, %v", missed, err)
	}
	if err := os.WriteFile(filepath.Join(run.Dir, File), kept.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := Export(&out, run); err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(out.String(), "\n")
	for i, wants := range [][]string{
		{`"name":"execve"`},
		{`01.000000005Z","pid":7,"tid":8,"name":"linkat"`, `"args":["0xff",`, "\"paths\":[\"\",\"b\uFFFDff\"],\"result\":-2,\"error\":\"ENOENT\""},
		{`"name":"exit_group"`, `"0x0"]}`},
		{`"tid":0,"number":1,"compat":true`, `"result":0}`},
	} {
		for _, want := range wants {
			if !strings.Contains(lines[i], want) {
				t.Errorf("no %s in %s", want, lines[i])
			}
		}
	}
	if missed, err := Keep(bytes.NewReader(sample()), io.Discard, 1); missed != 43 || err != nil {
		t.Errorf("past the limit: missed %d, %v", missed, err)
	}
}

func FuzzKeep(f *testing.F) {
	f.Add(sample())
	f.Fuzz(func(t *testing.T, stream []byte) {
		if missed, _ := Keep(bytes.NewReader(stream), io.Discard, 1<<10); missed < 0 {
			t.Errorf("missed %d", missed)
		}
	})
}
