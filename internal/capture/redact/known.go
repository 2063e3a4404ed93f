package redact

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"tattle/internal/event"
)

const (
	minKnown     = 6       // a shorter value would match ordinary text
	maxKnownSize = 8 << 20 // bytes of values remembered from each origin
	maxPerPrefix = 64      // values remembered with the same first minKnown bytes
)

// An origin says where a known value was found.
type origin int

const (
	fromText        origin = iota // in an event
	fromFile                      // in a file that the run opened
	fromEnvironment               // in the user's environment, so the agent cannot have chosen it
)

// A knownSet recognises secrets that were seen before, in any later text.
type knownSet struct {
	// filter rules out most positions in a text without a map look-up.
	filter   [1 << 16]bool
	byPrefix map[uint64][]knownValue
	size     [fromEnvironment + 1]int

	skipPhrases bool // find leaves out the values with spaces, except the environment's
}

type knownValue struct {
	text    string
	secret  event.Secret
	origin  origin
	encoded bool // text is an encoded form of the value
	isName  bool // the run has used it in a path or a host name
}

// prefixOf returns the first minKnown bytes of s as a number, and its slot in the filter.
func prefixOf(s string) (key uint64, slot uint16) {
	key = uint64(binary.LittleEndian.Uint32([]byte(s[:4])))<<16 | uint64(s[4])<<8 | uint64(s[5])
	return key, uint16(key * 0x9e3779b97f4a7c15 >> 48)
}

// add remembers a value from an event or, if it is trusted, from the user's environment.
func (k *knownSet) add(value string, secret event.Secret, trusted bool) {
	v := knownValue{text: value, secret: secret}
	if trusted {
		v.origin = fromEnvironment
	}
	k.addForms(v)
}

// addForms remembers a value, also as it reads in a URL, in JSON, in a shell and in base64.
func (k *knownSet) addForms(v knownValue) {
	value, mayBeChosen := v.text, v.origin != fromEnvironment
	// Package secretfile takes words and phrases only from files that the run has not changed.
	if v.origin == fromText && isCommandText(value) || mayBeChosen && looksLikeFlag(value) || !k.addText(v) {
		return
	}
	if decoded, err := url.PathUnescape(value); err == nil && (!mayBeChosen || !isCommandText(decoded)) {
		v.text = decoded // it may have been found in a URL
		k.addText(v)
	}
	quoted, _ := json.Marshal(value) // a string always encodes
	forms := []string{
		url.QueryEscape(value), url.PathEscape(value), string(quoted[1 : len(quoted)-1]),
		backslashed(value, `"\`), backslashed(value, "\"\\$`"), backslashed(value, " !\"$&'()*,;<>?[\\]^`{|}"),
	}
	for shift := 0; shift < 3 && len(value) >= 11; shift++ {
		// Whole groups of three bytes encode the same whatever stands around them.
		groups := value[shift:]
		if form := base64.StdEncoding.EncodeToString([]byte(groups[:len(groups)/3*3])); !mayBeChosen || oddness(form) >= 25 || some(form, isDigit) {
			forms = append(forms, form)
		}
	}
	for _, form := range forms {
		v.text, v.encoded = form, true
		k.addText(v)
	}
}

// isCommandText reports whether s could be an ordinary part of a command line: several words, a flag,
// a setting such as sslVerify=0, or a word such as filter-branch or sha256sum. An agent could
// otherwise remove it from its later commands by first using it as a password.
func isCommandText(s string) bool {
	name, setting, _ := strings.Cut(s, "=")
	switch {
	case strings.ContainsAny(s, whitespace), looksLikeFlag(s), len(s) < 12 && all(s, func(c byte) bool { return !isDigit(c) && !isSymbol(c) }):
		return true
	case len(name) >= 3 && all(name, isNameByte) && !isRandom(name) && strings.Trim(setting, "=") != "":
		return true
	case some(s, isDigit) && (isMixedCase(s) || some(s, isSymbol)):
		return false
	}
	return !isRandom(s) && !isStrongPassword(s) && !hasOwnNumber(s)
}

// looksLikeFlag reports whether s is a flag, as opposed to a random token that starts with a dash.
func looksLikeFlag(s string) bool { return at(s, 0) == '-' && (!some(s, isUpper) || !isRandom(s)) }

// isInFlag reports whether s[start] is in the name of a long flag.
func isInFlag(s string, start int) bool {
	for limit := max(0, start-64); start > limit && isNameByte(s[start-1]); {
		start--
	}
	return strings.HasPrefix(s[start:], "--") && isLower(at(s, start+2))
}

