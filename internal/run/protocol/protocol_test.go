package protocol

import (
	"io"
	"strings"
	"testing"
)

type readOnly struct {
	io.Reader
	io.WriteCloser
}

// A root recorder decodes these messages from any user.
func FuzzReceive(f *testing.F) {
	f.Add(`{"Version":2,"Dirs":{"TMPDIR":"/t"},"Config":{}}` + "\n" + `{"Batch":{"Events":[null],"Chunks":[{"Data":"AA=="}]}}`)
	f.Add("{\n")
	f.Fuzz(func(t *testing.T, text string) {
		conn := NewConn(readOnly{Reader: strings.NewReader(text)})
		messages := 0
		for err := conn.Receive(new(Request)); err == nil; err = conn.Receive(new(Command)) {
			if messages++; messages > 1+strings.Count(text, "\n") {
				t.Fatalf("got %d messages from %q, want at most one a line", messages, text)
			}
		}
	})
}
