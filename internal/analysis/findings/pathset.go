package findings

import "slices"

// A PathSet is a set of paths. It stores only their hashes, in about ten bytes each,
// because a run can touch millions and a map would take four times as much. The zero
// value is empty.
type PathSet struct{ buckets [][]uint64 } // each is sorted

// buckets is a prime, so that all of a hash's bits choose among them.
const buckets = 4093

// Add puts a path in the set.
func (s *PathSet) Add(name string) {
	if s.buckets == nil {
		s.buckets = make([][]uint64, buckets)
	}
	h := hash(emptyHash, name)
	bucket := &s.buckets[h%buckets]
	if i, found := slices.BinarySearch(*bucket, h); !found {
		*bucket = slices.Insert(*bucket, i, h)
	}
}

// Has reports whether a path is in the set.
func (s *PathSet) Has(name string) bool { return s.buckets != nil && s.hasHash(hash(emptyHash, name)) }

// Covers reports whether a path, or a directory above it other than /, is in the set.
func (s *PathSet) Covers(name string) bool {
	if s.buckets == nil || len(name) < 2 {
		return false
	}
	h, hashed := emptyHash, 0
	for i := 2; i <= len(name); i++ {
		if i == len(name) || name[i] == '/' {
			if h, hashed = hash(h, name[hashed:i]), i; s.hasHash(h) {
				return true
			}
		}
	}
	return false
}

func (s *PathSet) hasHash(h uint64) bool {
	_, found := slices.BinarySearch(s.buckets[h%buckets], h)
	return found
}

const emptyHash uint64 = 14695981039346656037

// hash continues an FNV-1a hash. It has no random seed, so that even a collision is the
// same each time that a run is analysed.
func hash(h uint64, text string) uint64 {
	for i := range len(text) {
		h = (h ^ uint64(text[i])) * 1099511628211
	}
	return h
}