// backslashed puts a backslash before each of the special bytes in s.
func backslashed(s, special string) string {
	var b strings.Builder
	for i := range len(s) {
		if strings.IndexByte(special, s[i]) >= 0 {
			b.WriteByte('\\')
		}
		b.WriteByte(s[i])
	}
	return b.String()
}

func (k *knownSet) addText(v knownValue) bool {
	if len(v.text) < minKnown || k.size[v.origin]+len(v.text) > maxKnownSize {
		return false
	}
	key, slot := prefixOf(v.text)
	samePrefix := k.byPrefix[key]
	for _, old := range samePrefix {
		if old.text == v.text {
			return false
		}
	}
	if len(samePrefix) >= maxPerPrefix && v.origin != fromEnvironment {
		return false
	}
	if k.byPrefix == nil {
		k.byPrefix = map[uint64][]knownValue{}
	}
	v.text = strings.Clone(v.text)
	k.filter[slot], k.byPrefix[key] = true, append(samePrefix, v)
	k.size[v.origin] += len(v.text) + 100
	return true
}

// each calls visit for the known values in s, with their positions. Once visit has accepted
// a value, those that lie within it are skipped.
func (k *knownSet) each(s string, visit func(at int, v *knownValue) bool) {
	for i := 0; i+minKnown <= len(s) && k.byPrefix != nil; i++ {
		key, slot := prefixOf(s[i:])
		if !k.filter[slot] {
			continue
		}
		end, values := i, k.byPrefix[key]
		for j := range values {
			if v := &values[j]; strings.HasPrefix(s[i:], v.text) && visit(i, v) {
				end = max(end, i+len(v.text)-minKnown)
			}
		}
		i = end
	}
}

// find adds the known values in s. In a path it takes only those that the agent
// cannot have chosen, as it could otherwise hide a file by calling its name a
// password, and only those that are not plain words.
func (k *knownSet) find(s string, inPath bool, found []span) []span {
	k.each(s, func(at int, v *knownValue) bool {
		end := at + len(v.text)
		switch {
		case inPath && (v.origin != fromEnvironment || len(v.text) < 16 && !looksRandom(v.text)):
		case v.origin != fromEnvironment && k.isExempt(v, s, at):
		default:
			found = append(found, span{start: at, end: end, secret: &v.secret})
		}
		return true
	})
	return found
}

// isExempt reports whether a value that the agent may have chosen must stay at s[at:].
func (k *knownSet) isExempt(v *knownValue, s string, at int) bool {
	return v.isName || k.skipPhrases && strings.Contains(v.text, " ") || !v.encoded && (isInFlag(s, at) || isInName(s, at, at+len(v.text)))
}

// markNames exempts from find the values in name that the agent may have chosen.
func (k *knownSet) markNames(name string) {
	if k.size[fromFile]+k.size[fromText] > 0 {
		k.each(name, func(_ int, v *knownValue) bool {
			v.isName = v.origin != fromEnvironment
			return true
		})
	}
}

// isInName reports whether s[start:end] is written as a part of a path or of a host name.
func isInName(s string, start, end int) bool {
	const nameBytes = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."
	const maxContext = 256
	before, after := s[max(start-maxContext, 0):start], s[end:min(end+maxContext, len(s))]

	// A path starts with /, ./, ~/ or a variable, unless it is that of a URL or an HTTP request.
	lead := strings.TrimRight(before, nameBytes+"/~")
	if dir := before[len(lead):]; strings.Contains(dir, "/") && !strings.HasPrefix(dir, "//") {
		first, _, _ := strings.Cut(dir, "/")
		words := strings.Fields(lead + ".")
		isRequest := len(words) > 1 && slices.Contains([]string{"GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", ":path:"}, strings.Trim(words[len(words)-2], `"`))
		startsWord := lead == "" || strings.IndexByte(" \t\n\"'=<>(;|&}", lead[len(lead)-1]) >= 0
		if (startsWord && strings.Trim(first, ".~") == "" || strings.HasSuffix(lead, "$")) && !isRequest && !strings.Contains(words[len(words)-1], "://") {
			return true
		}
	}
	if strings.Trim(s[start:end], nameBytes) != "" {
		return false
	}
	// A host follows :// and precedes no @, or it has a domain after it.
	trail := strings.TrimLeft(after, nameBytes)
	if strings.HasPrefix(strings.TrimLeft(trail, nameBytes+":%"), "@") {
		return false
	}
	labels := strings.Split(strings.TrimRight(after[:len(after)-len(trail)], "."), ".")
	last := labels[len(labels)-1]
	return strings.HasSuffix(strings.TrimRight(before, nameBytes), "://") ||
		len(labels) > 1 && len(last) >= 2 && strings.Trim(last, nameBytes[:26]) == ""
}
