// Package textfile decodes text as editors save it. Text that starts with a
// byte-order mark is read as the UTF-8 or UTF-16 that the mark names, and is
// returned as UTF-8 without the mark; bytes that are invalid in that encoding
// become U+FFFD. Text with no mark is returned unchanged, and is not validated.
package textfile

import (
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

func decoder() transform.Transformer { return unicode.BOMOverride(transform.Nop) }

// Decode returns a decoded copy of text.
func Decode[T ~string | ~[]byte](text T) T {
	decoded, _, _ := transform.Bytes(decoder(), []byte(text)) // the decoder replaces bad input, and never fails
	return T(decoded)
}

// NewReader returns a reader that decodes r. Its first Read waits for three bytes
// of r, or for its end.
func NewReader(r io.Reader) io.Reader { return transform.NewReader(r, decoder()) }

// UnixLineEndings replaces each CRLF, and each lone CR, with LF.
func UnixLineEndings(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
}
