package journal

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
)

const (
	blockSize  = 256 << 10 // a block is written at this size, or at Flush
	maxBacklog = 4 << 20   // held in memory while the disk refuses writes
)

// A Writer appends to a new run. It is not safe for concurrent use, and touches
// the file system only on its caller's goroutine. Only Seal opens or removes files.
//
// A failed write is not final. Events wait in memory up to a limit, and those
// past it are counted into a gap event once the disk takes writes again, or at the seal.
type Writer struct {
	run    *Run
	key    ed25519.PrivateKey
	signer string
	file   journalFile
	chain  *chain

	buf       []byte  // not yet on disk
	blocks    []block // the whole blocks in buf
	unchained int     // bytes at the end of buf that are in no block yet
	weight    int64   // of the events in those bytes
	stored    block   // the last block on disk
	seq       int64
	last      event.Time
	end       *event.Event // the run's end, which waits for Seal
	writeErr  error        // why the last write failed
	lost      int64        // events dropped since the last gap
	lostTo    error        // the write error that they were dropped for
}

// A block describes a group of events and its block line.
type block struct {
	size   int    // in bytes
	weight int64  // of its events
	seq    int64  // of its last event
	hash   string // the chain's, after it
}

// Create starts a run with its start event, filling in the ID if it is empty.
// The run appears in the store only once it can be opened.
func (s *Store) Create(redacted event.Redacted) (*Writer, error) {
	start := redacted.Event()
	key, err := s.key()
	if err != nil {
		return nil, err
	}
	if start.ID == "" {
		start.ID = NewID()
	}
	if !ValidID(start.ID) {
		return nil, fmt.Errorf("create run: %q is not a run id", start.ID)
	}
	start.Format = event.Format
	dir := filepath.Join(s.RunsDir(), start.ID)
	temp := filepath.Join(s.RunsDir(), "."+start.ID)
	w := &Writer{key: key, signer: s.signer(), chain: newChain()}
	if err = w.begin(s, temp, redacted); err == nil {
		err = os.Rename(temp, dir)
	}
	if err != nil {
		w.file.Close()
		os.RemoveAll(temp)
		return nil, fmt.Errorf("create run: %w", err)
	}
	w.run = s.open(start.ID)
	return w, nil
}

func (w *Writer) begin(s *Store, dir string, start event.Redacted) (err error) {
	if err := s.mkdir(dir); err != nil {
		return err
	}
	if w.file.File, err = s.createFile(filepath.Join(dir, plainFile)); err != nil {
		return err
	}
	// The lock tells readers that the run is live. Only a writer can take it.
	if err := unix.FcntlFlock(w.file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}); err != nil {
		return fmt.Errorf("lock journal: %w", err)
	}
	// The end event repeats the command, so the reserve grows with the start event.
	w.add(start.Event())
	if err := w.file.setReserve(minReserve+int64(len(w.buf)), filepath.Join(dir, reserveFile)); err != nil {
		return err
	}
	return w.Flush()
}

func (s *Store) signer() string {
	name := strconv.Itoa(s.owner())
	if u, err := user.LookupId(name); err == nil {
		name = u.Username
	}
	host, _ := os.Hostname()
	return name + "@" + host
}

// Run returns the run being written.
func (w *Writer) Run() *Run { return w.run }

// Size returns the journal's length so far, before compression.
func (w *Writer) Size() int64 { return w.file.size + int64(len(w.buf)) }

// Append numbers an event and adds it. An error says that the disk refuses writes; the
// Writer stays usable.
func (w *Writer) Append(redacted event.Redacted) error {
	e := redacted.Event()
	switch {
	case e.Kind == event.Run && e.Op == event.End:
		w.end = new(*e)
		return nil
	case w.writeErr != nil && len(w.buf) >= maxBacklog:
		w.lost, w.lostTo, w.last = w.lost+e.Weight(), w.writeErr, e.Time
		return w.writeErr
	}
	w.addLossGap()
	w.add(e)
	if w.unchained >= blockSize {
		return w.Flush()
	}
	return nil
}

func (w *Writer) addLossGap() {
	if w.lost > 0 {
		cause := w.lostTo
		if errno, ok := errors.AsType[unix.Errno](cause); ok {
			cause = errno // without the file's path, which has not been redacted
		}
		w.add(&event.Event{
			Time: w.last, Kind: event.Gap, Op: event.Lost, Target: "events", Count: w.lost,
			Reason: "the journal could not be written: " + cause.Error(), Remedy: "free disk space, for example with tattle prune",
		})
		w.lost = 0
	}
}

func (w *Writer) add(e *event.Event) {
	e.Seq, w.last = w.seq+1, e.Time
	buf, err := e.AppendJSON(w.buf)
	if err == nil && len(buf)-len(w.buf) >= MaxLine {
		err = fmt.Errorf("larger than %d MiB", MaxLine>>20)
	}
	if err != nil {
		w.add(&event.Event{
			Time: e.Time, Kind: event.Gap, Op: event.Lost, Target: string(e.Kind) + " " + string(e.Op),
			PID: e.PID, Proc: e.Proc, Count: 1, Reason: "the event could not be stored: " + err.Error(),
		})
		return
	}
	w.seq++
	w.weight += e.Weight()
	w.unchained += len(buf) + 1 - len(w.buf)
	w.buf = append(buf, '\n')
}

func (w *Writer) endBlock() {
	if w.unchained > 0 {
		w.chain.Write(w.buf[len(w.buf)-w.unchained:])
		line := w.chain.endBlock()
		w.buf = append(w.buf, line...)
		w.blocks = append(w.blocks, block{w.unchained + len(line), w.weight, w.seq, w.chain.head})
		w.unchained, w.weight = 0, 0
	}
}

// Flush writes all buffered events, so that they survive a crash of this process. It
// writes whole blocks only, and leaves the reserve alone.
func (w *Writer) Flush() error {
	w.endBlock()
	var size, count int
	for _, b := range w.blocks {
		if w.writeErr = w.file.append(w.buf[size : size+b.size]); w.writeErr != nil {
			break
		}
		w.stored, size, count = b, size+b.size, count+1
	}
	if count > 0 {
		w.buf, w.blocks = slices.Delete(w.buf, 0, size), slices.Delete(w.blocks, 0, count)
	}
	if len(w.buf) == 0 && cap(w.buf) > maxBacklog {
		w.buf = nil
	}
	return w.writeErr
}

// Close abandons the run unsealed, as the recorder's death would.
func (w *Writer) Close() error { return errors.Join(w.Flush(), w.file.Close()) }
