package index

import (
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"
)

// A bloomFilter records the substrings of three and four bytes, ignoring letter case, in
// one block of a pool's texts. A search reads only the blocks whose filter may contain
// the literal parts of its pattern.
type bloomFilter [1 << (filterBitsLog2 - 3)]byte

const (
	blockSize      = 512 // texts
	filterBitsLog2 = 15
	// textEnd is appended to each text, so that even a suffix as short as ".c" is long
	// enough to test.
	textEnd = "\x01\x01"
)

// eachBit yields the filter's bit for each substring of three and of four bytes in text.
func eachBit(text string, yield func(bit uint32)) {
	const lowerCase, golden = 0x20, 0x9e3779b1 // golden is the multiplier of Fibonacci hashing
	var window uint32
	for i := range len(text) {
		if window = window<<8 | uint32(text[i]|lowerCase); i >= 2 {
			yield((window & 0xffffff) * golden >> (32 - filterBitsLog2))
		}
		if i >= 3 {
			yield(window * golden >> (32 - filterBitsLog2))
		}
	}
}

func (f *bloomFilter) add(text string) {
	set := func(bit uint32) { f[bit/8] |= 1 << (bit % 8) }
	eachBit(text, set)
	text, _, _ = strings.Cut(text, "\x00") // GLOB takes a NUL as the end of the text
	eachBit(text[max(len(text)-3, 0):]+textEnd, set)
}

func (f *bloomFilter) mayContain(words []string) bool {
	found := true
	for _, word := range words {
		eachBit(word, func(bit uint32) { found = found && f[bit/8]&(1<<(bit%8)) != 0 })
	}
	return found
}

// candidateBlocks returns the first id of each block that may have a text with all the
// words of any one list. A block without a filter is always a candidate.
func (ix *Index) candidateBlocks(p pool, words [][]string) ([]int64, error) {
	last, err := ix.queryInts("SELECT max(id) FROM "+string(p), nil)
	if err != nil {
		return nil, err
	}
	ruledOut := map[int64]bool{}
	err = ix.each(`SELECT first, bits FROM _bloom_filters WHERE pool = ?`, []any{string(p)}, func(row *sqlite3.Stmt) error {
		if bits := row.ColumnRawBlob(1); len(bits) == len(bloomFilter{}) {
			ruledOut[row.ColumnInt64(0)] = !slices.ContainsFunc(words, (*bloomFilter)(bits).mayContain)
		}
		return nil
	})
	blocks := []int64{}
	for first := int64(1); first <= last[0]; first += blockSize {
		if !ruledOut[first] {
			blocks = append(blocks, first)
		}
	}
	return blocks, err
}
