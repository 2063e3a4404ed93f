package journal

import (
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// Retention says which runs a store keeps. A zero limit is no limit.
type Retention struct {
	MaxAge  time.Duration
	MaxSize int64 // of all runs together
	// Keep, if set, reports whether a run must be kept whatever the limits.
	Keep func(*Run) bool
}

// Expired returns the runs that are too old, and the oldest of those that do not
// fit. Live runs never expire, nor do those in a newer format, which may be live
// or unshipped in a way that this build cannot see.
func (s *Store) Expired(keep Retention, now time.Time) ([]*Run, error) {
	if keep.MaxAge == 0 && keep.MaxSize == 0 {
		return nil, nil
	}
	runs, err := Set{s}.List()
	var expired []*Run
	var total int64
	for _, r := range runs {
		total += r.Size()
		old := keep.MaxAge > 0 && now.Sub(r.Start.Time.Wall()) > keep.MaxAge
		over := keep.MaxSize > 0 && total > keep.MaxSize
		if (old || over) && r.State() != Live && !r.Newer() && (keep.Keep == nil || !keep.Keep(r)) {
			expired = append(expired, r)
		}
	}
	return expired, err
}

// Prune removes the expired runs, and returns how many it removed.
func (s *Store) Prune(keep Retention, now time.Time) (int, error) {
	runs, err := s.Expired(keep, now)
	for i, r := range runs {
		if err := r.Remove(); err != nil {
			return i, err
		}
	}
	return len(runs), err
}

// Remove deletes a run from its store, with all that is kept in its directory.
func (r *Run) Remove() error {
	if r.store == nil {
		return fmt.Errorf("%s is in no store", r.File)
	}
	// Rename it to a hidden name first, so that no reader sees a partly deleted run.
	hidden := filepath.Join(filepath.Dir(r.Dir), "."+r.ID)
	err := os.Rename(r.Dir, hidden)
	if err == nil {
		err = os.RemoveAll(hidden)
	}
	if err != nil {
		return fmt.Errorf("remove run %s: %w", r.ID, err)
	}
	return nil
}
