package redact

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"net/url"
	"strings"

	"tattle/internal/event"
)

const (
	minKnown     = 6       // a shorter value would match ordinary text
	maxKnownSize = 8 << 20 // bytes of values remembered
	maxPerPrefix = 64      // values remembered with the same first minKnown bytes
)

// A knownSet recognises secrets that were seen before, in any later text.
type knownSet struct {
	// filter rules out most positions in a text without a map look-up.
	filter   [1 << 16]bool
	byPrefix map[uint64][]knownValue
	size     int
}

type knownValue struct {
	text    string
	secret  event.Secret
	trusted bool // from the user's environment, so the agent cannot have chosen it
}

// prefixOf returns the first minKnown bytes of s as a number, and its slot in the filter.
func prefixOf(s string) (key uint64, slot uint16) {
	key = uint64(binary.LittleEndian.Uint32([]byte(s[:4])))<<16 | uint64(s[4])<<8 | uint64(s[5])
	return key, uint16(key * 0x9e3779b97f4a7c15 >> 48)
}

// add remembers a value, also as it reads in a URL, in JSON and in base64.
func (k *knownSet) add(value string, secret event.Secret, trusted bool) {
	if !k.addText(knownValue{value, secret, trusted}) {
		return
	}
	quoted, _ := json.Marshal(value) // a string always encodes
	forms := []string{url.QueryEscape(value), string(quoted[1 : len(quoted)-1])}
	if decoded, err := url.PathUnescape(value); err == nil {
		forms = append(forms, decoded) // it may have been found in a URL
	}
	for shift := 0; shift < 3 && len(value) >= 14; shift++ {
		// Whole groups of three bytes encode the same whatever stands around them.
		groups := value[shift:]
		forms = append(forms, base64.StdEncoding.EncodeToString([]byte(groups[:len(groups)/3*3])))
	}
	for _, form := range forms {
		k.addText(knownValue{form, secret, trusted})
	}
}

func (k *knownSet) addText(v knownValue) bool {
	if len(v.text) < minKnown || k.size+len(v.text) > maxKnownSize {
		return false
	}
	key, slot := prefixOf(v.text)
	samePrefix := k.byPrefix[key]
	for _, old := range samePrefix {
		if old.text == v.text {
			return false
		}
	}
	if len(samePrefix) >= maxPerPrefix && !v.trusted {
		return false
	}
	if k.byPrefix == nil {
		k.byPrefix = map[uint64][]knownValue{}
	}
	v.text = strings.Clone(v.text)
	k.filter[slot], k.byPrefix[key] = true, append(samePrefix, v)
	k.size += len(v.text) + 100
	return true
}

// find adds the known values in s. In a path it takes only those that the agent
// cannot have chosen, as it could otherwise hide a file by calling its name a
// password, and only those that are not plain words.
func (k *knownSet) find(s string, inPath bool, found []span) []span {
	for i := 0; i+minKnown <= len(s); i++ {
		key, slot := prefixOf(s[i:])
		if !k.filter[slot] {
			continue
		}
		end := i
		for j, v := range k.byPrefix[key] {
			if strings.HasPrefix(s[i:], v.text) && (!inPath || v.trusted && (len(v.text) >= 16 || looksRandom(v.text))) {
				found = append(found, span{start: i, end: i + len(v.text), secret: &k.byPrefix[key][j].secret})
				end = max(end, i+len(v.text)-minKnown)
			}
		}
		i = end
	}
	return found
}
