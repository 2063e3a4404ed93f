package wire

import (
	"bytes"
	"strings"
	"testing"

	h2 "golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"tattle/internal/event"
)

// A peer writes one side of an HTTP/2 connection with x/net's framer.
type peer struct {
	*h2.Framer
	client     bool
	buf, block bytes.Buffer
	encoder    *hpack.Encoder
}

func newPeer(client bool) *peer {
	p := &peer{client: client}
	p.Framer, p.encoder = h2.NewFramer(&p.buf, nil), hpack.NewEncoder(&p.block)
	if client {
		p.buf.WriteString(h2.ClientPreface)
	}
	_ = p.WriteSettings()
	return p
}

func (p *peer) fields(pairs ...string) []byte {
	p.block.Reset()
	for i := 0; i < len(pairs); i += 2 {
		_ = p.encoder.WriteField(hpack.HeaderField{Name: pairs[i], Value: pairs[i+1]})
	}
	return p.block.Bytes()
}

func (p *peer) headers(id uint32, last bool, pairs ...string) *peer {
	_ = p.WriteHeaders(h2.HeadersFrameParam{
		StreamID: id, BlockFragment: p.fields(pairs...), EndHeaders: true, EndStream: last,
		PadLength: 3, Priority: h2.PriorityParam{Weight: 1},
	})
	return p
}

func (p *peer) data(id uint32, last bool, text string) *peer {
	_ = p.WriteDataPadded(id, last, []byte(text), make([]byte, 5))
	return p
}

func (p *peer) chunk() event.Chunk {
	defer p.buf.Reset()
	return event.Chunk{Out: p.client, Data: bytes.Clone(p.buf.Bytes())}
}

// interleavedStreams returns a connection with three concurrent streams, a push that
// changes the HPACK table, an interim response, trailers and a reset.
func interleavedStreams() []event.Chunk {
	c, s := newPeer(true), newPeer(false)
	chunks := sequence(s.chunk(), c.headers(1, false, ":method", "POST", ":path", "/a").headers(3, false, ":method", "POST", ":path", "/a").
		data(1, false, "o").data(3, true, "three").data(1, true, "ne").headers(5, true, ":method", "GET", ":path", "/c").chunk())
	_ = s.WritePushPromise(h2.PushPromiseParam{StreamID: 1, PromiseID: 2, EndHeaders: true, BlockFragment: s.fields(":status", "201")})
	s.headers(2, true, ":status", "200").headers(3, false, ":status", "103").headers(3, false, ":status", "201").headers(1, false, ":status", "200")
	s.data(1, false, `{"n"`).data(3, false, `{"n":3}`).data(1, true, ":1}").headers(3, true, "grpc-status", "0")
	_ = c.WriteRSTStream(5, h2.ErrCodeCancel)
	return append(chunks, s.chunk(), c.chunk(), s.headers(5, true, ":status", "200").chunk())
}

func TestHTTP2(t *testing.T) {
	checkTranscript(t, interleavedStreams(), "POST /a", "POST /a", "> three", "> one", "GET /c", "> ",
		"201", "200", `< {"n":3}`, `< {"n":1}`, done, done, "end: the stream was reset")
}

func TestHTTP2ResponseSeenFirst(t *testing.T) {
	c, s := newPeer(true), newPeer(false)
	checkTranscript(t, sequence(c.chunk(), s.headers(1, false, ":status", "200").data(1, true, "{}").chunk(),
		c.headers(1, true, ":method", "GET", ":path", "/").chunk()), getTranscript...)
}

func TestHTTP2JoinedMidstream(t *testing.T) {
	checkTranscript(t, interleavedStreams()[2:], midstream)
}

func TestHTTP2HeaderBombs(t *testing.T) {
	const gap = "gap: over the limit of 256 KiB for a header"
	t.Run("endless CONTINUATION frames", func(t *testing.T) {
		c := newPeer(true)
		_ = c.WriteHeaders(h2.HeadersFrameParam{StreamID: 1, BlockFragment: []byte{0x82}})
		for range 20 {
			_ = c.WriteContinuation(1, false, make([]byte, 16<<10))
		}
		checkTranscript(t, sequence(c.chunk()), gap)
	})

	// Each repeat of a field that is in the table takes one byte.
	t.Run("repeated table entry", func(t *testing.T) {
		var pairs []string
		for range 1000 {
			pairs = append(pairs, "a", strings.Repeat("b", 3000))
		}
		checkTranscript(t, sequence(newPeer(true).headers(1, true, pairs...).chunk()), gap)
	})
}
