package channel

import (
	"bytes"
	"testing"
)

// FuzzReceive checks that the frames read from any input encode back to the start of that input.
func FuzzReceive(f *testing.F) {
	f.Add([]byte("\x42\x00\x00\x00\x02hi\x40\x00\x00\x00\x00"))
	f.Add([]byte("\x42\x00\x00\x00\x05cut"))
	f.Add([]byte("\x42\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, input []byte) {
		var encoded bytes.Buffer
		in, out := New(bytes.NewBuffer(input)), New(&encoded)
		for {
			kind, payload, err := in.Receive()
			if err != nil {
				break
			}
			if err := out.Send(kind, payload); err != nil {
				t.Fatalf("Send of a received frame: got %v, want no error", err)
			}
		}
		if !bytes.HasPrefix(input, encoded.Bytes()) {
			t.Errorf("frames encoded again: got %q, want a prefix of %q", encoded.Bytes(), input)
		}
	})
}
