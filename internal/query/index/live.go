package index

import (
	"context"
	"time"

	"tattle/internal/journal"
)

// Follow returns an in-memory index that keeps up with a live run. It returns once the
// index has caught up with the journal. When the run ends or ctx is done, the index
// stops changing and done receives nil or an error. The caller must wait for done before
// it closes the index.
func Follow(ctx context.Context, run *journal.Run) (ix *Index, done <-chan error, err error) {
	if run.Err != nil {
		return nil, nil, run.Err
	}
	l, err := newLoader(run, "")
	if err != nil {
		return nil, nil, err
	}
	caughtUp, result := make(chan struct{}), make(chan error, 1)
	var committed time.Time
	l.checkpoint = func() {
		const interval = 100 * time.Millisecond
		if len(l.pending) > 0 && time.Since(committed) > interval || committed.IsZero() {
			l.commit()
			if committed.IsZero() {
				close(caughtUp)
			}
			committed = time.Now()
		}
	}
	go func() {
		err := l.reader.Follow(ctx, l.checkpoint)
		l.commit()
		if closeErr := l.close(); err == nil {
			err = closeErr
		}
		result <- err
		if committed.IsZero() {
			close(caughtUp)
		}
	}()
	<-caughtUp
	return l.ix, result, nil
}
