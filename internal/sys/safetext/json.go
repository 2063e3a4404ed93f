package safetext

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"unicode/utf16"
	"unicode/utf8"
)

// An Encoder writes JSON Lines that are harmless on a terminal. encoding/json
// alone lets DEL, the C1 controls and the bidirectional overrides through.
type Encoder struct {
	w    io.Writer
	line bytes.Buffer
	enc  *json.Encoder
}

// NewEncoder returns an Encoder that writes to w, once per value.
func NewEncoder(w io.Writer) *Encoder {
	e := &Encoder{w: w}
	e.enc = json.NewEncoder(&e.line)
	e.enc.SetEscapeHTML(false)
	return e
}

// Encode writes v, by its AppendJSON method if it has one, and a line break.
func (e *Encoder) Encode(v any) (err error) {
	e.line.Reset()
	if quick, ok := v.(interface{ AppendJSON([]byte) ([]byte, error) }); ok {
		var text []byte
		text, err = quick.AppendJSON(e.line.AvailableBuffer())
		e.line.Write(append(text, '\n'))
	} else {
		err = e.enc.Encode(v)
	}
	if err != nil {
		return err
	}
	_, err = e.w.Write(escapeJSON(e.line.Bytes()))
	return err
}

// escapeJSON relies on bytes above '~' occurring only inside strings.
func escapeJSON(text []byte) []byte {
	var out []byte
	kept := 0
	for i := 0; i < len(text); {
		if text[i] <= '~' {
			i++
			continue
		}
		r, size := utf8.DecodeRune(text[i:])
		if isHarmful(r) || r == utf8.RuneError && size == 1 {
			out = append(out, text[kept:i]...)
			for _, unit := range utf16.AppendRune(nil, r) {
				out = fmt.Appendf(out, `\u%04x`, unit)
			}
			kept = i + size
		}
		i += size
	}
	if out == nil {
		return text
	}
	return append(out, text[kept:]...)
}
