// Package tlsfind finds, in an ELF file, the functions through which the plain
// text of TLS connections passes. It uses symbols where there are some, and
// otherwise the places where each library reports its own errors, which outlast
// stripping and recompiling.
//
// The file is hostile input. It is read a window at a time, so memory is bounded
// and time is linear in its size.
package tlsfind

import (
	"cmp"
	"io"
	"slices"
)

// Version changes whenever Find could give another answer, for those who cache it.
const Version = 1

// A Func says what a function does, and how it takes its arguments.
type Func string

// The functions.
const (
	Write       Func = "write"        // (session, buffer, …) returns the count
	Read        Func = "read"         // likewise
	WriteEx     Func = "write_ex"     // (session, buffer, size, [flags,] *count) returns success
	ReadEx      Func = "read_ex"      // (session, buffer, size, *count) returns success
	Free        Func = "free"         // (session)
	Seal        Func = "seal"         // EVP_AEAD_CTX_seal
	SealScatter Func = "seal_scatter" // EVP_AEAD_CTX_seal_scatter
	Open        Func = "open"         // EVP_AEAD_CTX_open
)

// A Hook is the first instruction of a function.
type Hook struct {
	Func   Func   `json:"func"`
	Offset uint64 `json:"offset"` // in the file, as uprobes count
}

// Find returns the hooks of a 64-bit x86 or Arm program or library, in the order
// of their offsets. Most files have none.
func Find(r io.ReaderAt, size int64) ([]Hook, error) {
	f, err := parse(r, size)
	if err != nil {
		return nil, err
	}
	hooks := f.bySymbol()
	if len(hooks) == 0 {
		hooks = f.byStructure()
	}
	if f.err != nil {
		return nil, f.err
	}
	slices.SortStableFunc(hooks, func(a, b Hook) int { return cmp.Compare(a.Offset, b.Offset) })
	return slices.CompactFunc(hooks, func(a, b Hook) bool { return a.Offset == b.Offset }), nil
}
