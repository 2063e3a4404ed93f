package pcap

import (
	"bytes"
	"encoding/hex"
	"testing"
)

func TestBlocksAndLimit(t *testing.T) {
	const head = "0a0d0d0a1c0000004d3c2b1a01000000ffffffffffffffff1c000000" + "0100000014000000010000000000000014000000"
	var wire, file bytes.Buffer
	link, err := New(&wire, &file, int64(len(head)/2+2*52))
	if err != nil {
		t.Fatal(err)
	}
	frame := make([]byte, 100)
	for range 2 {
		_, _ = link.Write([]byte("frame"))
		if n, err := link.Read(frame); err != nil || string(frame[:n]) != "frame" {
			t.Fatalf(`Read: got %q, %v, want "frame"`, frame[:n], err)
		}
	}
	got := file.Bytes()
	for _, block := range []int{len(head) / 2, len(head)/2 + 52} {
		clear(got[block+12 : block+20]) // the time
	}
	packet := func(direction string) string {
		return "0600000034000000" + "000000000000000000000000" + "0500000005000000" + "6672616d65000000" + "02000400" + direction + "0000000034000000"
	}
	if want := head + packet("01000000") + packet("02000000"); hex.EncodeToString(got) != want || link.Missed() != 2 {
		t.Errorf("Missed: got %d, want 2; file:\n got %x\nwant %s", link.Missed(), got, want)
	}
}
