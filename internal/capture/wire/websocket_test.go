package wire

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"strings"
	"testing"

	"tattle/internal/event"
)

const (
	upgrade  = "GET /ws HTTP/1.1\r\nUpgrade: websocket\r\n\r\n"
	upgraded = "HTTP/1.1 101 Switching Protocols\r\nUpgrade: WebSocket\r\n\r\n"
)

func longFrame(bits byte, payload []byte) string {
	return string(append(binary.BigEndian.AppendUint64([]byte{bits, 127}, uint64(len(payload))), payload...))
}

// rfcFrames returns a connection with the example frames of RFC 6455, section 5.7, and RFC
// 7692, section 7.2.3.
func rfcFrames() []event.Chunk {
	return sequence(out(upgrade),
		in(upgraded+"\x81\x05Hello"),
		out("\x81\x85\x37\xfa\x21\x3d\x7f\x9f\x4d\x51\x58"),       // masked
		in("\x01\x03Hel"+"\x89\x05Hello"+"\x80\x02lo"),            // in fragments, around a ping
		in("\xc1\x07\xf2\x48\xcd\xc9\xc9\x07\x00"),                // deflated
		in("\xc1\x05\xf2\x00\x11\x00\x00"),                        // refers to the previous message's window
		in("\x41\x03\xf2\x48\xcd"+"\x80\x04\xc9\xc9\x07\x00"),     // deflated, in fragments
		in("\xc1\x08\xf3\x48\xcd\xc9\xc9\x07\x00\x00"+"\x88\x00")) // in a final block
}

func TestWebSocket(t *testing.T) {
	checkTranscript(t, rfcFrames(), "GET /ws", "> ", "101", "< Hello", "> Hello", "< Hello", "< Hello", "< Hello", "< Hello", "< Hello", aborted)
}

func TestWebSocketExtendedLengths(t *testing.T) {
	long := []byte(strings.Repeat("x", 256))
	shown := formatMessage(Message{Data: long})
	checkTranscript(t, sequence(out(upgrade), out(longFrame(0x82, long)), in(upgraded), in("\x82\x7e\x01\x00"+string(long))),
		"GET /ws", "> ", "101", "> "+shown, "< "+shown, aborted)
}

func TestBadWebSocket(t *testing.T) {
	var bomb bytes.Buffer
	z, _ := flate.NewWriter(&bomb, 1)
	_, _ = z.Write(make([]byte, 1<<20))
	_ = z.Flush()
	malformed := errMalformedWebSocket.Error()
	for name, tc := range map[string]struct{ frame, want string }{
		"continuation with no start": {"\x80\x01x", malformed},
		"negative length":            {"\x81\x7f\xff\xff\xff\xff\xff\xff\xff\xff", malformed},
		"corrupt deflate data":       {"\xc1\x02\xff\xff", errCorrupt.Error()},
		"decompression bomb":         {longFrame(0xc1, bytes.Repeat(bomb.Bytes(), 1<<10)), "over the limit of 64 MiB for a message"},
	} {
		t.Run(name, func(t *testing.T) {
			checkUnsplit(t, sequence(out(upgrade), in(upgraded+tc.frame)), "GET /ws", "> ", "101", "end: "+tc.want, "gap: "+tc.want)
		})
	}
}
