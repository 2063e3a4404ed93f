package journal

import (
	"crypto/ed25519"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"path/filepath"
	"strconv"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"

	"tattle/internal/event"
)

const (
	blockSize   = 256 << 10 // a block is written at this size, or at Flush
	maxBacklog  = 4 << 20   // held in memory while the disk refuses writes
	reserveSize = 64 << 10  // freed at the seal, so that a full disk has room for it
)

// A Writer appends to a new run. It is not safe for concurrent use, and touches
// the file system only on its caller's goroutine.
//
// A failed write is not final. Events wait in memory up to a limit, and those
// past it are counted into a gap event once the disk takes writes again.
type Writer struct {
	run    *Run
	key    ed25519.PrivateKey
	signer string
	file   *os.File
	chain  *chain

	buf       []byte // not yet on disk
	unchained int    // bytes at the end of buf that are in no block yet
	written   int64
	seq       int64
	last      event.Time
	writeErr  error // why the last write failed
	lost      int64 // events dropped since the last gap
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
	if w.file, err = s.createFile(filepath.Join(dir, plainFile)); err != nil {
		return err
	}
	// The lock tells readers that the run is live. Only a writer can take it.
	if err := unix.FcntlFlock(w.file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}); err != nil {
		return fmt.Errorf("lock journal: %w", err)
	}
	if err := os.WriteFile(filepath.Join(dir, reserveFile), make([]byte, reserveSize), 0o600); err != nil {
		return err
	}
	return errors.Join(w.Append(start), w.Flush())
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
func (w *Writer) Size() int64 { return w.written + int64(len(w.buf)) }

// Append numbers an event and adds it. An error says that the disk refuses writes; the
// Writer stays usable.
func (w *Writer) Append(redacted event.Redacted) error {
	e := redacted.Event()
	if w.writeErr != nil && len(w.buf) >= maxBacklog && e.Kind != event.Run {
		w.lost += e.Weight()
		w.last = e.Time
		return w.writeErr
	}
	w.addLossGap()
	if e.Kind == event.Run {
		w.endBlock() // the end event has the last block to itself, where End looks for it
	}
	w.add(e)
	if w.unchained >= blockSize {
		return w.Flush()
	}
	return nil
}

func (w *Writer) addLossGap() {
	if w.lost > 0 {
		w.add(&event.Event{
			Time: w.last, Kind: event.Gap, Op: event.Lost, Target: "events", Count: w.lost,
			Reason: "the journal could not be written", Remedy: "free disk space, for example with tattle prune",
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
	w.unchained += len(buf) + 1 - len(w.buf)
	w.buf = append(buf, '\n')
}

func (w *Writer) endBlock() {
	if w.unchained > 0 {
		w.chain.Write(w.buf[len(w.buf)-w.unchained:])
		w.unchained = 0
		w.buf = append(w.buf, marshalLine(blockLine{w.chain.next()})...)
	}
}

// Flush writes all buffered events, so that they survive a crash of this process.
func (w *Writer) Flush() error {
	w.endBlock()
	if len(w.buf) == 0 {
		return nil
	}
	n, err := w.file.Write(w.buf)
	w.written += int64(n)
	w.buf = w.buf[:copy(w.buf, w.buf[n:])]
	if len(w.buf) == 0 && cap(w.buf) > maxBacklog {
		w.buf = nil
	}
	w.writeErr = err
	return err
}

// Seal signs the journal, compresses it and closes the Writer. If there is no room to
// compress it, the journal stays uncompressed, and is still sealed.
func (w *Writer) Seal() error {
	defer w.file.Close()
	os.Remove(filepath.Join(w.run.Dir, reserveFile))
	w.addLossGap()
	w.endBlock()
	s := seal{Events: w.seq, Hash: w.chain.head, Signer: w.signer, Key: w.key.Public().(ed25519.PublicKey)}
	s.Signature = ed25519.Sign(w.key, s.message())
	w.buf = append(w.buf, marshalLine(sealLine{s})...)
	if err := w.Flush(); err != nil {
		return fmt.Errorf("seal journal: %w", err)
	}
	temp := filepath.Join(w.run.Dir, "."+sealedFile)
	if w.compress(temp) != nil || os.Rename(temp, filepath.Join(w.run.Dir, sealedFile)) != nil {
		os.Remove(temp)
		return nil
	}
	return os.Remove(filepath.Join(w.run.Dir, plainFile))
}

// Close abandons the run unsealed, as the recorder's death would.
func (w *Writer) Close() error { return errors.Join(w.Flush(), w.file.Close()) }

func (w *Writer) compress(path string) error {
	out, err := w.run.store.createFile(path)
	if err != nil {
		return err
	}
	defer out.Close()
	tail, err := lastLines(w.file, w.written)
	if err != nil {
		return err
	}
	z, err := zstd.NewWriter(out, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
	if err != nil {
		return err
	}
	_, err = z.ReadFrom(io.NewSectionReader(w.file, 0, w.written-int64(len(tail))))
	if err := errors.Join(err, z.Close()); err != nil {
		return err
	}
	frame := z.EncodeAll(tail, nil)
	_, err = out.Write(binary.LittleEndian.AppendUint32(append(frame, trailerHeader...), uint32(len(frame))))
	// The plain journal is deleted next, so this one must be on the disk first.
	return errors.Join(err, out.Sync())
}
