package wire

import (
	"slices"
	"strings"
	"testing"
	"time"

	"tattle/internal/event"
)

func TestHTTP1(t *testing.T) {
	const post = "POST /p HTTP/1.1\r\nContent-Length: 4\r\n"
	for name, c := range map[string]struct {
		chunks []event.Chunk
		want   []string
	}{
		"kept alive": {sequence(out(getRequest), in(okResponse), out("\r\n"+getRequest), in(okResponse)), slices.Concat(getTranscript, getTranscript)},
		"pipelined": {
			sequence(out("HEAD /a HTTP/1.1\r\n\r\nGET /b HTTP/1.1\r\n\r\n"+getRequest), in("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nHTTP/1.1 304\r\n\r\n"+okResponse)),
			[]string{"HEAD /a", "> ", "GET /b", "> ", "GET /", "> ", "200", done, "304", done, "200", "< {}", done},
		},
		"chunks, trailers, bare LF and odd case": {
			sequence(out("PUT / HTTP/1.1\nTRANSFER-encoding: Chunked\n\n2;x=y\r\nab\r\nA\r\n0123456789\r\n0\r\nSum: 1\r\n\r\n"), in(okResponse)),
			[]string{"PUT /", "> ab0123456789", "200", "< {}", done},
		},
		"100 Continue": {
			sequence(out(post+"Expect: 100-continue\r\n\r\n"), in("HTTP/1.1 100 Continue\r\n\r\n"), out("body"), in(okResponse)),
			[]string{"POST /p", "> body", "200", "< {}", done},
		},
		"ended by closing":                    {sequence(out(getRequest), in("HTTP/1.0 200 OK\r\n\r\nplain")), []string{"GET /", "> ", "200", "< plain", done}},
		"response seen before its request":    {sequence(in(okResponse), out(getRequest)), getTranscript},
		"response seen before the body's end": {sequence(out(post+"\r\nbo"), in(okResponse), out("dy")), []string{"POST /p", "> body", "200", "< {}", done}},
		"response with no request":            {sequence(in(okResponse)), []string{midstream}},
		"idle timeout":                        {sequence(out(getRequest), in(okResponse), in("HTTP/1.1 408 Timeout\r\n\r\n")), getTranscript},
		"unanswered":                          {sequence(out(getRequest)), []string{"GET /", "> ", aborted}},
		"refused during the upload": {
			sequence(out(post+"\r\nbo"), in("HTTP/1.1 413 No\r\nContent-Length: 0\r\n\r\n")),
			[]string{"POST /p", "413", "> (" + ErrAborted.Error() + ")", aborted},
		},
		"TLS in a tunnel": {
			sequence(out("CONNECT h:443 HTTP/1.1\r\n\r\n"), in("HTTP/1.1 200 OK\r\n\r\n"), out("\x16\x03\x01"), in("\x16\x03\x03")),
			[]string{"CONNECT h:443", "> ", "200", done},
		},
		"upgrade declined": {sequence(out("GET / HTTP/1.1\r\nUpgrade: h2c\r\n\r\n"), in(okResponse), out(getRequest), in(okResponse)), slices.Concat(getTranscript, getTranscript)},
		"not HTTP":         {sequence(out("EHLO there\r\n"), in("250 hello\r\n")), []string{midstream}},
		"negative length": {
			sequence(out("PUT / HTTP/1.1\r\nContent-Length: -1\r\n\r\n")),
			[]string{"PUT /", "> (malformed HTTP/1.1)", "end: malformed HTTP/1.1", "gap: malformed HTTP/1.1"},
		},
	} {
		t.Run(name, func(t *testing.T) { checkTranscript(t, c.chunks, c.want...) })
	}
}

func TestParsingResumesAtARequest(t *testing.T) {
	lost, late := in("..."), out(getRequest)
	lost.Lost, late.Time = true, event.MonoTime(time.Second)

	for name, tc := range map[string]struct {
		chunks []event.Chunk
		want   []string // before getTranscript
	}{
		"after joining within a body": {sequence(in(`"text":"half"}`), out("more")), []string{midstream}},
		"after lost bytes": {
			sequence(out(getRequest), in("HTTP/1.1 200 OK\r\n\r\n{}"), lost, in("rest")),
			[]string{"GET /", "> ", "200", "< {}", "< (" + ErrLost.Error() + ")", "end: " + ErrLost.Error(), "gap: " + ErrLost.Error()},
		},
		"inside a tunnel": {
			sequence(out("CONNECT h:80 HTTP/1.1\r\n\r\n"), in("HTTP/1.1 200 OK\r\n\r\n")),
			[]string{"CONNECT h:80", "> ", "200", done},
		},
	} {
		t.Run(name, func(t *testing.T) {
			checkUnsplit(t, append(tc.chunks, out(getRequest), in(okResponse)), append(tc.want, getTranscript...)...)
		})
	}
	// The first response must not be taken for the answer to the next request.
	t.Run("long after a response with no request", func(t *testing.T) {
		checkUnsplit(t, sequence(in("HTTP/1.1 204 Old\r\n\r\n"), late, in(okResponse)), append([]string{midstream}, getTranscript...)...)
	})
}

func TestOversizedHeadIsAGap(t *testing.T) {
	for name, head := range map[string]string{
		"long request line": "GET /" + strings.Repeat("a", 2*MaxHead),
		"long field":        "GET / HTTP/1.1\r\nA: " + strings.Repeat("a", 2*MaxHead),
		"many fields":       "GET / HTTP/1.1\r\n" + strings.Repeat("a:\n", MaxHead/8),
	} {
		t.Run(name, func(t *testing.T) {
			checkTranscript(t, sequence(out(head)), "gap: over the limit of 256 KiB for a header")
		})
	}
}
