package llm

import (
	"hash/maphash"
	"strings"

	"github.com/tidwall/gjson"
)

// A hash stands for text that is not kept. The seed is unknown to the agent,
// which therefore cannot hide a message behind a collision.
type hash uint64

var seed = maphash.MakeSeed()

func hashOf(parts ...string) (h hash) {
	for _, part := range parts {
		h = h.then(hash(maphash.String(seed, part)))
	}
	return h
}

func (h hash) then(next hash) hash { return hash(maphash.Comparable(seed, [2]hash{h, next})) }

// hashWords ignores white space, which agents trim and join as they please.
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

// hashArguments ignores the order of an object's members, and how its strings
// are escaped.
func hashArguments(text string) (sum hash) {
	gjson.Parse(text).ForEach(func(key, value gjson.Result) bool {
		sum += hashOf(key.Str, value.Str)
		return true
	})
	return sum
}

// generation is how many entries a recent map is sure to remember.
const generation = 1 << 17

// recent is a map that forgets what has not been used for a long time, so that
// it never holds more than two generations. Its zero value is empty.
type recent[V any] struct{ young, old map[hash]V }

func (r *recent[V]) get(key hash) (V, bool) {
	v, ok := r.young[key]
	if !ok {
		if v, ok = r.old[key]; ok {
			r.put(key, v)
		}
	}
	return v, ok
}

func (r *recent[V]) put(key hash, v V) {
	if r.young == nil || len(r.young) == generation {
		r.old, r.young = r.young, map[hash]V{}
	}
	r.young[key] = v
}

func (r *recent[V]) take(key hash) (V, bool) {
	v, ok := r.get(key)
	delete(r.young, key)
	delete(r.old, key)
	return v, ok
}
