package uprobe

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"tattle/test/property"
)

// A play feeds a tracker the records of one process, and stands in for its kernel.
type play struct {
	*tracker
	exam *examination // nil: never finishes
}

func newPlay() *play {
	p := &play{exam: &examination{hooked: true, ciphers: true}}
	p.tracker = newTracker(p)
	p.now = 1
	return p
}

func (p *play) examine(_ int, _ uint64, done func(examination)) {
	if p.exam != nil {
		done(*p.exam)
	}
}
func (*play) want(uint64, streamsWant) {}
func (*play) forget(uint64)            {}
func (*play) dropServer(int)           {}
func (*play) program(int) string       { return "/bin/agent" }

const (
	in    = streamsFlag(0)
	out   = streamsFlagOUT
	first = streamsFlagFIRST
)

func (p *play) do(kind streamsKind, flags streamsFlag, id, aux uint64, data string) {
	p.add(record{streamsRecord{Id: id, Aux: aux, Pid: 7, Kind: kind, Flags: uint8(flags)}, []byte(data)})
}

func (p *play) wait(d time.Duration) { p.advance(p.now.Add(d)) }

func tlsRecord(content byte, body string) string {
	return string(binary.BigEndian.AppendUint16([]byte{content, 3, 3}, uint16(len(body)))) + body
}

// encrypt gives a TLS 1.3 record of the right size, with a tag that depends on text.
func encrypt(text string) (record string, tag uint64) {
	sum := sha256.Sum256([]byte(text))
	return tlsRecord(applicationData, strings.Repeat("x", len(text)+1)+string(sum[:16])), binary.LittleEndian.Uint64(sum[8:])
}

func (p *play) wire(socket uint64, way streamsFlag, text string) {
	record, _ := encrypt(text)
	p.do(streamsKindSOCKET_DATA, way, socket, 0, record)
}

func (p *play) cipher(way streamsFlag, text string) {
	_, tag := encrypt(text)
	p.do(streamsKindCIPHER_DATA, first, 1, 0, text+"\x17")
	p.do(streamsKindCIPHER_TAG, way|streamsFlagINNER_TYPE, 1, tag, "")
}

func (p *play) connect(socket uint64) {
	p.do(streamsKindTLS_OPEN, 0, socket, 0, "")
	p.do(streamsKindSOCKET_DATA, out, socket, 0, tlsRecord(handshake, "\x01\x00\x00\x01?")+tlsRecord(changeCipherSpec, "\x01"))
	p.wire(socket, out, "the client's Finished")
}

func (p *play) session(address uint64, way streamsFlag, socket uint64, text string) {
	p.do(streamsKindSESSION_DATA, way, address, socket, text)
}

// transcript ends the play. Each line is a socket, then > sent, < received, ! lost or . closed.
func (p *play) transcript() (lines []string) {
	p.finish()
	batch := p.take()
	for _, c := range batch.Chunks {
		mark := map[bool]string{true: ">", false: "<"}[c.Out]
		if c.Closed {
			mark = "."
		} else if c.Lost {
			mark += "!"
		}
		lines = append(lines, fmt.Sprint(c.Socket, mark, string(c.Data)))
	}
	for _, e := range batch.Events {
		_, why, _ := strings.Cut(e.Reason, "/bin/agent ")
		lines = append(lines, fmt.Sprint(e.Socket, " ", why))
	}
	return lines
}

