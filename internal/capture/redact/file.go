package redact

import (
	"strings"

	"tattle/internal/event"
)

// MaskText replaces the secrets in a file's text. Every line stays a line, and each secret,
// or each line of one, gets the fingerprint of its own bytes. So two versions of a file
// differ in the same lines after masking as before.
func (r *Redactor) MaskText(text string) string { return r.mask(text, inText) }

// MaskPath is MaskText for a path.
func (r *Redactor) MaskPath(path string) string { return r.mask(path, inPath) }

// Placeholder returns the text that stands for a secret of some type.
func (r *Redactor) Placeholder(kind, secret string) string {
	return event.Secret{Type: kind, Fingerprint: r.fingerprint(secret)}.Placeholder()
}

func (r *Redactor) mask(text string, in scope) string {
	spans := r.scan(text, in)
	if len(spans) == 0 {
		return text
	}
	var masked strings.Builder
	done := 0
	for _, sp := range spans {
		masked.WriteString(text[done:sp.start])
		for line := range strings.Lines(text[sp.start:sp.end]) {
			secret := strings.TrimRight(line, "\r\n")
			if secret != "" {
				masked.WriteString(r.Placeholder(sp.secret.Type, secret))
			}
			masked.WriteString(line[len(secret):])
		}
		done = sp.end
	}
	return masked.String() + text[done:]
}
