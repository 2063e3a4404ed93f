package wire

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tattle/internal/capture/wire/wiretest"
	"tattle/internal/event"
)

func TestSplitting(t *testing.T) {
	for name, c := range map[string]struct {
		media, body string
		want        []string
	}{
		"events": {
			"text/event-stream", "\ufeff: hi\n\nevent: a\ndata: 1\ndata:2\nid: 7\n\nevent: empty\n\ndata: 3\r\n\r\ndata:  4\r\rdata: 5",
			[]string{"< a: 1\n2", "< 3", "<  4", "< 5"},
		},
		"unlabelled events":    {"", "event: a\ndata: {}\n\n", []string{"< a: {}"}},
		"lines":                {"application/x-ndjson", "{\"a\":\"}\\\"\"}\n{\"b\":[{}]}\n", []string{`< {"a":"}\""}`, `< {"b":[{}]}`}},
		"array":                {"application/json", "[{\"a\":1}\r\n,\r\n{\"a\":2}]", []string{`< {"a":1}`, `< {"a":2}`}},
		"line without an end":  {"application/x-ndjson", "{\"a\":{\"b\n{\"c\":1}\n", []string{`< {"a":{"b`, `< {"c":1}`}},
		"line without a start": {"application/json", "{}\n\"a\":{}}\n{}\nend", []string{"< {}", `< "a":{}}`, "< {}", "< end"}},
		"unfinished":           {"application/json", `{"a":`, []string{"< (the body ends within a message)"}},
		"page":                 {"text/html", "<p>Bad gateway", []string{"< <p>Bad gateway"}},
		"AWS":                  {awsMedia, awsEvent("chunk", "{}") + awsEvent("end", ""), []string{"< chunk: {}", "< end: "}},
		"AWS, altered":         {awsMedia, strings.Replace(awsEvent("chunk", "{}"), "{}", "[]", 1), []string{"< (malformed AWS event stream)"}},
	} {
		t.Run(name, func(t *testing.T) {
			checkTranscript(t, sequence(out(getRequest), in("HTTP/1.1 200 OK\r\nContent-Type: "+c.media+"\r\n\r\n"+c.body)),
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

func splitLines(chunks []event.Chunk) []string {
	var got transcript
	lines := NewLineSplitter(NewBudget(), got.Send)
	for _, c := range chunks {
		lines.Feed(c.Data)
	}
	return got.lines
}

func TestOnlyCompleteJSONLinesAreDelivered(t *testing.T) {
	chunks := sequence(out("log {}\n{\"a\":1}\n\n  [1]\n{\"half\""))
	want := []string{`> {"a":1}`, "> [1]"}
	for seed := range uint64(8) {
		if diff := cmp.Diff(want, splitLines(wiretest.Fragment(chunks, seed))); diff != "" {
			t.Fatalf("lines of chunks split with seed %d mismatch (-want +got):\n%s", seed, diff)
		}
	}
}