func TestTracker(t *testing.T) {
	for name, tc := range map[string]struct {
		play func(*play)
		want []string
	}{
		"sizes tie sessions that write in another order": {func(p *play) {
			p.connect(1)
			p.connect(2)
			p.session(10, in, 0, "the server speaks first")
			p.session(10, out, 0, "short")
			p.session(20, out, 0, "the longer")
			p.wire(1, out, "the longer")
			p.wire(2, out, "short")
		}, []string{"1>the longer", "2<the server speaks first", "2>short", "1.", "2."}},

		"a session's address is reused": {func(p *play) {
			p.connect(1)
			p.session(10, out, 1, "one")
			p.connect(2)
			p.session(10, out, 2, "two")
			p.session(10, in, 0, "answer")
		}, []string{"1>one", "1.", "2>two", "2<answer", "2."}},

		"a session's address is reused while its old stream lingers": {func(p *play) {
			for socket, text := range []string{"one", "two"} {
				p.connect(uint64(socket + 1))
				p.session(10, out, 0, text)
				p.wire(uint64(socket+1), out, text)
				p.do(streamsKindSOCKET_CLOSE, 0, uint64(socket+1), 0, "")
			}
		}, []string{"1>one", "1.", "2>two", "2."}},

		"the first request was under way before the hooks": {func(p *play) {
			p.connect(1)
			p.wire(1, out, "first")
			p.session(10, in, 0, "HTTP/1.1")
			p.session(10, out, 1, "second")
		}, []string{"1>!", "1<HTTP/1.1", "1>second", "1."}},

		"a session reads on after its socket has closed": {func(p *play) {
			p.connect(1)
			p.session(10, out, 0, "ask")
			p.wire(1, out, "ask")
			p.do(streamsKindSOCKET_CLOSE, 0, 1, 0, "")
			p.wait(linger / 2)
			p.session(10, in, 0, "buffered")
		}, []string{"1>ask", "1<buffered", "1."}},

		"a TLS server's session is nobody's": {func(p *play) {
			p.connect(1)
			p.session(10, in, 0, "a request")
			p.session(10, out, 0, "a response")
		}, nil},

		"tags tie records, and show which were missed": {func(p *play) {
			p.connect(1)
			p.connect(2)
			p.cipher(out, "aa")
			p.cipher(out, "bb")
			p.cipher(out, "never sent")
			p.wire(2, out, "bb")
			p.wire(1, out, "aa")
			p.wire(1, out, "unseen")
			p.wire(2, in, "unseen too")
			p.wire(2, in, "cc")
			p.cipher(in, "cc")
		}, []string{"2>bb", "1>aa", "2<!cc", "1>!", "1.", "2."}},

		"cipher text goes missing": {func(p *play) {
			p.connect(1)
			p.cipher(out, "ask")
			p.wire(1, out, "ask")
			p.wire(1, in|streamsFlagLOST, "rest")
		}, []string{"1>ask", "1<!", "1.", "1 " + unframed.reason}},

		"data passes the hooks": {func(p *play) {
			p.connect(1)
			p.wire(1, out, "unseen")
			p.wait(2 * patience)
			p.session(10, out, 1, "the middle of something")
		}, []string{"1 " + otherLibrary.reason}},

		"data comes before the hooks": {func(p *play) {
			p.exam = nil
			p.connect(1)
			p.wire(1, out, "unseen")
		}, []string{"1 " + tooLate.reason}},

		"no system call carries the hello": {func(p *play) {
			p.do(streamsKindTLS_OPEN, 0, 1, 0, "")
		}, []string{"1 " + otherLibrary.reason}},

		"a response overtakes a request in two pieces": {func(p *play) {
			p.do(streamsKindHTTP_OPEN, 0, 1, 0, "")
			p.do(streamsKindSOCKET_DATA, streamsFlagEARLY, 1, 0, "200")
			p.do(streamsKindHTTP_OPEN, 0, 1, 0, "")
			p.do(streamsKindSOCKET_DATA, out|streamsFlagMORE, 1, 0, "GE")
			p.do(streamsKindSOCKET_DATA, out, 1, 0, "T")
		}, []string{"1>GE", "1>T", "1<200", "1."}},

		"a tunnel turns to TLS": {func(p *play) {
			p.do(streamsKindHTTP_OPEN, 0, 1, 0, "")
			p.do(streamsKindSOCKET_DATA, out, 1, 0, "CONNECT")
			p.connect(1)
			p.session(10, out, 1, "GET")
		}, []string{"1>CONNECT", "1.", "1>GET", "1."}},

		"the word jsonrpc comes in a later read": {func(p *play) {
			p.do(streamsKindSTDIO_DATA, out|first, 1, 0, `{"id":1,`)
			p.do(streamsKindSTDIO_DATA, out, 1, 0, `"jsonrpc":"2.0"}`)
		}, []string{`0>{"id":1,"jsonrpc":"2.0"}`, "0."}},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPlay()
			tc.play(p)
			if diff := cmp.Diff(tc.want, p.transcript()); diff != "" {
				t.Error(diff)
			}
			p.wait(2 * patience)
			if n := p.held + len(p.tls) + len(p.plain) + len(p.sessions) + len(p.untied) + len(p.ciphers.received); n != 0 {
				t.Errorf("the tracker still holds something: %+v", p.tracker)
			}
		})
	}
}

func TestFramesCutAnywhere(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		var stream []byte
		var want, got []frame
		for _, text := range rapid.SliceOf(rapid.String()).Draw(t, "texts") {
			record, tag := encrypt(text)
			stream, want = append(stream, record...), append(want, frame{applicationData, len(text) + 17, tag})
		}
		for f := new(framer); len(stream) > 0; {
			n := rapid.IntRange(1, len(stream)).Draw(t, "cut")
			got, stream = slices.AppendSeq(got, f.frames(stream[:n])), stream[n:]
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

// A process decides what its records hold, and in what order they come.
func FuzzTracker(f *testing.F) {
	f.Add([]byte("\x02\x00\x01\x00|\x04\x01\x01\x00" + tlsRecord(applicationData, "finished") + "|\x07\x01\x02\x01text|\x06\x00\x01\x00"))
	f.Fuzz(func(t *testing.T, script []byte) {
		p := newPlay()
		for step := range bytes.SplitSeq(script, []byte("|")) {
			if len(step) < 4 {
				p.wait(time.Duration(len(step)) * patience / 2)
				continue
			}
			p.do(streamsKind(step[0]%12), streamsFlag(step[1]), uint64(step[2]%4), uint64(step[3]%4), string(step[4:]))
		}
		p.finish()
		open := map[uint64]bool{}
		for _, c := range p.take().Chunks {
			if isOpen, seen := open[c.Stream]; seen && !isOpen {
				t.Fatalf("stream %d goes on after its end", c.Stream)
			}
			open[c.Stream] = !c.Closed
		}
		for number, isOpen := range open {
			if isOpen {
				t.Errorf("stream %d never ends", number)
			}
		}
		if p.wait(2 * patience); p.held != 0 {
			t.Errorf("%d bytes are still held", p.held)
		}
	})
}
