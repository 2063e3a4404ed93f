package journal

import (
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"

	"tattle/internal/event"
)

// A VerifyResult says whether a record is whole and unaltered.
type VerifyResult struct {
	ID        string `json:"id"`
	OK        bool   `json:"ok"`
	Events    int64  `json:"events"` // how many were found intact
	Sealed    bool   `json:"sealed"`
	Signer    string `json:"signer,omitempty"`
	Key       string `json:"key,omitempty"`
	Protected bool   `json:"protected"`
	Problem   string `json:"problem,omitempty"`
}

// Verify checks the run's hash chain and seal. Anyone can sign a forgery with a
// key of their own, so the seal must carry the key with this Fingerprint or, if
// that is empty, the store's.
func (r *Run) Verify(key string) VerifyResult {
	v := VerifyResult{ID: r.ID, Protected: r.Protected}
	if err := r.verify(key, &v); err != nil {
		v.Problem = err.Error()
	}
	v.OK = v.Problem == ""
	return v
}

func (r *Run) verify(key string, v *VerifyResult) error {
	if r.Newer() {
		return r.Err
	}
	f, err := r.openJournal()
	if err != nil {
		return err
	}
	defer f.Close()
	live := locked(f)
	lines, err := newLineReader(f)
	if err != nil {
		return err
	}
	defer lines.close()
	s, last, err := verifyChain(lines, v)
	switch {
	case err != nil:
		return err
	case s == nil && live:
		return errors.New("the run is still being recorded, so it has no seal yet")
	case s == nil && r.File != "" && v.Events == 0:
		return errors.New("the file has no hash chain or seal: an export has none, so verify the stored run, or a copy of its " + sealedFile)
	case s == nil:
		return fmt.Errorf("no seal after event %d: the recorder died or ran out of disk, or the tail was cut off", v.Events)
	case len(s.Key) != ed25519.PublicKeySize || !ed25519.Verify(s.Key, s.message(), s.Signature):
		return errors.New("the seal's signature is wrong")
	}
	v.Sealed, v.Signer, v.Key = true, s.Signer, Fingerprint(s.Key)
	if end := r.End(); r.Err != nil || r.Start.ID != r.ID || end != nil && !sameEvent(end, last) {
		return errors.New("the journal is not this run's")
	}
	if key == "" && r.store != nil && r.store.publicKey() != nil {
		key = Fingerprint(r.store.publicKey())
	}
	if key == "" {
		return fmt.Errorf("sealed with the key %s, and there is no store's key to compare it with: if it is the recorder's, pass it with --key", v.Key)
	}
	if key != v.Key {
		return fmt.Errorf("sealed with the key %s, and not with %s: if the run came from another store, pass that store's key with --key", v.Key, key)
	}
	return nil
}

// sameEvent reports whether line decodes to e. It does not compare bytes, because
// another release may encode an event differently, or with fields that this one does not
// know.
func sameEvent(e *event.Event, line []byte) bool {
	other, err := event.Parse(line)
	return err == nil && reflect.DeepEqual(e, other)
}

// verifyChain returns the seal, if the journal ends in one that matches its blocks,
// and the last event's line.
func verifyChain(lines *lineReader, v *VerifyResult) (s *seal, last []byte, err error) {
	chain := newChain()
	var count int64
	for {
		line, err := lines.next()
		switch {
		case s != nil && (err == nil || len(lines.partial) > 0):
			return nil, nil, errors.New("something was added after the seal")
		case errors.Is(err, io.EOF):
			return s, last, nil
		case err != nil:
			return nil, nil, fmt.Errorf("damaged after event %d: %w", count, err)
		case isBlock(line):
			if string(line) != string(marshalLine(blockLine{chain.next()})) {
				return nil, nil, fmt.Errorf("an event was edited, removed or moved between event %d and line %d", v.Events, lines.number)
			}
			v.Events = count
		case isSeal(line):
			var sl sealLine
			if json.Unmarshal(line, &sl) != nil || string(marshalLine(sl)) != string(line) {
				return nil, nil, errors.New("the seal is damaged")
			}
			if s = &sl.Seal; s.Hash != chain.head || s.Events != count || count != v.Events {
				return nil, nil, fmt.Errorf("the seal does not fit: it is for %d events, and %d are chained before it", s.Events, v.Events)
			}
		default:
			count++
			chain.Write(line)
			last = append(last[:0], line...)
		}
	}
}
