// Package journal is the append-only record of a run, and the stores that hold
// runs. docs/record.md gives the format.
package journal

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"hash"
)

// The files in a run's directory. reserveFile only holds disk space for the seal.
const (
	plainFile   = "journal.jsonl"
	sealedFile  = "journal.jsonl.zst"
	notesFile   = "notes.jsonl"
	reserveFile = "reserve"
)

// MaxLine is the size of the largest event.
const MaxLine = 128 << 20

// A blockLine ends a block of events.
type blockLine struct {
	Block string `json:"block"` // the chain's hash
}

// A sealLine ends a journal.
type sealLine struct {
	Seal seal `json:"seal"`
}

type seal struct {
	Events    int64             `json:"events"`
	Hash      string            `json:"hash"`
	Signer    string            `json:"signer"`
	Key       ed25519.PublicKey `json:"key"`
	Signature []byte            `json:"signature"`
}

// message is what the signature covers.
func (s seal) message() []byte {
	return fmt.Appendf(nil, "tattle seal 1\n%d\n%s\n%s\n", s.Events, s.Hash, s.Signer)
}

func marshalLine(v any) []byte {
	line, _ := json.Marshal(v) // strings and numbers always encode
	return append(line, '\n')
}

func isBlock(line []byte) bool { return bytes.HasPrefix(line, []byte(`{"block":`)) }
func isSeal(line []byte) bool  { return bytes.HasPrefix(line, []byte(`{"seal":`)) }

// A chain hashes each block of lines together with the hash before it.
type chain struct {
	hash.Hash
	head string
}

func newChain() *chain { return &chain{Hash: sha256.New()} }

// next ends the current block and returns its hash.
func (c *chain) next() string {
	c.head = hex.EncodeToString(c.Sum(nil))
	c.Reset()
	c.Write([]byte(c.head))
	return c.head
}

// Fingerprint returns the SHA-256 fingerprint of a signing key.
func Fingerprint(key ed25519.PublicKey) string {
	sum := sha256.Sum256(key)
	return "SHA256:" + base64.RawStdEncoding.EncodeToString(sum[:])
}

// A sealed journal's last zstd frame holds its last block and the seal. A skippable
// frame follows it, made of trailerHeader and the last frame's length, so that a reader
// finds a run's end without decompressing the whole run.
const (
	trailerHeader = "\x50\x2a\x4d\x18\x04\x00\x00\x00"
	trailerSize   = len(trailerHeader) + 4
)
