package safetext

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"unicode/utf16"
	"unicode/utf8"
)

// An Encoder writes JSON Lines that are safe to print on a terminal. encoding/json alone
// leaves DEL, the C1 controls and the bidirectional overrides unescaped. An Encoder is not
// safe for concurrent use.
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
	if appender, ok := v.(interface{ AppendJSON([]byte) ([]byte, error) }); ok {
		var text []byte
		text, err = appender.AppendJSON(e.line.AvailableBuffer())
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

// escapeJSON writes the characters of JSON text that needsEscape names as \u escapes. It
// need not parse the text, because bytes above '~' occur only inside strings.
func escapeJSON(text []byte) []byte {
	var out []byte
	copied := 0
	for i := 0; i < len(text); {
		if text[i] <= '~' {
			i++
			continue
		}
		r, size := utf8.DecodeRune(text[i:])
		if needsEscape(r) || r == utf8.RuneError && size == 1 {
			out = append(out, text[copied:i]...)
			for _, unit := range utf16.AppendRune(nil, r) {
				out = fmt.Appendf(out, `\u%04x`, unit)
			}
			copied = i + size
		}
		i += size
	}
	if out == nil {
		return text
	}
	return append(out, text[copied:]...)
}
