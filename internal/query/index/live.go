package index

import (
	"context"
	"time"

	"tattle/internal/journal"
)

// Follow returns an index, in memory, that keeps up with a live run until the
// run or ctx ends. Then done gets the outcome, and the index stays as it is. The
// caller must wait for that before closing it.
func Follow(ctx context.Context, run *journal.Run) (ix *Index, done <-chan error, err error) {
	if run.Err != nil {
		return nil, nil, run.Err
	}
	l, err := newLoader(run, "")
	if err != nil {
		return nil, nil, err
	}
	caughtUp, outcome := make(chan struct{}), make(chan error, 1)
	var committed time.Time
	l.pause = func() {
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
		err := l.reader.Follow(ctx, l.pause)
		l.commit()
		if closed := l.close(); err == nil {
			err = closed
		}
		outcome <- err
		if committed.IsZero() {
			close(caughtUp)
		}
	}()
	<-caughtUp
	return l.ix, outcome, nil
}
