package wire

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"tattle/internal/capture/wire/wiretest"
	"tattle/internal/event"
)

func count(lines []string, match func(string) bool) int {
	return len(slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return !match(line) }))
}

// FuzzConn checks that any traffic ends each exchange that it begins, and frees
// its memory, however it is cut.
func FuzzConn(f *testing.F) {
	for _, chunks := range [][]event.Chunk{
		interleaved(), examples(),
		talk(out("PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n"+get), in(okay+okay)),
	} {
		var sides [2]bytes.Buffer
		for _, c := range chunks {
			if c.Out {
				sides[0].Write(c.Data)
			} else {
				sides[1].Write(c.Data)
			}
		}
		f.Add(sides[0].Bytes(), sides[1].Bytes(), uint64(1))
	}
	f.Fuzz(func(t *testing.T, sent, received []byte, seed uint64) {
		chunks := talk(out(string(sent)), in(string(received)))
		if seed%4 == 0 {
			slices.Reverse(chunks)
		}
		lines := read(t, wiretest.Cut(chunks, seed))
		begun := count(lines, func(line string) bool { return line[0] >= 'A' && line[0] <= 'Z' })
		if ended := count(lines, func(line string) bool { return strings.HasPrefix(line, "end:") }); begun != ended {
			t.Fatalf("%d exchanges began and %d ended: %q", begun, ended, lines)
		}
	})
}

// FuzzBody checks that a body gives the same messages wherever it is cut.
func FuzzBody(f *testing.F) {
	heads := []string{"", "Content-Type: text/event-stream\r\n", "Content-Type: " + awsMedia + "\r\n"}
	f.Add([]byte(`[{"a":"\"}"},{}]`), uint8(0), uint64(1))
	f.Add([]byte("event: a\r\ndata: 1\r\n\r\n"), uint8(1), uint64(1))
	f.Add([]byte(awsEvent("chunk", "{}")), uint8(2), uint64(1))
	plain := len(heads)
	for _, coding := range []string{"gzip", "deflate", "br", "zstd"} {
		f.Add(compress(coding, []byte("data: 1\n\ndata: 1\n\n")), uint8(len(heads)), uint64(1))
		heads = append(heads, "Content-Encoding: "+coding+"\r\n")
	}
	f.Fuzz(func(t *testing.T, body []byte, kind uint8, seed uint64) {
		chunks := talk(out(get), in("HTTP/1.1 200 OK\r\n"+heads[int(kind)%len(heads)]+"\r\n"+string(body)))
		whole, cut := read(t, chunks), read(t, wiretest.Cut(chunks, seed))
		// How much a decompressor gives out before it finds a fault is its own affair.
		corrupt := "< (" + errCorrupt.Error() + ")"
		if int(kind)%len(heads) >= plain && (slices.Contains(whole, corrupt) || slices.Contains(cut, corrupt)) {
			return
		}
		if !slices.Equal(whole, cut) {
			t.Fatalf("whole: %q\ncut:   %q", whole, cut)
		}
	})
}
