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

// LearnShapes remembers the secrets in a file's text that their shapes give away, and
// reports whether the text has any of those, or one that was known already.
func (r *Redactor) LearnShapes(text string) bool { return len(r.scan(text, inConfig)) > 0 }

// Learn makes a value from a file a known secret of the given type, unless it is one
// already. utf16 says that the file is in UTF-16, so that cat prints a NUL between letters.
func (r *Redactor) Learn(value, kind string, utf16 bool) {
	secret := event.Secret{Type: kind, Fingerprint: r.fingerprint(value)}
	for _, sp := range r.known.find(value, false, nil) {
		if sp.end-sp.start == len(value) {
			secret = *sp.secret
		}
	}
	r.known.addForms(knownValue{text: value, secret: secret, origin: fromFile})
	if utf16 {
		r.known.addText(knownValue{text: strings.Join(strings.Split(value, ""), "\x00"), secret: secret, origin: fromFile})
	}
}

// KeepName tells the Redactor of a path or a host name that the run has used. A value from
// a file that turns out to be a part of one is no longer replaced anywhere, so that an
// agent cannot hide what it acts on by putting the name in a .env.
func (r *Redactor) KeepName(name string) { r.known.markNames(name) }
