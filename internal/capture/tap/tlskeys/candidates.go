package tlskeys

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math/bits"
)

// A candidate is a piece of memory that may be a key or a traffic secret.
type candidate struct {
	address  uint64
	value    []byte
	isSecret bool
}

// A recognizer yields the offset and the value of each candidate in a piece of memory.
// The piece starts at an address that is a multiple of 8.
type recognizer func(memory []byte) iter.Seq2[int, []byte]

// maxShapeSize is the most bytes that a recognizer needs of one candidate.
const maxShapeSize = 64

// aesKeys recognises AES keys in the two forms that TLS libraries keep them in.
//
// Code that uses the processor's AES instructions keeps the expanded key, which starts
// with the key itself. Most words of it are the xor of the word before and the word one
// key's length before (FIPS 197, section 5.2). Java expands a key only when it first uses
// it, but holds the key in an array, which follows its own length.
func aesKeys(memory []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		// The relation holds again at each round key, which is 16 bytes on.
		nextRound := -1
		for offset := 0; offset+maxShapeSize <= len(memory); offset += 4 {
			m := (*[maxShapeSize]byte)(memory[offset:])
			word := func(i int) uint32 { return binary.NativeEndian.Uint32(m[4*i:]) }
			start, size := 0, 0
			switch second := word(1); {
			case second == 0:
				continue
			case word(5) == word(4)^second && word(6) == word(5)^word(2) && word(7) == word(6)^word(3):
				size = 16
			case word(9) == word(8)^second && word(10) == word(9)^word(2) && word(11) == word(10)^word(3):
				size = 32
			case word(0) == 16 || word(0) == 32:
				start, size = 4, int(word(0))
			default:
				continue
			}
			key, isLaterRound := m[start:start+size], offset == nextRound
			if !looksRandom(key) {
				continue
			}
			if start == 0 {
				nextRound = offset + 16
			}
			if (start > 0 || !isLaterRound) && !yield(offset+start, key) {
				return
			}
		}
	}
}

// alignedSecrets recognises anything random of the given size at an aligned address.
// A traffic secret has no other shape, so this finds many more candidates than aesKeys.
func alignedSecrets(size int) recognizer {
	return func(memory []byte) iter.Seq2[int, []byte] { return randomValues(memory, 0, len(memory), 8, size) }
}

// secretsNear recognises anything random of the given size, at any address, close to a
// copy of the ClientHello's random. OpenSSL, BoringSSL and GnuTLS keep the two in one struct.
func secretsNear(clientRandom []byte, size int) recognizer {
	const reach = 4 << 10
	return func(memory []byte) iter.Seq2[int, []byte] {
		return func(yield func(int, []byte) bool) {
			for done, next := 0, 0; len(clientRandom) > 0; next++ {
				found := bytes.Index(memory[next:], clientRandom)
				if found < 0 {
					return
				}
				next += found
				for offset, value := range randomValues(memory, max(next-reach, done), next+reach, 1, size) {
					if !yield(offset, value) {
						return
					}
				}
				done = next + reach
			}
		}
	}
}

func randomValues(memory []byte, from, to, step, size int) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		for offset := from; offset < to && offset+size <= len(memory); offset += step {
			if value := memory[offset : offset+size]; looksRandom(value) && !yield(offset, value) {
				return
			}
		}
	}
}

// looksRandom rules out pointers, small numbers, tables and text. The size of value is a
// multiple of 8. A random value fails less than once in a million times.
func looksRandom(value []byte) bool {
	var all uint64
	for i := 0; i < len(value); i += 8 {
		word := binary.NativeEndian.Uint64(value[i:])
		if ones := bits.OnesCount64(word); ones < 12 || ones > 52 {
			return false
		}
		all |= word
	}
	if isASCII := all&0x8080808080808080 == 0; isASCII && len(value) >= 32 {
		return false
	}
	var seen [256]bool
	repeats := 0
	for _, b := range value {
		if seen[b] {
			repeats++
		}
		seen[b] = true
	}
	return repeats <= 2+len(value)/4
}
