package event

import "sync"

var rawPool = sync.Pool{New: func() any { return new(Raw) }}

// NewRaw returns a zero Raw from a pool. Without the pool, allocating and
// collecting events takes a third of the recorder's time in a flood.
func NewRaw() *Raw { return rawPool.Get().(*Raw) }

// Recycle returns r to the pool. Nothing may refer to it afterwards.
func (r *Raw) Recycle() {
	*r = Raw{}
	rawPool.Put(r)
}
