package uprobe

import (
	"encoding/binary"
	"slices"

	"tattle/internal/capture/tap/tlskeys"
	"tattle/internal/event"
)

// maxUndecrypted bounds the TLS records that a connection has received and not yet
// decrypted. rustls reads about 18 KB ahead, and a record has at least 22 bytes.
const maxUndecrypted = 4096

// A cipherState matches the calls of an AEAD cipher to connections, for TLS libraries such
// as rustls that can be probed only there. A cipher call does not identify its connection.
// But each TLS record's authentication tag is seen both in the call and on the socket, so
// the tag identifies the connection exactly.
type cipherState struct {
	plaintexts map[uint64][]byte       // by thread: the plaintext of the call in progress
	sealed     map[uint64]sealedRecord // by tag: encrypted, and not yet sent
	received   map[uint64]*tlsConn     // by tag: received, and not yet decrypted
}

type sealedRecord struct {
	data []byte // empty unless it is application data
	time event.MonoTime
}

// tagOf returns a record's last 8 bytes, which are the end of its authentication tag.
func tagOf(rec tlskeys.Record) uint64 {
	var tag [8]byte
	copy(tag[:], rec[max(len(rec)-len(tag), 0):])
	return binary.LittleEndian.Uint64(tag[:])
}

func newCipherState() cipherState {
	return cipherState{map[uint64][]byte{}, map[uint64]sealedRecord{}, map[uint64]*tlsConn{}}
}

func (c *cipherState) forget(tags []uint64) {
	for _, tag := range tags {
		delete(c.received, tag)
	}
}

// cipherData collects the plaintext of a thread's cipher call.
func (t *tracker) cipherData(r *ringRecord) {
	if r.has(streamsFlagFIRST) {
		delete(t.ciphers.plaintexts, r.Id)
	}
	t.ciphers.plaintexts[r.Id] = append(t.ciphers.plaintexts[r.Id], r.data...)
}

// cipherTag ends a cipher call. Decrypted data is emitted now, and encrypted data when its
// TLS record is sent.
func (t *tracker) cipherTag(r *ringRecord) {
	data := t.ciphers.plaintexts[r.Id]
	delete(t.ciphers.plaintexts, r.Id)
	if r.has(streamsFlagINNER_TYPE) {
		var isData bool
		if data, isData = tlskeys.InnerData(data); !isData {
			data = nil
		}
	}
	if !r.has(streamsFlagOUT) {
		t.emitDecrypted(r.Aux, data)
	} else if t.buffered <= maxBuffered {
		t.takeSealed(r.Aux)
		t.ciphers.sealed[r.Aux] = sealedRecord{data, t.now}
		t.buffered += len(data) + payloadOverhead
	}
}

func (t *tracker) takeSealed(tag uint64) (data []byte, ok bool) {
	s, ok := t.ciphers.sealed[tag]
	if ok {
		delete(t.ciphers.sealed, tag)
		t.buffered -= len(s.data) + payloadOverhead
	}
	return s.data, ok
}

// matchSealed emits the plaintext of a TLS record that was sent, and reports whether a
// probe had captured it.
func (t *tracker) matchSealed(c *tlsConn, rec tlskeys.Record) bool {
	data, ok := t.takeSealed(tagOf(rec))
	if ok && rec.Type() == tlskeys.ApplicationData && len(data) > 0 {
		t.emit(&c.stream, payload{out: true, lost: c.missed || c.unmatched > 0, data: data})
		c.source, c.missed, c.unmatched = fromCipher, false, 0
	}
	return ok
}

// recordReceived remembers a received TLS record's tag until the record is decrypted.
func (t *tracker) recordReceived(c *tlsConn, rec tlskeys.Record) {
	if rec.Type() != tlskeys.ApplicationData {
		return
	}
	if len(c.undecrypted) == maxUndecrypted {
		t.ciphers.forget(c.undecrypted[1:2]) // the oldest stays, so that emitDecrypted still detects the loss
		c.undecrypted = slices.Delete(c.undecrypted, 1, 2)
	}
	c.undecrypted = append(c.undecrypted, tagOf(rec))
	t.ciphers.received[tagOf(rec)] = c
}

// emitDecrypted emits the plaintext of a received TLS record. Records are decrypted in
// order, so any earlier ones that are still waiting were missed.
func (t *tracker) emitDecrypted(tag uint64, data []byte) {
	c := t.ciphers.received[tag]
	if c == nil {
		return
	}
	skipped := slices.Index(c.undecrypted, tag)
	t.ciphers.forget(c.undecrypted[:skipped+1])
	c.undecrypted = c.undecrypted[skipped+1:]
	lost := skipped > 0 && c.source == fromCipher
	if (len(data) > 0 || lost) && (c.source == unknownSource || c.source == fromCipher) {
		t.emit(&c.stream, payload{lost: lost, data: data})
		c.source = fromCipher
	}
}

func (t *tracker) expireCiphers() {
	for tag, s := range t.ciphers.sealed {
		if t.now.Sub(s.time) > matchTimeout {
			t.takeSealed(tag)
		}
	}
}
