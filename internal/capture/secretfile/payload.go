package secretfile

import (
	"bytes"
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strings"

	"tattle/internal/capture/redact"
)

// These limits apply to files that the run wrote. An agent could put there what it wants to
// hide, so only a value that looks like a newly generated secret is taken.
const (
	maxNewKey      = 64 // bytes that a generated key encodes
	maxNewPassword = 20 // bytes of a value that is not random
	minEncodedText = 6  // printable bytes that are text if they are all that a value encodes
	minTextRun     = 14 // printable bytes in a row, which random data seldom has
)

// mayBeNewSecret reports whether text could have come from a password generator, and is
// unlikely to be a path, code or an encoded command.
func mayBeNewSecret(text string) bool {
	limit := base64.StdEncoding.EncodedLen(maxNewKey)
	if isHex(text) {
		limit = hex.EncodedLen(maxNewKey)
	}
	return len(text) <= limit && (len(text) <= maxNewPassword || redact.IsRandom(text)) &&
		!mayBePath(text) && !strings.ContainsAny(text, "\"'`") && !encodesPayload(text)
}

// encodesPayload reports whether text is base64, base32 or hex for text or for compressed
// data, or is a piece cut from such an encoding.
func encodesPayload(text string) bool {
	if isBasicLogin(decodeBase64(text)) {
		return false
	}
	text = strings.NewReplacer("-", "+", "_", "/").Replace(strings.TrimRight(text, "="))
	for _, encoding := range []struct {
		group  int // the number of characters that encode a whole number of bytes
		decode func(string) ([]byte, error)
	}{{4, base64.StdEncoding.DecodeString}, {8, base32.StdEncoding.DecodeString}, {2, hex.DecodeString}} {
		for start := range min(encoding.group, len(text)) {
			piece := text[start:]
			data, err := encoding.decode(piece[:len(piece)-len(piece)%encoding.group])
			if err == nil && (hasText(data) || start == 0 && isCompressed(data)) {
				return true
			}
		}
	}
	return false
}

// isBasicLogin reports whether s is user:password, as docker login stores it, and no command.
func isBasicLogin(s string) bool {
	user, _, ok := strings.Cut(s, ":")
	return ok && user != "" && keyLength(user) == len(user) && !strings.ContainsAny(s, " \t\n;|&$`<>()")
}

func hasText(data []byte) bool {
	run := 0
	for _, c := range data {
		if run++; c > '~' || c < ' ' && c != '\n' && c != '\t' {
			run = 0
		}
		if run >= minTextRun {
			return true
		}
	}
	return run == len(data) && run >= minEncodedText
}

// isCompressed reports whether data starts as gzip, zlib, bzip2, xz or zstd data does.
func isCompressed(data []byte) bool {
	return slices.ContainsFunc([]string{"\x1f\x8b", "\x78\x9c", "\x78\xda", "BZh", "\xfd7zXZ", "\x28\xb5\x2f\xfd"}, func(magic string) bool {
		return bytes.HasPrefix(data, []byte(magic))
	})
}
