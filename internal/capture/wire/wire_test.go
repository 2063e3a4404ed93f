package wire

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tattle/internal/capture/wire/wiretest"
	"tattle/internal/event"
)

var out, in = wiretest.Out, wiretest.In

// A transcript is an Observer and an Exchange that logs one line for each call.
type transcript struct{ lines []string }

func (t *transcript) add(format string, args ...any) {
	t.lines = append(t.lines, fmt.Sprintf(format, args...))
}

func (t *transcript) Gap(err error)     { t.add("gap: %v", err) }
func (t *transcript) Send(m Message)    { t.add("> %s", formatMessage(m)) }
func (t *transcript) Receive(m Message) { t.add("< %s", formatMessage(m)) }
func (t *transcript) End(err error)     { t.add("end: %v", err) }

func (t *transcript) Begin(r *Request) Exchange {
	t.add("%s %s", r.Method, r.Path)
	return t
}

func (t *transcript) Respond(r *Response) bool {
	t.add("%d", r.Status)
	return true
}

// formatMessage returns a message as a transcript shows it. A long one is reduced to its
// length and checksum.
func formatMessage(m Message) string {
	text := string(m.Data[:min(len(m.Data), 100)])
	if len(m.Data) > len(text) {
		text = fmt.Sprintf("%d bytes, crc %x", len(m.Data), crc32.ChecksumIEEE(m.Data))
	}
	switch {
	case m.Err != nil:
		return fmt.Sprintf("(%v)", m.Err)
	case m.Name != "":
		return m.Name + ": " + text
	}
	return text
}

// parse feeds chunks to a Conn, and returns the transcript. It overwrites each chunk after
// use, to expose a Conn that retains its input, and checks that Close releases the whole
// budget.
func parse(t testing.TB, chunks []event.Chunk) []string {
	t.Helper()
	var got transcript
	budget := NewBudget()
	c := NewConn(&got, budget)
	for _, chunk := range chunks {
		chunk.Data = bytes.Clone(chunk.Data)
		c.Feed(chunk)
		clear(chunk.Data)
	}
	if c.Close(); budget.Used() != 0 {
		t.Errorf("after Close, Used() = %d, want 0", budget.Used())
	}
	return got.lines
}

// checkTranscript checks the transcript of the chunks, both as given and split at random
// points.
func checkTranscript(t *testing.T, chunks []event.Chunk, want ...string) {
	t.Helper()
	checkUnsplit(t, chunks, want...)
	for seed := range uint64(8) {
		if diff := cmp.Diff(want, parse(t, wiretest.Fragment(chunks, seed))); diff != "" {
			t.Fatalf("transcript of chunks split with seed %d mismatch (-want +got):\n%s", seed, diff)
		}
	}
}

// checkUnsplit checks the transcript of the chunks as given.
func checkUnsplit(t *testing.T, chunks []event.Chunk, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, parse(t, chunks)); diff != "" {
		t.Fatalf("transcript mismatch (-want +got):\n%s", diff)
	}
}

func sequence(chunks ...event.Chunk) []event.Chunk { return chunks }

const (
	getRequest = "GET / HTTP/1.1\r\nHost: h\r\n\r\n"
	okResponse = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}"

	done      = "end: <nil>"
	aborted   = "end: the connection ended before the exchange did"
	midstream = "gap: the connection was joined midway, or is not HTTP"
)

// getTranscript is the transcript of getRequest and okResponse.
var getTranscript = []string{"GET /", "> ", "200", "< {}", done}
