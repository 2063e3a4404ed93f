package llm

import (
	"hash/maphash"
	"strings"

	"github.com/tidwall/gjson"
)

// A hash identifies text that is not kept in memory. The seed is random, so an
// agent cannot craft a collision that would make a new message look like an old one.
type hash uint64

var seed = maphash.MakeSeed()

func hashOf(parts ...string) (h hash) {
	for _, part := range parts {
		h = h.combine(hash(maphash.String(seed, part)))
	}
	return h
}

func (h hash) combine(next hash) hash { return hash(maphash.Comparable(seed, [2]hash{h, next})) }

// hashWords hashes texts without their white space, because agents trim and join
// the blocks of a reply when they resend it.
func hashWords(texts ...string) hash {
	var h maphash.Hash
	h.SetSeed(seed)
	for _, text := range texts {
		for word := range strings.FieldsSeq(text) {
			_, _ = h.WriteString(word) // never fails
		}
	}
	return hash(h.Sum64())
}

// hashArguments hashes a JSON object whatever the order of its members, and
// however its strings are escaped.
func hashArguments(text string) (sum hash) {
	gjson.Parse(text).ForEach(func(key, value gjson.Result) bool {
		sum += hashOf(key.Str, value.Str)
		return true
	})
	return sum
}
