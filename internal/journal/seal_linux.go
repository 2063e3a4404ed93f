package journal

import (
	"bufio"
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"tattle/internal/event"
)

// Seal signs the journal, compresses it and closes the Writer. If the disk is still full,
// the events that wait for it are counted into a gap, and the journal is sealed from the
// reserve and stays uncompressed. If the run has removed its journal or the store's key,
// Seal saves them again. After an error, the store has no journal that verifies.
func (w *Writer) Seal() error {
	defer w.file.Close()
	var note string
	var restoreErr error
	if missing := w.missing(); missing != "" {
		if restoreErr = w.restoreStore(); restoreErr == nil {
			note = missing + " was removed or replaced during the run, and was saved again at its end"
		} else {
			restoreErr = fmt.Errorf("%s was removed or replaced during the run, and cannot be saved again: %w", missing, restoreErr)
		}
	}
	// The seal is written even if the file is in no store, since the launcher follows it.
	if err := w.writeSeal(note); err != nil || restoreErr != nil {
		return cmp.Or(restoreErr, fmt.Errorf("seal journal: %w", err))
	}
	err := w.compress()
	switch {
	case err != nil && !w.inStore():
		return fmt.Errorf("the journal was removed or replaced during the run, and cannot be saved again: %w", err)
	case !w.file.unaltered():
		return errors.New("another process overwrote the journal during the run: the record is damaged")
	}
	return nil
}

// inStore reports whether readers find the open file at the journal's path.
func (w *Writer) inStore() bool {
	open, err := w.file.Stat()
	named, namedErr := os.Lstat(filepath.Join(w.run.Dir, plainFile))
	return err == nil && namedErr == nil && os.SameFile(open, named)
}

// missing names what the store no longer has, or returns "".
func (w *Writer) missing() string {
	s := w.run.store
	_, keyErr := os.Stat(filepath.Join(s.Dir, keyFile))
	switch hasKey := keyErr == nil && s.trusts(w.key); {
	case !hasKey && !w.inStore():
		return "the store"
	case !hasKey:
		return "the store's key"
	case !w.inStore():
		return "the journal"
	}
	return ""
}

// restoreStore creates the run's directory again, in a store that trusts w's key. If
// another run has made a new store meanwhile, that store keeps its own signing key.
func (w *Writer) restoreStore() error {
	s := w.run.store
	if uid, err := strconv.Atoi(filepath.Base(s.Dir)); err == nil && s.system {
		if err := s.Grant(uid); err != nil {
			return err
		}
	}
	_, keyErr := s.loadKey(func() ed25519.PrivateKey { return w.key })
	if err := s.trust(w.key); err != nil {
		return cmp.Or(keyErr, err)
	}
	if info, err := os.Lstat(w.run.Dir); err == nil && !info.IsDir() {
		os.Remove(w.run.Dir)
	}
	return s.mkdir(w.run.Dir)
}

// writeSeal writes the rest of the journal, with a note of that text if there is one.
func (w *Writer) writeSeal(note string) error {
	_ = w.Flush() // what does not fit is dealt with below
	if w.file.reserve = 0; w.file.noFallocate {
		os.Remove(filepath.Join(w.run.Dir, reserveFile))
	}
	defer w.file.trim()
	var backlog int64
	for _, b := range w.blocks {
		backlog += b.weight
	}
	lost := w.lost
	err := w.writeTail(note)
	if err != nil && backlog > 0 {
		w.buf, w.seq, w.lost, w.lostTo = nil, w.stored.seq, lost+backlog, err
		w.chain.restart(w.stored.hash)
		err = w.writeTail(note)
	}
	return err
}

// writeTail adds the last events and the seal to the backlog, and writes all or nothing.
func (w *Writer) writeTail(note string) error {
	w.addLossGap()
	if note != "" {
		w.add(&event.Event{Time: w.last, Kind: event.Note, Op: event.Restored, Target: "the record", Text: note})
	}
	w.endBlock() // the end event has the last block to itself, where End looks for it
	if w.end != nil {
		w.add(w.end)
		w.endBlock()
	}
	s := seal{Events: w.seq, Hash: w.chain.head, Signer: w.signer, Key: w.key.Public().(ed25519.PublicKey)}
	s.Signature = ed25519.Sign(w.key, s.message())
	return w.file.append(append(w.buf, marshalLine(sealLine{s})...))
}

// compress replaces whatever has the journal's names with a compressed copy of the open
// file.
func (w *Writer) compress() error {
	temp, sealed := filepath.Join(w.run.Dir, "."+sealedFile), filepath.Join(w.run.Dir, sealedFile)
	os.RemoveAll(temp)
	f, err := w.run.store.createFile(temp)
	if err != nil {
		return err
	}
	defer os.Remove(temp)
	out := bufio.NewWriterSize(f, 64<<10)
	// The plain journal is deleted next, so this one must be on the disk first.
	if err := cmp.Or(writeFrames(out, w.file, w.file.size), out.Flush(), f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Rename(temp, sealed); err != nil {
		return err
	}
	return os.RemoveAll(filepath.Join(w.run.Dir, plainFile))
}
