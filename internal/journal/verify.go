package journal

import (
	"errors"
	"fmt"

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

// Verify checks the run as every reader does, and also demands a seal by a known key.
// Anyone can sign a forgery with a key of their own, so the seal must carry the key with
// this Fingerprint or, if that is empty, one of the store's. The observers get each
// event as it is read.
func (r *Run) Verify(key string, observers ...func(*event.Event)) VerifyResult {
	c := r.newChecker(key)
	err := r.verify(c, observers)
	v := VerifyResult{ID: r.ID, OK: err == nil, Events: c.chained, Protected: r.Protected}
	if c.seal != nil {
		v.Sealed, v.Signer, v.Key = true, c.seal.Signer, Fingerprint(c.seal.Key)
	}
	if err != nil {
		v.Problem = err.Error()
	}
	return v
}

func (r *Run) verify(c *checker, observers []func(*event.Event)) error {
	if r.Err != nil {
		return r.Err
	}
	f, err := r.openJournal()
	if err != nil {
		return err
	}
	defer f.Close()
	var digests map[string]string
	ended, err := r.scan(f, c, noWait, func(e *event.Event) bool {
		if e.Kind == event.Run && e.Op == event.End {
			digests = e.Digests
		}
		for _, observe := range observers {
			observe(e)
		}
		return true
	})
	switch {
	case err != nil:
		return err
	case c.damage != nil:
		return c.damage
	case !ended:
		return errors.New("the run is still being recorded, so it has no seal yet")
	case !c.isJournal:
		return errors.New("the file has no hash chain or seal: an export has none, so verify the stored run, or a copy of its " + sealedFile)
	case c.seal == nil:
		return c.noSeal()
	case c.keys == nil:
		return fmt.Errorf("sealed with the key %s, and there is no store's key to compare it with: if it is the recorder's, pass it with --key", Fingerprint(c.seal.Key))
	}
	return r.checkDigests(digests)
}
