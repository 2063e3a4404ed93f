package redact

import (
	"strings"

	"tattle/internal/event"
)

// IsSecretName reports whether a value of this name is taken for a secret. weak adds
// names such as "key" and "auth", which in free text are too common.
func IsSecretName(name string, weak bool) bool {
	return len(name) <= 256 && secretKind(name, weak) != ""
}

// IsRandom reports whether a value from a file looks generated. No name vouches for it, so
// short parts, as in gpt-4o-mini, need more evidence than in a text, and a long one less.
func IsRandom(s string) bool {
	longest := 0
	for part := range strings.FieldsFuncSeq(s, func(r rune) bool { return r >= 0x80 || !isAlnum(byte(r)) }) {
		longest = max(longest, len(part))
	}
	switch {
	case longest >= 20:
		return oddness(s) >= 25
	case longest >= 8:
		return isRandom(s)
	}
	return len(s) >= 16 && isRandom(s)
}

// LearnShapes remembers the secrets in a file's text that their shapes give away, and
// reports whether the text has any of those, or one that was known already.
func (r *Redactor) LearnShapes(text string) bool { return len(r.scan(text, inConfig)) > 0 }

// A FileValue is a secret that was found in a file.
type FileValue struct {
	Text, Type string
	// UTF16 says that the file is in UTF-16, so that cat prints a NUL between letters.
	UTF16 bool
}

// Learn makes a value from a file a known secret. One that is known already keeps its type.
func (r *Redactor) Learn(value FileValue) {
	v := knownValue{text: value.Text, secret: event.Secret{Type: value.Type, Fingerprint: r.fingerprint(value.Text)}, origin: fromFile}
	for _, sp := range r.known.find(v.text, false, nil) {
		if sp.end-sp.start == len(v.text) {
			v.secret = *sp.secret
		}
	}
	r.known.addForms(v)
	if value.UTF16 {
		v.text = strings.Join(strings.Split(v.text, ""), "\x00")
		r.known.addText(v)
	}
}

// KeepName tells the Redactor of a path or a host name that the run has used. A known value
// that is a part of one, and is not from the environment, is no longer replaced from memory, so
// that an agent cannot hide what it acts on by calling the name a password or putting it in a .env.
func (r *Redactor) KeepName(name string) { r.known.markNames(name) }
