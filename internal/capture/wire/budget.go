package wire

import (
	"fmt"
	"slices"
)

// The limits, in bytes after decompression.
const (
	MaxHead       = 256 << 10 // a request's or response's head
	MaxMessage    = 64 << 20  // a JSON request, or one message of a response
	MaxOpaqueBody = 4 << 20   // a body that is not JSON or a stream; the rest is cut off
	MaxConn       = 128 << 20 // all the buffers of one connection
	MaxTotal      = 256 << 20 // all the buffers of all connections
)

// A Budget is a memory quota in a tree of quotas. A reservation counts against the
// budget's own limit and the limits of all its ancestors.
type Budget struct {
	name        string
	parent      *Budget
	limit, used int
}

// NewBudget returns the budget that all connections of a run share.
func NewBudget() *Budget { return &Budget{name: "all connections", limit: MaxTotal} }

// Child returns a budget whose parent is b. name appears in its errors.
func (b *Budget) Child(name string, limit int) *Budget {
	return &Budget{name: name, parent: b, limit: limit}
}

// Reserve reserves n bytes. If that would exceed a limit, it reserves nothing and returns an
// error that wraps ErrLimit.
func (b *Budget) Reserve(n int) error {
	for at := b; at != nil; at = at.parent {
		if n > at.limit-at.used {
			return overLimit(at.name, at.limit)
		}
	}
	b.add(n)
	return nil
}

// Release releases all that has been reserved from b.
func (b *Budget) Release() { b.add(-b.used) }

// Close releases all that has been reserved from b, and detaches b from its parent. What
// b's children reserve or release later no longer affects b's ancestors.
func (b *Budget) Close() {
	b.Release()
	b.parent = nil
}

// Used returns the number of bytes reserved.
func (b *Budget) Used() int { return b.used }

func (b *Budget) add(n int) {
	for at := b; at != nil; at = at.parent {
		at.used += n
	}
}

func overLimit(what string, limit int) error {
	if limit < 1<<20 {
		return fmt.Errorf("%w of %d KiB for %s", ErrLimit, limit>>10, what)
	}
	return fmt.Errorf("%w of %d MiB for %s", ErrLimit, limit>>20, what)
}

// A buffer is a byte slice whose length is reserved from a budget.
type buffer struct {
	data   []byte
	budget *Budget
}

func newBuffer(parent *Budget, name string, limit int) buffer {
	return buffer{budget: parent.Child(name, limit)}
}

// write appends p. At the buffer's own limit it keeps the part that fits and returns an
// error, so that the content does not depend on how the input was split into chunks.
func (b *buffer) write(p []byte) error {
	var over error
	if room := b.budget.limit - len(b.data); len(p) > room {
		p, over = p[:room], overLimit(b.budget.name, b.budget.limit)
	}
	if err := b.budget.Reserve(len(p)); err != nil {
		return err
	}
	if len(p) > cap(b.data)-len(b.data) {
		// Doubling leaves far less garbage behind a large body than append does.
		b.data = slices.Grow(b.data, max(len(p), min(len(b.data), b.budget.limit-len(b.data))))
	}
	b.data = append(b.data, p...)
	return over
}

func (b *buffer) reset() {
	const keep = 4 << 10
	if b.data = b.data[:0]; cap(b.data) > keep {
		b.data = nil
	}
	b.budget.Release()
}
