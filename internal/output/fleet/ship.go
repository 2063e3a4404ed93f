package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"tattle/internal/journal"
)

// A Shipper sends runs to a database. It only reads journals, so no recorder ever
// waits for it; and of the database it needs only INSERT.
type Shipper struct {
	DB *DB
	// Stores gives the stores to ship. Follow asks again and again.
	Stores func() []journal.Set
	// Again has Once send everything anew, as after a server was restored from a backup.
	Again bool
	// Interval is the time between Follow's batches. Zero means DefaultInterval.
	Interval time.Duration
	// Warn gets each failure that Follow outlasts.
	Warn func(error)
	// Now is this machine's clock. Nil means time.Now.
	Now func() time.Time

	Tally
}

// DefaultInterval keeps a few hundred machines within the rate of INSERTs that a server likes.
const DefaultInterval = 5 * time.Second

// A Tally counts a Shipper's work.
type Tally struct {
	Events    atomic.Int64 // confirmed by the server
	Runs      atomic.Int64 // confirmed to their end
	Waiting   atomic.Int64 // runs that are not, live ones among them
	Failures  atomic.Int64 // of requests, and of reading a run
	Confirmed atomic.Int64 // the Unix time of the latest batch
}

// A voyage is one call of Once or Follow.
type voyage struct {
	*Shipper
	outbox outbox
	clock  clock
	wait   func() bool   // at the end of a live journal
	slots  chan struct{} // for ended runs, of which there may be thousands
	tasks  sync.WaitGroup

	mu     sync.Mutex
	rested map[string]time.Time // when each run was last dealt with; zero while that goes on
}

func (s *Shipper) embark(persist func(context.Context, func() error) error, wait func() bool, fault func(error)) *voyage {
	v := &voyage{Shipper: s, wait: wait, slots: make(chan struct{}, 2), rested: map[string]time.Time{}}
	v.outbox.db, v.outbox.tally, v.outbox.persist, v.outbox.fault = s.DB, &s.Tally, persist, fault
	if v.clock.db, v.clock.now = s.DB, s.Now; s.Now == nil {
		v.clock.now = time.Now
	}
	return v
}

// Once ships what the stores hold now. It ends at the database's first failure, and
// goes on past a run that cannot be read.
func (s *Shipper) Once(ctx context.Context) error {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	var mu sync.Mutex
	var faults []error
	fault := func(err error) {
		mu.Lock()
		defer mu.Unlock()
		faults = append(faults, err)
	}
	v := s.embark(func(_ context.Context, request func() error) error {
		err := request()
		if err != nil {
			abort(err)
		}
		return err
	}, func() bool { return false }, fault)
	v.scan(ctx)
	v.tasks.Wait()
	err := v.outbox.flush(ctx, true)
	return errors.Join(append(faults, cmp.Or(context.Cause(ctx), err))...)
}

// Follow ships runs as they grow, through any outage, until ctx ends.
func (s *Shipper) Follow(ctx context.Context) {
	interval := cmp.Or(s.Interval, DefaultInterval)
	warn := func(err error) {
		s.Failures.Add(1)
		s.Warn(err)
	}
	v := s.embark(func(ctx context.Context, request func() error) error {
		const longest = 30 * time.Second
		for delay := min(interval, time.Second); ; delay = min(2*delay, longest) {
			err := request()
			if err == nil || ctx.Err() != nil {
				return err
			}
			// Machines that lost a server together must not all return together.
			if warn(err); !sleep(ctx, delay/2+rand.N(delay)) {
				return err
			}
		}
	}, func() bool { return sleep(ctx, min(interval, time.Second)) }, warn)
	v.tasks.Go(func() {
		for sleep(ctx, interval) {
			_ = v.outbox.flush(ctx, true) // fails only once ctx has ended
		}
	})
	for v.scan(ctx); sleep(ctx, interval); {
		v.scan(ctx)
	}
	v.tasks.Wait()
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// scan sets off each run that has something to ship, the oldest first.
func (v *voyage) scan(ctx context.Context) {
	fault := v.outbox.fault
	v.wake()
	for _, set := range v.Stores() {
		if err := set[0].BeginShipping(); err != nil {
			fault(err)
			continue
		}
		runs, err := set.Select(v.due)
		if err != nil {
			fault(err)
		}
		for _, run := range slices.Backward(runs) {
			if !v.Again && run.Shipment().To == v.DB.String() && !run.Unshipped() {
				v.rest(run.ID, time.Now())
				continue
			}
			v.rest(run.ID, time.Time{})
			v.Waiting.Add(1)
			v.tasks.Go(func() {
				if err := v.ship(ctx, run); err != nil && ctx.Err() == nil {
					v.Waiting.Add(-1)
					fault(fmt.Errorf("run %s: %w", run.ID, err))
				}
				v.rest(run.ID, time.Now())
			})
		}
	}
}

// wake lets runs be looked at again, for new notes, once they have rested. None does
// while a batch is under way, which may hold its end.
func (v *voyage) wake() {
	rest := 12 * cmp.Or(v.Interval, DefaultInterval)
	if !v.outbox.sending.TryLock() {
		return
	}
	defer v.outbox.sending.Unlock()
	v.mu.Lock()
	defer v.mu.Unlock()
	v.outbox.mu.Lock()
	defer v.outbox.mu.Unlock()
	for _, p := range v.outbox.parcels {
		if !v.rested[p.run.ID].IsZero() {
			v.rested[p.run.ID] = time.Now()
		}
	}
	for id, since := range v.rested {
		if !since.IsZero() && time.Since(since) > rest {
			delete(v.rested, id)
		}
	}
}

func (v *voyage) due(id string) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	_, resting := v.rested[id]
	return !resting
}

func (v *voyage) rest(id string, since time.Time) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.rested[id] = since
}

func (v *voyage) ship(ctx context.Context, run *journal.Run) (err error) {
	// The daemon would meet the same journal at every start, and record for nobody.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a bug in tattle: %v", cause)
		}
	}()
	if run.State() != journal.Live {
		v.slots <- struct{}{}
		defer func() { <-v.slots }()
	}
	if err := cmp.Or(ctx.Err(), run.Err); err != nil {
		return err
	}
	shipment := run.Shipment()
	if shipment.To != v.DB.String() {
		// The offset is in every row, so it is noted before the first of them leaves.
		shipment = journal.Shipment{To: v.DB.String()}
		err := v.outbox.persist(ctx, func() (err error) {
			shipment.ClockOffset, err = v.clock.read(ctx)
			return err
		})
		if err != nil {
			return err
		}
		if err := run.SetShipment(shipment); err != nil {
			return err
		}
	}
	if v.Again {
		shipment.Seq = 0
	}
	return newPacker(run, shipment).pack(ctx, v.clock.now, func(p parcel) error { return v.outbox.add(ctx, p) }, v.wait)
}
