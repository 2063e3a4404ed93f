// Package redact removes secrets from events before they are stored. Each is
// replaced by a keyed fingerprint (an HMAC), so that analysis can tell that two
// events held the same secret without knowing it.
//
// A text is searched in four ways, also after its colour codes, escapes and shell quoting are decoded:
//
//	by format   shapes.go, patterns.go, pem.go
//	by name     scanner.go, which asks names.go what a name means and values.go whether a value fits
//	by program  commands.go
//	by memory   known.go, for the secrets that the run has already shown
package redact

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"tattle/internal/event"
)

// Options configure a Redactor.
type Options struct {
	Key      []byte   // keys the fingerprints
	Env      []string // the run's environment, whose secret-named values are secrets
	Patterns []string // the user's regular expressions; a group, if any, is the secret
	Content  string   // Full if empty
}

// A Redactor serves one run, and remembers the secrets that it meets. It is not
// safe for concurrent use.
type Redactor struct {
	key      []byte
	content  string
	shapes   *shapeSet
	patterns *patternSet
	custom   []*regexp.Regexp
	known    knownSet

	prompts map[string]string // the reduced form of each prompt in the run's command

	found  []event.Secret // in the current event
	listed map[event.Secret]bool
}

const (
	privateKey  = "private-key"
	maxPerEvent = 256 // entries of Event.Secrets; all are redacted regardless
)

// New returns a Redactor, or says which option is wrong.
func New(o Options) (*Redactor, error) {
	r := &Redactor{key: o.Key, content: cmp.Or(o.Content, Full), shapes: builtinShapes(), patterns: builtinPatterns(), listed: map[event.Secret]bool{}}
	if err := CheckContent(r.content); err != nil {
		return nil, err
	}
	if len(o.Key) == 0 {
		return nil, errors.New("redact: no key")
	}
	for _, pattern := range o.Patterns {
		re, err := regexp.Compile(pattern)
		if err != nil {
			return nil, fmt.Errorf("redact pattern: %w", err)
		}
		r.custom = append(r.custom, re)
	}
	for _, variable := range o.Env {
		name, value, _ := strings.Cut(variable, "=")
		r.learnVariable(name, value)
	}
	return r, nil
}

// learnVariable remembers the secrets in a variable of the run's environment.
func (r *Redactor) learnVariable(name, value string) {
	for _, sp := range r.findFormats(value, inText) {
		r.identify(value, sp, true)
	}
	for _, sp := range findNamed(value, nil) { // JAVA_OPTS=-Ddb.password=…
		r.identify(value, sp, false)
	}
	// No shell expands these values again, so one that starts with $ is a literal, not a reference.
	m := meaningOf(name)
	if m.kind == "" || m.login || name == "PWD" || name == "OLDPWD" || isSetting(value) {
		return
	}
	if !m.weak || !isLocation(value) && !isDotted(value) && (isDecorated(value) || isRandom(value)) {
		r.identify(value, span{end: len(value), kind: m.kind}, true)
	}
}

// A span is the position of a secret in a text.
type span struct {
	start, end int
	kind       string
	byName     bool          // it was recognised only by the name that it was assigned to
	guess      bool          // the syntax did not show that it is a literal
	secret     *event.Secret // set if it was known already
}

// A scope says which kinds of search apply to a text.
type scope int

const (
	inPath   scope = iota // patterns only, so that an agent cannot hide a path by calling it a password
	inConfig              // also private keys, but not names: a rule may itself contain password=
	inText                // also values assigned to secret-like names
)

// maxLayers is how many layers of escaping are decoded, as in a URL in JSON in JSON.
const maxLayers = 3

// scan returns the secrets in s: sorted, not overlapping, and fingerprinted.
func (r *Redactor) scan(s string, in scope) []span {
	if in == inText {
		return r.scanScripts(s, 0)
	}
	return r.scanLayer(s, in, 0)
}

// scanLayer scans s without its colour codes.
func (r *Redactor) scanLayer(s string, in scope, layer int) []span {
	if in != inPath {
		if v, coloured := decode(s, "\x1b", colourCode); coloured {
			spans := r.scanPlain(string(v.text), in, layer)
			v.restore(spans, 0)
			// A broken code may have taken the first letter of a secret for its own last.
			return merge(r.known.find(s, false, spans))
		}
	}
	return r.scanPlain(s, in, layer)
}

