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

// A transcript writes down what an Observer is told, one line a call.
type transcript struct{ lines []string }

func (t *transcript) add(format string, args ...any) {
	t.lines = append(t.lines, fmt.Sprintf(format, args...))
}

func (t *transcript) Gap(err error)     { t.add("gap: %v", err) }
func (t *transcript) Send(m Message)    { t.add("> %s", show(m)) }
func (t *transcript) Receive(m Message) { t.add("< %s", show(m)) }
func (t *transcript) End(err error)     { t.add("end: %v", err) }

func (t *transcript) Begin(r *Request) Exchange {
	t.add("%s %s", r.Method, r.Path)
	return t
}

func (t *transcript) Respond(r *Response) bool {
	t.add("%d", r.Status)
	return true
}

func show(m Message) string {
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

// read feeds one connection, and checks that it keeps nothing of its input and
// gives back all its memory.
func read(t testing.TB, chunks []event.Chunk) []string {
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
		t.Errorf("%d bytes are still reserved", budget.Used())
	}
	return got.lines
}

// expect reads the chunks as they are, and then cut at random points.
func expect(t *testing.T, chunks []event.Chunk, want ...string) {
	t.Helper()
	expectUncut(t, chunks, want...)
	for seed := range uint64(8) {
		if diff := cmp.Diff(want, read(t, wiretest.Cut(chunks, seed))); diff != "" {
			t.Fatalf("cut with seed %d (-want +got):\n%s", seed, diff)
		}
	}
}

func expectUncut(t *testing.T, chunks []event.Chunk, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, read(t, chunks)); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

func talk(chunks ...event.Chunk) []event.Chunk { return chunks }

const (
	get  = "GET / HTTP/1.1\r\nHost: h\r\n\r\n"
	okay = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}"

	done    = "end: <nil>"
	aborted = "end: the connection ended before the exchange did"
	midway  = "gap: the connection was joined midway, or is not HTTP"
)

// gotten is the transcript of get and okay.
var gotten = []string{"GET /", "> ", "200", "< {}", done}
