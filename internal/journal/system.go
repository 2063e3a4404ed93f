package journal

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"
)

const (
	shipmentFile = "shipment.json"
	// shippedDir marks a store as one that is shipped, and holds the shipments of
	// runs in stores that this user cannot write.
	shippedDir = "shipped"
)

// A Shipment says how much of a run a fleet's database has confirmed. Losing one
// costs only the sending again.
type Shipment struct {
	To string `json:"to"`
	// ClockOffset turns the run's times into the server's.
	ClockOffset time.Duration `json:"clock_offset_ns"`
	Seq         int64         `json:"seq"`
	// Ended says that Seq was the last event, when NotesSize gave Notes.
	Ended bool  `json:"ended"`
	Notes int64 `json:"notes"`
}

func (r *Run) shipmentFiles() []string {
	files := []string{filepath.Join(r.Dir, shipmentFile)}
	if r.own != nil && r.own != r.store && r.store.owner() != os.Geteuid() {
		files = append(files, filepath.Join(r.own.Dir, shippedDir, r.ID+".json"))
	}
	return files
}

// Shipment returns the zero value for a run that was never shipped.
func (r *Run) Shipment() Shipment {
	for _, path := range slices.Backward(r.shipmentFiles()) {
		if f, err := openRegular(path, os.O_RDONLY); err == nil {
			var s Shipment
			err = json.NewDecoder(io.LimitReader(f, maxTail)).Decode(&s)
			if f.Close(); err == nil {
				return s
			}
		}
	}
	return Shipment{}
}

// SetShipment replaces the run's shipment. A run that has been removed needs none.
func (r *Run) SetShipment(s Shipment) error {
	files := r.shipmentFiles()
	path := files[len(files)-1]
	f, err := os.CreateTemp(filepath.Dir(path), ".shipment-")
	if err == nil {
		defer os.Remove(f.Name())
		// The store's top folder decides who reads.
		if err = errors.Join(json.NewEncoder(f).Encode(s), f.Chmod(0o644), f.Close()); err == nil {
			err = os.Rename(f.Name(), path)
		}
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("note what was shipped: %w", err)
	}
	return nil
}

// NotesSize grows with every note added.
func (r *Run) NotesSize() (size int64) {
	for _, path := range r.noteFiles() {
		if info, err := os.Stat(path); err == nil {
			size += info.Size()
		}
	}
	return size
}

// Unshipped reports whether the run holds, or may come to hold, anything that no
// database has confirmed.
func (r *Run) Unshipped() bool {
	s := r.Shipment()
	return !s.Ended || s.Notes != r.NotesSize()
}

// BeginShipping makes s a store that is shipped.
func (s *Store) BeginShipping() error { return os.MkdirAll(filepath.Join(s.Dir, shippedDir), 0o700) }

// KeepUnshipped returns the Keep of a Retention: nil, unless the store has been
// shipped before or a config says that it will be.
func (s *Store) KeepUnshipped(configured bool) func(*Run) bool {
	if _, err := os.Stat(filepath.Join(s.Dir, shippedDir)); err != nil && !configured {
		return nil
	}
	return (*Run).Unshipped
}

// SystemStores returns the privileged store of every user below root.
func SystemStores(root string) []*Store {
	entries, _ := os.ReadDir(root) // it is made with the first run
	var stores []*Store
	for _, entry := range entries {
		if uid, err := strconv.Atoi(entry.Name()); err == nil && entry.IsDir() {
			stores = append(stores, SystemStore(root, uid))
		}
	}
	return stores
}
