package wire

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"runtime"
	"strings"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"

	"tattle/internal/capture/wire/wiretest"
)

type compressor interface {
	io.WriteCloser
	Flush() error
}

var compressors = map[string]func(io.Writer) compressor{
	"gzip":    func(w io.Writer) compressor { z, _ := gzip.NewWriterLevel(w, 1); return z },
	"deflate": func(w io.Writer) compressor { z, _ := zlib.NewWriterLevel(w, 1); return z },
	"br":      func(w io.Writer) compressor { return brotli.NewWriterLevel(w, 1) },
	"zstd":    func(w io.Writer) compressor { z, _ := zstd.NewWriter(w, zstd.WithEncoderConcurrency(1)); return z },
}

func compress(coding string, data []byte) []byte {
	var buf bytes.Buffer
	z := compressors[coding](&buf)
	_, _ = z.Write(data)
	_ = z.Close()
	return buf.Bytes()
}

func putRequest(coding string, body []byte) string {
	return fmt.Sprintf("PUT / HTTP/1.1\r\nContent-Encoding: %s\r\nContent-Length: %d\r\n\r\n%s", coding, len(body), body)
}

// The traffic comes from net/http, an independent implementation of both protocols.
func TestLargeBodiesInBothDirections(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	document := []byte(`{"numbers":"`)
	for len(document) < MaxOpaqueBody+1<<19 {
		document = fmt.Appendf(document, "%0200d ", random.Uint32())
	}
	document = append(document, `"}`...)
	shown := formatMessage(Message{Data: document})

	for coding := range compressors {
		body := compress(coding, document)
		for _, http2 := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/http2=%v", coding, http2), func(t *testing.T) {
				server := wiretest.NewServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					_, _ = io.Copy(io.Discard, r.Body)
					w.Header().Set("Content-Encoding", coding)
					_, _ = w.Write(body)
				}))
				request, _ := http.NewRequest(http.MethodPost, server.URL+"/big", bytes.NewReader(body))
				request.Header.Set("Content-Encoding", coding)
				request.Header.Set("Cookie", strings.Repeat("long enough to need a second frame ", 1000))
				response, err := wiretest.Client(http2).Do(request)
				if err != nil {
					t.Fatal(err)
				}
				_, _ = io.Copy(io.Discard, response.Body)
				response.Body.Close()
				checkUnsplit(t, wiretest.Fragment(server.Chunks(), random.Uint64()), "POST /big", "> "+shown, "200", "< "+shown, done)
			})
		}
	}
}

// An agent starts a tool as soon as its event arrives, so no decompressor may hold an
// event back.
func TestEventsAreDeliveredAtEachFlush(t *testing.T) {
	for coding, open := range compressors {
		t.Run(coding, func(t *testing.T) {
			var got transcript
			var buf bytes.Buffer
			c, z := NewConn(&got, NewBudget()), open(&buf)
			c.Feed(out(getRequest))
			c.Feed(in("HTTP/1.1 200 OK\r\nContent-Encoding: " + coding + "\r\n\r\n"))
			for i := range 20 {
				fmt.Fprintf(z, "data: event %d\n\n", i)
				_ = z.Flush()
				for _, piece := range wiretest.Fragment(sequence(in(buf.String())), uint64(i)) {
					c.Feed(piece)
				}
				buf.Reset()
				if last, want := got.lines[len(got.lines)-1], fmt.Sprint("< event ", i); last != want {
					t.Fatalf("last line after flush %d: got %q, want %q", i, last, want)
				}
			}
			c.Close()
		})
	}
}

func TestUnusualContentEncodings(t *testing.T) {
	text := []byte("text")
	var raw bytes.Buffer
	z, _ := flate.NewWriter(&raw, 1)
	_, _ = z.Write(text)
	_ = z.Close()
	corrupt := "(" + errCorrupt.Error() + ")"
	for name, tc := range map[string]struct {
		coding string
		body   []byte
		want   string
	}{
		"deflate without a zlib wrapper": {"deflate", raw.Bytes(), "text"},
		"two codings and identity":       {"GZIP, identity, br", compress("br", compress("gzip", text)), "text"},
		"two gzip members":               {"gzip", append(compress("gzip", text), compress("gzip", text)...), "texttext"},
		"empty body":                     {"gzip", nil, ""},
		"not compressed":                 {"gzip", text, corrupt},
		"truncated":                      {"gzip", compress("gzip", text)[:15], corrupt},
		"unknown coding":                 {"compress", text, "(" + errUnknownCoding.Error() + ")"},
	} {
		t.Run(name, func(t *testing.T) {
			checkTranscript(t, sequence(out(putRequest(tc.coding, tc.body)), in(okResponse)), "PUT /", "> "+tc.want, "200", "< {}", done)
		})
	}
}

// A decompression bomb allocates in proportion to the limit, and does not affect later
// exchanges.
func TestDecompressionBombs(t *testing.T) {
	const size = MaxMessage + 1<<20
	for coding := range compressors {
		t.Run(coding, func(t *testing.T) {
			bomb := compress(coding, make([]byte, 2*MaxOpaqueBody))
			checkUnsplit(t, sequence(out(putRequest(coding, bomb)), in(okResponse), out(getRequest), in(okResponse)),
				append([]string{"PUT /", "> (over the limit of 4 MiB for a body)", "200", "< {}", done}, getTranscript...)...)
		})
	}

	// A gigabyte, as gzip members of a megabyte each.
	bomb := append(compress("gzip", []byte("{")), bytes.Repeat(compress("gzip", make([]byte, 1<<20)), 1<<10)...)
	chunks := sequence(out(putRequest("gzip", bomb)), in("HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n"+string(bomb)))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	checkUnsplit(t, chunks, "PUT /", "> (over the limit of 64 MiB for a body)", "200", "< (over the limit of 64 MiB for a message)", done)
	runtime.ReadMemStats(&after)
	if allocated := (after.TotalAlloc - before.TotalAlloc) / 2; allocated > 3*size {
		t.Errorf("allocation for each bomb: got %d MiB, want at most %d MiB", allocated>>20, 3*size>>20)
	}
}

func TestConnectionsShareOneBudget(t *testing.T) {
	budget := NewBudget()
	budget.limit = 1 << 20
	var got transcript
	for range 3 {
		c := NewConn(&got, budget)
		defer c.Close()
		c.Feed(out("PUT / HTTP/1.1\r\nContent-Length: 999999\r\n\r\n" + strings.Repeat("x", 400<<10)))
	}
	want := []string{"PUT /", "PUT /", "PUT /", "> (over the limit of 1 MiB for all connections)"}
	if diff := cmp.Diff(want, got.lines); diff != "" {
		t.Errorf("transcript mismatch (-want +got):\n%s", diff)
	}
}
