package wire

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tattle/internal/capture/wire/wiretest"
	"tattle/internal/event"
)

func count(lines []string, match func(string) bool) int {
	return len(slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return !match(line) }))
}

// FuzzConn checks that a Conn ends each exchange that it begins and releases its memory,
// whatever the traffic and however it is split.
func FuzzConn(f *testing.F) {
	for _, chunks := range [][]event.Chunk{
		interleavedStreams(), rfcFrames(),
		sequence(out("PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n"+getRequest), in(okResponse+okResponse)),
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
		chunks := sequence(out(string(sent)), in(string(received)))
		if seed%4 == 0 {
			slices.Reverse(chunks)
		}
		lines := parse(t, wiretest.Fragment(chunks, seed))
		begun := count(lines, func(line string) bool { return line[0] >= 'A' && line[0] <= 'Z' })
		if ended := count(lines, func(line string) bool { return strings.HasPrefix(line, "end:") }); begun != ended {
			t.Fatalf("got %d calls of End, want %d, one for each Begin: %q", ended, begun, lines)
		}
	})
}

// FuzzBody checks that a body gives the same messages however it is split.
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
		chunks := sequence(out(getRequest), in("HTTP/1.1 200 OK\r\n"+heads[int(kind)%len(heads)]+"\r\n"+string(body)))
		whole, cut := parse(t, chunks), parse(t, wiretest.Fragment(chunks, seed))
		// How much a decompressor outputs before it detects corruption may depend on the
		// split.
		corrupt := "< (" + errCorrupt.Error() + ")"
		if int(kind)%len(heads) >= plain && (slices.Contains(whole, corrupt) || slices.Contains(cut, corrupt)) {
			return
		}
		if diff := cmp.Diff(whole, cut); diff != "" {
			t.Fatalf("transcript mismatch (-whole +split):\n%s", diff)
		}
	})
}

// FuzzLines checks that a standard stream gives the same lines however it is split.
func FuzzLines(f *testing.F) {
	f.Add("log {}\n{\"a\":1}\n\n\ufeff [1]\n{\"half\"", uint64(1))
	f.Fuzz(func(t *testing.T, text string, seed uint64) {
		chunks := sequence(out(text))
		if diff := cmp.Diff(splitLines(chunks), splitLines(wiretest.Fragment(chunks, seed))); diff != "" {
			t.Fatalf("lines mismatch (-whole +split):\n%s", diff)
		}
	})
}