// scanPlain scans s as it is, and then each line that has escapes in its decoded form.
func (r *Redactor) scanPlain(s string, in scope, layer int) []span {
	if len(s) < minSecret {
		return nil
	}
	spans := r.findFormats(s, in)
	for _, re := range r.custom {
		for _, m := range re.FindAllStringSubmatchIndex(s, -1) {
			if sp := matchSpan(m, "custom"); sp.end > sp.start {
				spans = append(spans, sp)
			}
		}
	}
	if in == inText {
		spans = findNamed(s, spans)
	}
	for i, sp := range spans {
		spans[i].secret = r.identify(s, sp, false)
	}
	for end := 0; in != inPath && layer < maxLayers; {
		first := indexAny(s, end, escapeStarts)
		if first == len(s) {
			break
		}
		start := strings.LastIndexByte(s[:first], '\n') + 1
		end = indexAny(s, first, "\n")
		if hasEscape(s[start:end]) {
			starts := escapeStarts + `"`
			if text := s[start:end]; strings.Contains(text, "%3") && !strings.Contains(text, "%20") && !strings.Contains(text, `\n`) {
				starts += "+"
			}
			v, _ := decode(s[start:end], starts, unquote)
			inner := r.scanLayer(string(v.text), in, layer+1)
			v.restore(inner, start)
			spans = append(spans, inner...)
		}
	}
	// Known values come first, so that a secret keeps the type that it first had.
	return merge(append(r.known.find(s, in == inPath, nil), spans...))
}

// findFormats returns the secrets that their format gives away.
func (r *Redactor) findFormats(s string, in scope) []span {
	spans := r.patterns.find(s, r.shapes.find(s, in == inPath, nil))
	if in != inPath {
		spans = findPrivateKeys(s, spans)
	}
	return spans
}

// identify fingerprints a secret, and remembers it unless it could be an ordinary
// word. trusted means that it comes from the user's environment.
func (r *Redactor) identify(s string, sp span, trusted bool) *event.Secret {
	parts := []string{s[sp.start:sp.end]}
	if sp.kind == privateKey {
		parts = keyLines(parts[0])
	}
	secret := event.Secret{Type: sp.kind, Fingerprint: r.fingerprint(strings.Join(parts, ""))}
	for _, part := range parts {
		if trusted || isDistinctive(part, sp) {
			r.known.add(part, secret, trusted)
		}
	}
	return &secret
}

// isDistinctive reports whether a secret can be replaced wherever it stands, without
// hiding ordinary text or a name that the agent has chosen, such as id_ed25519.
func isDistinctive(secret string, sp span) bool {
	isName := all(secret, isNameByte) && strings.ContainsAny(secret, "_-.") && !some(secret, isUpper)
	switch {
	case sp.kind != "password" && sp.kind != "token":
		return looksRandom(secret) || len(secret) >= 12
	case isLocation(secret), sp.guess && !strings.ContainsAny(secret, "!#@") && (len(secret) < 12 || oddness(secret) < 40):
		return false
	case len(secret) < 10 && listedClass(strings.TrimRight(secret, "0123456789")) != 0: // password2
		return false
	case isRandom(secret):
		return looksRandom(secret) || len(secret) >= 12
	}
	return !isName && (looksRandom(secret) || isStrongPassword(secret) || !sp.byName && len(secret) >= 12)
}

func (r *Redactor) fingerprint(value string) string {
	mac := hmac.New(sha256.New, r.key)
	mac.Write([]byte(value))
	return hex.EncodeToString(mac.Sum(nil)[:6])
}

// shift moves spans by offset.
func shift(spans []span, offset int) []span {
	for i := range spans {
		spans[i].start += offset
		spans[i].end += offset
	}
	return spans
}

// merge joins spans that overlap, so that no part of either is left.
func merge(spans []span) []span {
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Or(a.start-b.start, b.end-a.end) })
	merged := spans[:0]
	for _, sp := range spans {
		if n := len(merged); n > 0 && sp.start < merged[n-1].end {
			merged[n-1].end = max(merged[n-1].end, sp.end)
		} else {
			merged = append(merged, sp)
		}
	}
	return merged
}

// replace puts placeholders for the spans into s, which starts at offset in the
// text that was scanned.
func (r *Redactor) replace(s string, offset int, spans []span, field string) string {
	var b strings.Builder
	done := 0
	for _, sp := range spans {
		start, end := max(sp.start-offset, 0), min(sp.end-offset, len(s))
		if start >= len(s) {
			break
		}
		if start < end {
			b.WriteString(s[done:start])
			b.WriteString(sp.secret.Placeholder())
			done = end
			r.listSecret(*sp.secret, field)
		}
	}
	if done == 0 {
		return s
	}
	return b.String() + s[done:]
}

// listSecret adds a secret to those of the current event, once for each field.
func (r *Redactor) listSecret(secret event.Secret, field string) {
	if secret.In = field; len(r.found) < maxPerEvent && !r.listed[secret] {
		r.listed[secret] = true
		r.found = append(r.found, secret)
	}
}
