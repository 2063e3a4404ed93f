package wire

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"strings"
	"testing"
	"time"

	"tattle/internal/capture/wire/wiretest"
	"tattle/internal/event"
)

func TestHTTP1(t *testing.T) {
	const post = "POST /p HTTP/1.1\r\nContent-Length: 4\r\n"
	for name, c := range map[string]struct {
		chunks []event.Chunk
		want   []string
	}{
		"kept alive": {talk(out(get), in(okay), out("\r\n"+get), in(okay)), slices.Concat(gotten, gotten)},
		"pipelined": {
			talk(out("HEAD /a HTTP/1.1\r\n\r\nGET /b HTTP/1.1\r\n\r\n"+get), in("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nHTTP/1.1 304\r\n\r\n"+okay)),
			[]string{"HEAD /a", "> ", "GET /b", "> ", "GET /", "> ", "200", done, "304", done, "200", "< {}", done},
		},
		"chunks, trailers, bare LF and odd case": {
			talk(out("PUT / HTTP/1.1\nTRANSFER-encoding: Chunked\n\n2;x=y\r\nab\r\nA\r\n0123456789\r\n0\r\nSum: 1\r\n\r\n"), in(okay)),
			[]string{"PUT /", "> ab0123456789", "200", "< {}", done},
		},
		"100 Continue": {
			talk(out(post+"Expect: 100-continue\r\n\r\n"), in("HTTP/1.1 100 Continue\r\n\r\n"), out("body"), in(okay)),
			[]string{"POST /p", "> body", "200", "< {}", done},
		},
		"ended by closing":                    {talk(out(get), in("HTTP/1.0 200 OK\r\n\r\nplain")), []string{"GET /", "> ", "200", "< plain", done}},
		"response seen before its request":    {talk(in(okay), out(get)), gotten},
		"response seen before the body's end": {talk(out(post+"\r\nbo"), in(okay), out("dy")), []string{"POST /p", "> body", "200", "< {}", done}},
		"response with no request":            {talk(in(okay)), []string{midway}},
		"idle timeout":                        {talk(out(get), in(okay), in("HTTP/1.1 408 Timeout\r\n\r\n")), gotten},
		"unanswered":                          {talk(out(get)), []string{"GET /", "> ", aborted}},
		"refused during the upload": {
			talk(out(post+"\r\nbo"), in("HTTP/1.1 413 No\r\nContent-Length: 0\r\n\r\n")),
			[]string{"POST /p", "413", "> (" + ErrAborted.Error() + ")", aborted},
		},
		"TLS in a tunnel": {
			talk(out("CONNECT h:443 HTTP/1.1\r\n\r\n"), in("HTTP/1.1 200 OK\r\n\r\n"), out("\x16\x03\x01"), in("\x16\x03\x03")),
			[]string{"CONNECT h:443", "> ", "200", done},
		},
		"upgrade declined": {talk(out("GET / HTTP/1.1\r\nUpgrade: h2c\r\n\r\n"), in(okay), out(get), in(okay)), slices.Concat(gotten, gotten)},
		"not HTTP":         {talk(out("EHLO there\r\n"), in("250 hello\r\n")), []string{midway}},
		"negative length": {
			talk(out("PUT / HTTP/1.1\r\nContent-Length: -1\r\n\r\n")),
			[]string{"PUT /", "> (malformed HTTP/1.1)", "end: malformed HTTP/1.1", "gap: malformed HTTP/1.1"},
		},
	} {
		t.Run(name, func(t *testing.T) { expect(t, c.chunks, c.want...) })
	}
}

