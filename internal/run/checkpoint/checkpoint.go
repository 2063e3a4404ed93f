// Package checkpoint stores how much of each run a fleet's database has confirmed. The
// shipper resumes from a run's checkpoint, and retention keeps the runs that are not
// fully shipped. docs/record.md lists the files.
package checkpoint

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"tattle/internal/journal"
)

const (
	// fileName is a checkpoint's name in its run's directory.
	fileName = "shipment.json"
	// shippedDir, in a store, marks that store as one that is shipped. It also holds the
	// checkpoints of runs in other stores, which this user cannot write.
	shippedDir = "shipped"

	maxFileSize = 1 << 20
)

// A Checkpoint says how much of a run a database has confirmed. If it is lost, the run
// is only sent again.
type Checkpoint struct {
	To string `json:"to"` // the database's URL
	// ClockOffset converts the run's times to the server's clock.
	ClockOffset time.Duration `json:"clock_offset_ns"`
	Seq         int64         `json:"seq"` // of the last confirmed event
	// Ended says that Seq was the run's last event, while its NotesSize was Notes.
	Ended bool  `json:"ended"`
	Notes int64 `json:"notes"`
}

// paths lists where a run's checkpoint may be. The last is where this user writes it.
func paths(run *journal.Run) []string {
	paths := []string{filepath.Join(run.Dir, fileName)}
	if own := run.ReaderStore(); own != nil {
		paths = append(paths, filepath.Join(own.Dir, shippedDir, run.ID+".json"))
	}
	return paths
}

// Load returns a run's checkpoint, or the zero value if it has no readable one.
func Load(run *journal.Run) Checkpoint {
	for _, path := range slices.Backward(paths(run)) {
		if f, err := journal.OpenRegular(path, os.O_RDONLY); err == nil {
			var c Checkpoint
			err = json.NewDecoder(io.LimitReader(f, maxFileSize)).Decode(&c)
			if f.Close(); err == nil {
				return c
			}
		}
	}
	return Checkpoint{}
}

// Save replaces a run's checkpoint atomically. It is no error if the run has been removed.
func Save(run *journal.Run, c Checkpoint) error {
	paths := paths(run)
	return write(paths[len(paths)-1], c)
}

// SaveIn is Save for the run with an id in a store that this process can write. It reads
// nothing of the run, and id may be hostile.
func SaveIn(store *journal.Store, id string, c Checkpoint) error {
	if !journal.ValidID(id) {
		return fmt.Errorf("save the checkpoint: %q is not a run id", id)
	}
	return write(filepath.Join(store.RunsDir(), id, fileName), c)
}

func write(path string, c Checkpoint) error {
	f, err := os.CreateTemp(filepath.Dir(path), ".shipment-")
	if err == nil {
		defer os.Remove(f.Name())
		// The file is world-readable, because the store's top directory controls access.
		if err = errors.Join(json.NewEncoder(f).Encode(c), f.Chmod(0o644), f.Close()); err == nil {
			err = os.Rename(f.Name(), path)
		}
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("save the checkpoint: %w", err)
	}
	return nil
}

// Unshipped reports whether a run holds, or may yet come to hold, anything that no
// database has confirmed.
func Unshipped(run *journal.Run) bool {
	c := Load(run)
	return !c.Ended || c.Notes != run.NotesSize()
}

// MarkShipped marks a store as one that is shipped, so that KeepUnshipped applies to it.
func MarkShipped(store *journal.Store) error {
	return os.MkdirAll(filepath.Join(store.Dir, shippedDir), 0o700)
}

// KeepUnshipped returns the Keep function for a store's journal.Retention. It is
// Unshipped if the store is marked as shipped or its config names a fleet, and else nil.
func KeepUnshipped(store *journal.Store, hasFleet bool) func(*journal.Run) bool {
	if _, err := os.Stat(filepath.Join(store.Dir, shippedDir)); err != nil && !hasFleet {
		return nil
	}
	return Unshipped
}
