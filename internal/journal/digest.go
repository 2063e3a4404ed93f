package journal

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// Digest returns the SHA-256 of a file in the run's directory, in hex.
func (r *Run) Digest(name string) (string, error) {
	f, err := OpenRegular(filepath.Join(r.Dir, filepath.Base(name)), os.O_RDONLY)
	if err != nil {
		return "", err
	}
	defer f.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, f)
	return hex.EncodeToString(hash.Sum(nil)), err
}

// checkDigests compares the files beside the journal with the digests in its end event. A
// journal that was copied out of its store has no such files.
func (r *Run) checkDigests(digests map[string]string) error {
	if r.Dir == "" {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(digests)) {
		if got, err := r.Digest(name); err != nil {
			return fmt.Errorf("the journal is intact, but a file that it covers cannot be read: %w", err)
		} else if got != digests[name] {
			return fmt.Errorf("the journal is intact, but %s was altered", name)
		}
	}
	return nil
}
