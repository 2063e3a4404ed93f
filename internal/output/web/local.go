package web

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"time"

	"tattle/internal/analysis/compare"
	"tattle/internal/journal"
	"tattle/internal/query/index"
	"tattle/internal/query/runlist"
)

// Local is the Source of the runs on this machine.
type Local struct {
	list  func() ([]*journal.Run, error)
	ctx   context.Context
	stop  context.CancelFunc
	tasks sync.WaitGroup

	lister runlist.Lister

	mu      sync.Mutex
	runs    map[string]*journal.Run // by id, as is open
	open    map[string]*openRun
	loading bool // Runs is reading runs in the background
}

// An openRun holds a run's index, and closes it keepOpen after its last use.
type openRun struct {
	mu      sync.Mutex
	ix      *index.Index
	version string       // of the run that ix holds
	done    <-chan error // not nil while ix follows a live run
	stop    context.CancelFunc
	expiry  *time.Timer

	patches patchCache // has its own lock, so that a long diff delays no other route
}

const keepOpen = 5 * time.Minute

// NewLocal returns the Source of the runs that list gives.
func NewLocal(list func() ([]*journal.Run, error)) *Local {
	ctx, stop := context.WithCancel(context.Background())
	return &Local{list: list, ctx: ctx, stop: stop, open: map[string]*openRun{}, lister: runlist.Lister{Remember: true}}
}

// Close waits for work in the background, and frees every index.
func (l *Local) Close() {
	l.stop()
	l.tasks.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, o := range l.open {
		o.expire()
	}
}

// refresh lists the runs again, and returns them.
func (l *Local) refresh() ([]*journal.Run, error) {
	runs, err := l.list()
	byID := map[string]*journal.Run{}
	for _, run := range slices.Backward(runs) {
		byID[run.ID] = run
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.runs = byID
	return runs, err
}

// Runs implements Source. Unless the filter needs them now, it reads new and changed runs in the
// background.
func (l *Local) Runs(ctx context.Context, filter runlist.Filter) ([]runlist.Run, error) {
	runs, err := l.refresh()
	if err != nil {
		return nil, err
	}
	if l.lister.Retain(runs); filter.NeedsAnalysis() {
		list, err := l.lister.Find(ctx, runs, filter, 0)
		return append(list.Runs, list.Unsearched...), err
	}
	found, stale := l.lister.Peek(ctx, runs, filter)
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(stale) > 0 && !l.loading {
		l.loading = true
		l.tasks.Go(func() {
			_, _ = l.lister.Find(l.ctx, stale, runlist.Filter{}, 0) // fails only once l is closed
			l.mu.Lock()
			defer l.mu.Unlock()
			l.loading = false
		})
	}
	return found, ctx.Err()
}

// WithIndex implements Source. The index of a live run keeps up with it, and that of a
// finished run is opened again if the run has changed.
func (l *Local) WithIndex(id string, use func(*index.Index) error) error {
	run, o, err := l.lookUp(id)
	if err != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if err := o.update(l.ctx, run); err != nil {
		return errors.Join(err, o.close())
	}
	o.expiry.Reset(keepOpen)
	return use(o.ix)
}

// lookUp is find for a run that may be newer than the list.
func (l *Local) lookUp(id string) (*journal.Run, *openRun, error) {
	run, o := l.find(id)
	if run == nil {
		if _, err := l.refresh(); err != nil {
			return nil, nil, err
		}
		if run, o = l.find(id); run == nil {
			return nil, nil, fmt.Errorf("run %q: %w", id, fs.ErrNotExist)
		}
	}
	return run, o, nil
}

func (l *Local) find(id string) (*journal.Run, *openRun) {
	l.mu.Lock()
	defer l.mu.Unlock()
	run := l.runs[id]
	if run != nil && l.open[id] == nil {
		o := &openRun{}
		o.expiry, l.open[id] = time.AfterFunc(keepOpen, o.expire), o
	}
	return run, l.open[id]
}

func (o *openRun) update(ctx context.Context, run *journal.Run) (err error) {
	if o.done != nil {
		select {
		case err = <-o.done:
			o.stop()
			if o.done = nil; err != nil {
				return err
			}
		default:
			return nil
		}
	}
	version := run.Version()
	if o.ix != nil && o.version == version {
		return nil
	}
	if err := o.close(); err != nil {
		return err
	}
	if o.version = version; run.State() == journal.Live {
		ctx, o.stop = context.WithCancel(ctx)
		o.ix, o.done, err = index.Follow(ctx, run)
	} else {
		o.ix, err = index.Open(run)
	}
	return err
}

func (o *openRun) expire() {
	o.patches.clear()
	o.mu.Lock()
	defer o.mu.Unlock()
	_ = o.close() // an index is only a cache, so nothing is lost
}

func (o *openRun) close() (err error) {
	if o.done != nil {
		o.stop()
		<-o.done //nolint:errcheck // the follower was told to stop
	}
	if o.ix != nil {
		err = o.ix.Close()
	}
	o.ix, o.done = nil, nil
	return err
}

// Graphs implements Source. It keeps no index open, as there may be hundreds of runs.
func (l *Local) Graphs(ids []string) ([]compare.Run, error) {
	if _, err := l.refresh(); err != nil {
		return nil, err
	}
	l.mu.Lock()
	cached := l.runs // refresh replaces the map and never changes it, so it can be read unlocked
	l.mu.Unlock()
	runs := make([]*journal.Run, len(ids))
	for i, id := range ids {
		if runs[i] = cached[id]; runs[i] == nil {
			return nil, fmt.Errorf("run %q: %w", id, fs.ErrNotExist)
		}
	}
	return index.Graphs(runs)
}
