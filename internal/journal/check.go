package journal

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"

	"tattle/internal/event"
)

// A checker checks a journal's lines against its hash chain and its seal. Every reader
// uses one, and so does Verify.
type checker struct {
	run  *Run
	keys []string // the fingerprints that the seal may carry; if there are none, any

	chain     *chain
	events    int64  // the lines so far that are neither a block line nor the seal
	chained   int64  // those of them in blocks whose hash is right
	blockLine int    // the number of the last such block's line
	last      []byte // the last event's line
	// isJournal is false for an export, which has no chain to check.
	isJournal bool
	seal      *seal // set if the seal fits the chain and its signature is right
	damage    error // the first that was found
}

// newChecker returns a checker that expects the key with that fingerprint or, if key is
// empty, one of the store's.
func (r *Run) newChecker(key string) *checker {
	c := &checker{run: r, chain: newChain(), isJournal: r.File == ""}
	if key != "" {
		c.keys = []string{key}
	}
	return c
}

func (c *checker) fail(format string, args ...any) {
	if c.damage == nil {
		c.damage = fmt.Errorf(format, args...)
	}
}

// checkFile checks all of a file that is no longer written, up to its first damage.
func (c *checker) checkFile(f *os.File) error {
	lines, err := newLineReader(f, false)
	if err != nil {
		return err
	}
	defer lines.close()
	for c.damage == nil {
		line, err := lines.next()
		switch {
		case err == nil:
			c.add(line, lines.number)
		case errors.Is(err, io.EOF):
			c.finish(f, lines.partial)
			return nil
		case errors.Is(err, io.ErrUnexpectedEOF):
			c.fail("the compressed file is cut off or corrupt after line %d", lines.number)
		default:
			c.fail("the file is corrupt after line %d: %w", lines.number, err)
		}
	}
	return nil
}

// add checks the journal's next whole line.
func (c *checker) add(line []byte, number int) {
	if c.run.File != "" && bytes.HasSuffix(line, []byte("\r\n")) { // a copy that came by way of Windows
		line = append(slices.Clip(line[:len(line)-2]), '\n')
	}
	switch {
	case c.damage != nil:
	case c.seal != nil:
		c.fail("something was added after the seal")
	case isBlock(line):
		if c.isJournal = true; !bytes.Equal(line, c.chain.endBlock()) {
			c.fail("an event was edited, removed or moved between lines %d and %d", c.blockLine+1, number)
			return
		}
		c.chained, c.blockLine = c.events, number
	case isSeal(line):
		c.isJournal = true
		c.addSeal(line)
	default:
		c.events++
		c.chain.Write(line)
		c.last = append(c.last[:0], line...)
	}
}

func (c *checker) addSeal(line []byte) {
	var parsed sealLine
	err := json.Unmarshal(line, &parsed)
	switch s := &parsed.Seal; {
	case err != nil || !bytes.Equal(marshalLine(parsed), line):
		c.fail("the seal is damaged")
	case s.Hash != c.chain.head || s.Events != c.events || c.events != c.chained:
		c.fail("the seal does not fit: it is for %d events, and %d are chained before it", s.Events, c.chained)
	case len(s.Key) != ed25519.PublicKeySize || !ed25519.Verify(s.Key, s.message(), s.Signature):
		c.fail("the seal's signature is wrong")
	default:
		c.seal = s
	}
}

// finish checks how the journal in f ends. torn is its last line, if that has no newline.
// A journal that stops before its end event is not damaged: its recorder died.
func (c *checker) finish(f *os.File, torn []byte) {
	if c.seal == nil {
		if c.isJournal && (isEnd(c.last) || isEnd(torn) || c.run.File == "" && isZstd(f)) {
			c.damage = cmp.Or(c.damage, c.noSeal())
		}
		return
	}
	if len(torn) > 0 {
		c.fail("something was added after the seal")
	}
	// A list of runs shows the end that the trailer points to, so that must be the sealed one.
	// The events are compared, and not their bytes, which another release may write differently.
	last, _ := event.Parse(c.last)
	if end, _ := readEnd(f); c.run.Dir != "" && c.run.Start != nil && c.run.Start.ID != c.run.ID || end != nil && !reflect.DeepEqual(end, last) {
		c.fail("the journal is not this run's")
	}
	if c.keys == nil && c.run.store != nil {
		c.keys = c.run.store.fingerprints()
	}
	if key := Fingerprint(c.seal.Key); c.keys != nil && !slices.Contains(c.keys, key) {
		c.fail("sealed with the key %s, and not with %s: if the run came from another store, append that store's %s to this one's, or give verify its --key",
			key, c.keys[0], publicKeyFile)
	}
}

func (c *checker) noSeal() error {
	return fmt.Errorf("no seal after event %d: the recorder died, or the tail was cut off", c.chained)
}
