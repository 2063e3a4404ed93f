package tlskeys

import (
	"cmp"
	"slices"
)

const (
	// maxPending bounds the bytes that wait for a key in one direction.
	maxPending = 16 << 20
	// maxFailures is how many searches in a row may fail. A second search can succeed if
	// a garbage collector moved the key during the first.
	maxFailures = 3
	// maxHandshakeRecords bounds the encrypted records of a server's handshake.
	maxHandshakeRecords = 64
)

// A Conn decrypts one connection. It is not safe for concurrent use.
type Conn struct {
	emit           func(out bool, plaintext []byte)
	handshake      handshake
	client, server direction
	queued         int // how many records have been queued, in both directions
	candidates     []candidate
	failures       int  // searches that failed since the last that succeeded
	failedLast     bool // a search failed, and no bytes have come since
	err            *Error
}

// A direction is the state of one side's records.
type direction struct {
	parser    RecordParser
	index     uint64 // of the next record
	encrypted int    // how many records were labelled as application data
	decrypt   decrypter

	pending     []encryptedRecord // not decrypted yet
	pendingSize int
	// inHandshake is how many of the first pending records may be handshake messages, which
	// TLS 1.3 labels as application data and encrypts with keys of their own.
	inHandshake int
	tried       int // the number of the last sample on which all of the candidates were tried
}

// NewConn returns a Conn that calls emit with each piece of plaintext, which emit may keep.
// out is true for what the client sent. The client's first piece comes before any of the server's.
func NewConn(emit func(out bool, plaintext []byte)) *Conn { return &Conn{emit: emit} }

// Feed takes the next bytes of one direction, from the ClientHello on.
func (c *Conn) Feed(out bool, data []byte) {
	d := &c.server
	if out {
		d = &c.client
	}
	for r := range d.parser.Records(data) {
		switch r.Type() {
		case ChangeCipherSpec:
			if !c.handshake.isTLS13() { // there it means nothing
				d.index = 0
				continue
			}
		case Handshake:
			c.handshake.read(r)
		case ApplicationData:
			c.queue(d, r)
		}
		d.index++
	}
	if d.parser.Broken {
		c.Lose()
	}
	c.failedLast = false
	c.decryptPending()
}

// Lose says that some of the connection's bytes are missing, after which nothing is decrypted.
func (c *Conn) Lose() { c.fail(ErrNotTLS) }

func (c *Conn) fail(err *Error) {
	c.err = cmp.Or(c.err, err)
	c.client.pending, c.server.pending, c.candidates = nil, nil, nil
}

func (c *Conn) queue(d *direction, r Record) {
	switch {
	case c.err != nil:
		return
	case c.handshake.suite == 0:
		c.fail(errEarlyData)
		return
	case !c.handshake.isSupported():
		c.fail(unsupportedSuite(c.handshake.suite))
		return
	case d.pendingSize > maxPending:
		c.fail(errNoKey)
		return
	}
	c.queued++
	d.encrypted++
	d.pending, d.pendingSize = append(d.pending, encryptedRecord{slices.Clone(r), d.index, c.queued}), d.pendingSize+len(r)
	if c.handshake.isTLS13() && d.decrypt == nil && c.mayEndHandshake(d, r) {
		d.inHandshake = len(d.pending)
	}
}

// mayEndHandshake reports whether r, or a record before it, may be a handshake message of TLS 1.3.
func (c *Conn) mayEndHandshake(d *direction, r Record) bool {
	if d == &c.server {
		return c.client.encrypted == 0 && d.encrypted <= maxHandshakeRecords
	}
	// A client sends Finished first, or after its Certificate and CertificateVerify.
	isFinished := func(r Record) bool { return len(r.Body()) == 4+c.handshake.secretSize()+1+tagSize }
	return d.encrypted == 1 || d.encrypted <= 3 && isFinished(r) && !isFinished(d.pending[d.inHandshake-1].Record)
}

// decryptPending emits every pending record that a known key or a candidate decrypts.
func (c *Conn) decryptPending() {
	for _, d := range []*direction{&c.client, &c.server} {
		for c.emitPending(d); c.tryCandidates(d); {
			c.emitPending(d)
		}
		if d.decrypt == nil {
			return
		}
	}
}

func (c *Conn) emitPending(d *direction) {
	for d.decrypt != nil && len(d.pending) > 0 {
		r := d.pending[0]
		plaintext, ok := d.decrypt(r)
		if !ok && d.inHandshake == 0 {
			return
		}
		d.pending, d.pendingSize, d.inHandshake = d.pending[1:], d.pendingSize-len(r.Record), max(d.inHandshake-1, 0)
		if c.handshake.isTLS13() {
			plaintext, ok = InnerData(plaintext)
		}
		if ok && len(plaintext) > 0 {
			c.emit(d == &c.client, plaintext)
		}
	}
}

// tryCandidates reports whether one of the candidates is the key that d lacks.
func (c *Conn) tryCandidates(d *direction) bool {
	s := c.sampleOf(d)
	if s == nil || d.tried == s.record.number {
		return false
	}
	d.tried = s.record.number
	for _, candidate := range c.candidates {
		if decrypt := s.try(candidate); decrypt != nil {
			d.decrypt = decrypt
			return true
		}
	}
	return false
}

// sampleOf returns the first pending record of d that surely holds application data, or nil.
func (c *Conn) sampleOf(d *direction) *Sample {
	for i := d.inHandshake; i < len(d.pending); i++ {
		if r := d.pending[i]; len(r.Body()) != AlertSize {
			return &Sample{c.handshake, r, uint64(min(i, maxHandshakeRecords))}
		}
	}
	return nil
}

// stuckAt returns the record that must be decrypted next, or nil. The server's records do
// not matter until the client has sent data.
func (c *Conn) stuckAt() *Sample {
	if s := c.sampleOf(&c.client); s != nil || c.client.decrypt == nil {
		return s
	}
	return c.sampleOf(&c.server)
}

// Sample returns a record whose key should be searched for now, or nil. The result of the
// search must be passed to AddKeys.
func (c *Conn) Sample() *Sample {
	if c.failedLast {
		return nil
	}
	return c.stuckAt()
}

// AddKeys takes the result of a search, and emits what can now be decrypted.
func (c *Conn) AddKeys(keys Keys) {
	before := c.stuckAt()
	if len(keys.candidates) > 0 && c.err == nil {
		c.candidates, c.client.tried, c.server.tried = keys.candidates, 0, 0
		c.decryptPending()
	}
	after := c.stuckAt()
	c.failedLast = before != nil && after != nil && before.record.number == after.record.number
	if !c.failedLast {
		c.failures = 0
		return
	}
	c.failures++
	if c.failures == maxFailures || keys.err != nil {
		c.fail(cmp.Or(keys.err, errNoKey))
	}
}

// Err returns the reason why the rest of the connection cannot be decrypted, or nil.
func (c *Conn) Err() *Error { return c.err }

// Close ends the connection. It returns an error, as Err does, if any application data
// was left undecrypted.
func (c *Conn) Close() *Error {
	if c.stuckAt() != nil {
		c.fail(errNoKey)
	}
	return c.err
}
