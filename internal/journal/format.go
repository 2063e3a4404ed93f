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

	"tattle/internal/event"
)

// The files in a run's directory. reserveFile holds disk space for the seal, on a file
// system that cannot allocate it in the journal.
const (
	plainFile   = "journal.jsonl"
	sealedFile  = "journal.jsonl.zst"
	notesFile   = "notes.jsonl"
	reserveFile = "reserve"
)

// MaxLine is the size of the largest event.
const MaxLine = 128 << 20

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

func isEnd(line []byte) bool {
	e, err := event.Parse(line)
	return err == nil && e.Kind == event.Run && e.Op == event.End
}

// A chain hashes each block of lines together with the hash before it.
type chain struct {
	hash.Hash
	head string
}

func newChain() *chain { return &chain{Hash: sha256.New()} }

// endBlock ends the current block and returns the line that follows it.
func (c *chain) endBlock() []byte {
	c.restart(hex.EncodeToString(c.Sum(nil)))
	return []byte(`{"block":"` + c.head + `"}` + "\n")
}

// restart begins a block that follows the one with that hash.
func (c *chain) restart(head string) {
	c.head = head
	c.Reset()
	c.Write([]byte(head))
}

// Fingerprint returns the SHA-256 fingerprint of a signing key.
func Fingerprint(key ed25519.PublicKey) string {
	sum := sha256.Sum256(key)
	return "SHA256:" + base64.RawStdEncoding.EncodeToString(sum[:])
}
