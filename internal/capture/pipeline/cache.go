package pipeline

import "github.com/hashicorp/golang-lru/v2/simplelru"

// cacheSize is the number of entries in each table of sockets, host names and exited
// processes. It keeps the memory of a long run flat.
const cacheSize = 1 << 14

func newCache[K comparable, V any]() *simplelru.LRU[K, V] {
	cache, _ := simplelru.NewLRU[K, V](cacheSize, nil) // fails only for a size below 1
	return cache
}