func TestReadingResumesAtARequest(t *testing.T) {
	lost, late := in("..."), out(get)
	lost.Lost, late.Time = true, event.MonoTime(time.Second)

	expectUncut(t, talk(in(`"text":"half"}`), out("more"), out(get), in(okay)), append([]string{midway}, gotten...)...)
	// The first response must not be taken for the answer to the next request.
	expectUncut(t, talk(in("HTTP/1.1 204 Old\r\n\r\n"), late, in(okay)), append([]string{midway}, gotten...)...)
	expectUncut(t, talk(out(get), in("HTTP/1.1 200 OK\r\n\r\n{}"), lost, in("rest"), out(get), in(okay)),
		append([]string{"GET /", "> ", "200", "< {}", "< (" + ErrLost.Error() + ")", "end: " + ErrLost.Error(), "gap: " + ErrLost.Error()}, gotten...)...)
	expectUncut(t, talk(out("CONNECT h:80 HTTP/1.1\r\n\r\n"), in("HTTP/1.1 200 OK\r\n\r\n"), out(get), in(okay)),
		append([]string{"CONNECT h:80", "> ", "200", done}, gotten...)...)
}

func TestEndlessHeader(t *testing.T) {
	const gap = "gap: over the limit of 256 KiB for a header"
	expect(t, talk(out("GET /"+strings.Repeat("a", 2*MaxHead))), gap)
	expect(t, talk(out("GET / HTTP/1.1\r\nA: "+strings.Repeat("a", 2*MaxHead))), gap)
	expect(t, talk(out("GET / HTTP/1.1\r\n"+strings.Repeat("a:\n", MaxHead/8))), gap)
}

func TestSplitting(t *testing.T) {
	for name, c := range map[string]struct {
		media, body string
		want        []string
	}{
		"events": {
			"text/event-stream", "\ufeff: hi\n\nevent: a\ndata: 1\ndata:2\nid: 7\n\nevent: empty\n\ndata: 3\r\n\r\ndata:  4\r\rdata: 5",
			[]string{"< a: 1\n2", "< 3", "<  4", "< 5"},
		},
		"unlabelled events": {"", "event: a\ndata: {}\n\n", []string{"< a: {}"}},
		"lines":             {"application/x-ndjson", "{\"a\":\"}\\\"\"}\n{\"b\":[{}]}\n", []string{`< {"a":"}\""}`, `< {"b":[{}]}`}},
		"array":             {"application/json", "[{\"a\":1}\r\n,\r\n{\"a\":2}]", []string{`< {"a":1}`, `< {"a":2}`}},
		"unfinished":        {"application/json", `{"a":`, []string{"< (the body ends within a message)"}},
		"page":              {"text/html", "<p>Bad gateway", []string{"< <p>Bad gateway"}},
		"AWS":               {awsMedia, awsEvent("chunk", "{}") + awsEvent("end", ""), []string{"< chunk: {}", "< end: "}},
		"AWS, altered":      {awsMedia, strings.Replace(awsEvent("chunk", "{}"), "{}", "[]", 1), []string{"< (malformed AWS event stream)"}},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, talk(out(get), in("HTTP/1.1 200 OK\r\nContent-Type: "+c.media+"\r\n\r\n"+c.body)),
				slices.Concat([]string{"GET /", "> ", "200"}, c.want, []string{done})...)
		})
	}
}

const awsMedia = "application/vnd.amazon.eventstream"

func awsEvent(name, payload string) string {
	headers := "\x01n\x04\x00\x00\x00\x07" + "\x0b:event-type\x07\x00" + string(rune(len(name))) + name
	b := binary.BigEndian.AppendUint32(nil, uint32(16+len(headers)+len(payload)))
	b = binary.BigEndian.AppendUint32(b, uint32(len(headers)))
	b = append(binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b)), headers+payload...)
	return string(binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b)))
}

func TestLines(t *testing.T) {
	chunks := talk(out("log {}\n{\"a\":1}\n\n  [1]\n{\"half\""))
	for seed := range uint64(8) {
		var got transcript
		lines := NewLines(NewBudget(), got.Send)
		for _, c := range wiretest.Cut(chunks, seed) {
			lines.Feed(c.Data)
		}
		if want := []string{`> {"a":1}`, "> [1]"}; !slices.Equal(got.lines, want) {
			t.Fatalf("got %q, want %q", got.lines, want)
		}
	}
}
