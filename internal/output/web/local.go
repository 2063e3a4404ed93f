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
	"tattle/internal/query/summary"
)

// A Source is where the routes get runs. It is safe for concurrent use.
type Source interface {
	// Runs lists the runs, the newest first. It must be quick, and so may leave
	// what only a digest tells for a later call.
	Runs() ([]summary.Brief, error)
	// With lends use the index of a run. For an unknown id the error is fs.ErrNotExist.
	With(id string, use func(*index.Index) error) error
	// Graphs returns the resource graphs of runs, in the order of ids.
	Graphs(ids []string) ([]compare.Run, error)
}

// Local is the Source of the runs on this machine.
type Local struct {
	list  func() ([]*journal.Run, error)
	ctx   context.Context
	stop  context.CancelFunc
	tasks sync.WaitGroup

	mu      sync.Mutex
	runs    map[string]*journal.Run
	open    map[string]*openRun
	briefs  map[string]versioned
	filling bool
}

type versioned struct {
	version string
	brief   summary.Brief
}

// An openRun is kept while it is in use, and for a while after.
type openRun struct {
	mu      sync.Mutex
	ix      *index.Index
	version string       // of the run that ix holds
	done    <-chan error // not nil while ix follows a live run
	stop    context.CancelFunc
	expiry  *time.Timer
}

const keepOpen = 5 * time.Minute

// NewLocal returns the Source of the runs that list gives.
func NewLocal(list func() ([]*journal.Run, error)) *Local {
	ctx, stop := context.WithCancel(context.Background())
	return &Local{list: list, ctx: ctx, stop: stop, open: map[string]*openRun{}, briefs: map[string]versioned{}}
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

// Runs reads the digests that it lacks in the background.
func (l *Local) Runs() ([]summary.Brief, error) {
	runs, err := l.refresh()
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	briefs := []summary.Brief{}
	var stale []*journal.Run
	for _, run := range runs {
		known, ok := l.briefs[run.ID]
		if !ok {
			known.brief = summary.BriefOf(run)
		}
		if briefs = append(briefs, known.brief); known.version != run.Version() {
			stale = append(stale, run)
		}
	}
	if len(stale) > 0 && !l.filling {
		l.filling = true
		l.tasks.Go(func() { l.fill(stale) })
	}
	return briefs, nil
}

func (l *Local) fill(runs []*journal.Run) {
	for _, run := range runs {
		if l.ctx.Err() != nil {
			return
		}
		known := versioned{run.Version(), summary.BriefOf(run)}
		if known.brief.State == journal.Live {
			err := l.With(run.ID, func(ix *index.Index) error {
				known.brief = known.brief.With(ix.Digest(), nil)
				return nil
			})
			known.brief = known.brief.With(nil, err)
			known.version = "" // its index may be behind
		} else {
			known.brief = known.brief.With(index.Digest(run))
		}
		l.mu.Lock()
		l.briefs[run.ID] = known
		l.mu.Unlock()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.filling = false
}

// With follows a live run, and opens a finished one anew when it has changed.
func (l *Local) With(id string, use func(*index.Index) error) error {
	run, o := l.find(id)
	if run == nil {
		if _, err := l.refresh(); err != nil {
			return err
		}
		if run, o = l.find(id); run == nil {
			return fmt.Errorf("run %q: %w", id, fs.ErrNotExist)
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if err := o.update(l.ctx, run); err != nil {
		return errors.Join(err, o.close())
	}
	o.expiry.Reset(keepOpen)
	return use(o.ix)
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
	o.mu.Lock()
	defer o.mu.Unlock()
	_ = o.close() // nothing is lost with a cache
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
