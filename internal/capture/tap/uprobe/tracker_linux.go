package uprobe

import (
	"bytes"
	"maps"
	"slices"

	"tattle/internal/event"
)

// A kernel is what the tracker can ask of the rest of the tap.
type kernel interface {
	// examine hooks a process in the background, calls done, and then lets the
	// socket's handshake go on.
	examine(pid int, socket uint64, done func(examination))
	// want says how much of a socket's cipher text is needed; forget, that it has gone.
	want(socket uint64, w streamsWant)
	forget(socket uint64)
	// dropServer stops the copying of a process's standard streams.
	dropServer(pid int)
	// program returns a process's executable, or "" once it has ended.
	program(pid int) string
}

// A tracker turns the kernel's records into streams. It makes no system calls, and
// its only clock is the records' time.
type tracker struct {
	kernel kernel
	now    event.MonoTime
	batch  event.Batch
	size   int    // of the batch's data
	last   uint64 // the latest stream's number

	plain    map[uint64]*plainConn // by socket
	tls      map[uint64]*tlsConn   // by socket
	sessions map[sessionKey]*session
	untied   []*session // those that have written, in that order
	ciphers  ciphers
	servers  map[int]*server // by pid
	held     int             // bytes of plain text that wait for their connection
}

func newTracker(k kernel) *tracker {
	return &tracker{
		kernel:   k,
		plain:    map[uint64]*plainConn{},
		tls:      map[uint64]*tlsConn{},
		sessions: map[sessionKey]*session{},
		ciphers:  newCiphers(),
		servers:  map[int]*server{},
	}
}

func (t *tracker) add(r record) {
	// Processors stamp their records in nearly the ring's order.
	t.now = max(t.now, event.MonoTime(r.Time))
	switch r.Kind {
	case streamsKindHTTP_OPEN:
		t.openPlain(&r)
	case streamsKindTLS_OPEN:
		t.openTLS(&r)
	case streamsKindQUIC_OPEN:
		s, remote := r.stream(event.ViaTLS)
		t.unread(&s, remote, t.kernel.program(s.PID), quic)
	case streamsKindSOCKET_DATA:
		if c := t.tls[r.Id]; c != nil {
			t.cipherText(c, &r)
		} else if c := t.plain[r.Id]; c != nil {
			t.plainText(c, &r)
		}
	case streamsKindSOCKET_EOF:
		if c := t.plain[r.Id]; c != nil {
			t.endPlain(c)
		}
	case streamsKindSOCKET_CLOSE:
		t.closeSocket(r.Id)
	case streamsKindSESSION_DATA:
		t.sessionData(&r)
	case streamsKindSESSION_FREE:
		t.freeSession(sessionKey{int(r.Pid), r.Id})
	case streamsKindCIPHER_DATA:
		t.cipherData(&r)
	case streamsKindCIPHER_TAG:
		t.cipherTag(&r)
	case streamsKindSTDIO_DATA:
		t.stdioData(&r)
	}
}

func (t *tracker) closeSocket(socket uint64) {
	if c := t.plain[socket]; c != nil {
		t.endPlain(c)
		delete(t.plain, socket)
	}
	if c := t.tls[socket]; c != nil {
		t.closeTLS(c)
	}
}

// advance is told that every record before now has been added, and gives up on
// whatever has waited too long.
func (t *tracker) advance(now event.MonoTime) {
	t.now = max(t.now, now)
	t.expirePlain()
	t.expireTLS()
	t.expireSessions()
	t.expireCiphers()
	t.expireServers(now)
}

// finish ends every stream.
func (t *tracker) finish() {
	for _, socket := range slices.Sorted(maps.Keys(t.plain)) {
		t.closeSocket(socket)
	}
	for _, socket := range slices.Sorted(maps.Keys(t.tls)) {
		t.endTLS(t.tls[socket])
	}
	for _, pid := range slices.Sorted(maps.Keys(t.servers)) {
		t.endServer(pid)
	}
}

// take returns what has been seen since it was last called.
func (t *tracker) take() event.Batch {
	batch := t.batch
	batch.UpTo = t.now
	t.batch, t.size = event.Batch{}, 0
	return batch
}

// A stream is the fields that its chunks share. It is numbered by its first chunk.
type stream struct{ event.Chunk }

// A piece is the rest of a chunk.
type piece struct {
	out, lost bool
	data      []byte
}

func (r *record) piece() piece {
	return piece{r.has(streamsFlagOUT), r.has(streamsFlagLOST), bytes.Clone(r.data)}
}

func (t *tracker) emit(s *stream, p piece) {
	if s.Stream == 0 {
		t.last++
		s.Stream = t.last
	}
	c := s.Chunk
	c.Time, c.Out, c.Lost, c.Data = t.now, p.out, p.lost, p.data
	t.batch.Chunks = append(t.batch.Chunks, c)
	t.size += len(p.data)
}

// end closes a stream. Anything emitted on it later starts another.
func (t *tracker) end(s *stream) {
	if s.Stream != 0 {
		t.emit(s, piece{})
		t.batch.Chunks[len(t.batch.Chunks)-1].Closed = true
		s.Stream = 0
	}
}

func (t *tracker) report(e *event.Raw) {
	e.Time = t.now
	t.batch.Events = append(t.batch.Events, e)
}
