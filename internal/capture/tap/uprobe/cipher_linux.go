package uprobe

import (
	"bytes"
	"slices"

	"tattle/internal/event"
)

// maxUnopened bounds the received records of a connection that wait to be
// decrypted. rustls reads about 18 KB ahead, and a record has at least 22 bytes.
const maxUnopened = 4096

// ciphers holds what the hooks on a cipher have seen. They know nothing of
// connections, but each record's authentication tag also crosses the socket, and
// so names its connection exactly.
type ciphers struct {
	texts    map[uint64][]byte       // by thread: the plain text of the call under way
	sealed   map[uint64]sealedRecord // by tag: encrypted, and not yet sent
	received map[uint64]*tlsConn     // by tag: received, and not yet decrypted
}

type sealedRecord struct {
	data []byte // empty unless it is application data
	time event.MonoTime
}

func newCiphers() ciphers {
	return ciphers{map[uint64][]byte{}, map[uint64]sealedRecord{}, map[uint64]*tlsConn{}}
}

func (c *ciphers) forget(tags []uint64) {
	for _, tag := range tags {
		delete(c.received, tag)
	}
}

func (t *tracker) cipherData(r *record) {
	if r.has(streamsFlagFIRST) {
		delete(t.ciphers.texts, r.Id)
	}
	t.ciphers.texts[r.Id] = append(t.ciphers.texts[r.Id], r.data...)
}

func (t *tracker) cipherTag(r *record) {
	data := t.ciphers.texts[r.Id]
	delete(t.ciphers.texts, r.Id)
	if r.has(streamsFlagINNER_TYPE) {
		var isData bool
		if data, isData = bytes.CutSuffix(bytes.TrimRight(data, "\x00"), []byte{applicationData}); !isData {
			data = nil
		}
	}
	if !r.has(streamsFlagOUT) {
		t.opened(r.Aux, data)
	} else if t.held <= maxHeld {
		t.takeSealed(r.Aux)
		t.ciphers.sealed[r.Aux] = sealedRecord{data, t.now}
		t.held += len(data) + pieceOverhead
	}
}

func (t *tracker) takeSealed(tag uint64) (data []byte, ok bool) {
	s, ok := t.ciphers.sealed[tag]
	if ok {
		delete(t.ciphers.sealed, tag)
		t.held -= len(s.data) + pieceOverhead
	}
	return s.data, ok
}

// claimSealed emits the plain text of a sent record, if a hook saw it.
func (t *tracker) claimSealed(c *tlsConn, f frame) bool {
	data, ok := t.takeSealed(f.tag)
	if ok && f.content == applicationData && len(data) > 0 {
		t.emit(&c.stream, piece{out: true, lost: c.missed || c.unclaimed > 0, data: data})
		c.reading, c.missed, c.unclaimed = byCipher, false, 0
	}
	return ok
}

func (t *tracker) frameReceived(c *tlsConn, f frame) {
	if f.content != applicationData {
		return
	}
	if len(c.unopened) == maxUnopened {
		t.ciphers.forget(c.unopened[1:2]) // the first stays, as the sign of a loss
		c.unopened = slices.Delete(c.unopened, 1, 2)
	}
	c.unopened = append(c.unopened, f.tag)
	t.ciphers.received[f.tag] = c
}

// opened emits the plain text of a received record. Records are decrypted in
// order, so any before it were missed.
func (t *tracker) opened(tag uint64, data []byte) {
	c := t.ciphers.received[tag]
	if c == nil {
		return
	}
	skipped := slices.Index(c.unopened, tag)
	t.ciphers.forget(c.unopened[:skipped+1])
	c.unopened = c.unopened[skipped+1:]
	lost := skipped > 0 && c.reading == byCipher
	if (len(data) > 0 || lost) && (c.reading == undecided || c.reading == byCipher) {
		t.emit(&c.stream, piece{lost: lost, data: data})
		c.reading = byCipher
	}
}

func (t *tracker) expireCiphers() {
	for tag, s := range t.ciphers.sealed {
		if t.now.Sub(s.time) > patience {
			t.takeSealed(tag)
		}
	}
}
